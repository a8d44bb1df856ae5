// The fits of the two sides, as the knots of a calibration's map.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "calibration/distortion/side_fit.hpp"
#include "calibration/solvers.hpp"
#include "core/context/shift_curve.hpp"
#include "policies/shares.hpp"

namespace driftline::calibration {
namespace {

constexpr size_t n_pad_knots = 21, n_time_knots = 11;

/// Calls `visit(sector, row, pad_knot, shifts)` for each line of knots along the drift, on several threads.
template <class Visit>
void each_line(const Detector& detector, std::vector<float>& shifts, const Visit& visit) {
  const size_t n_lines = detector.n_sectors() * detector.rows.size() * n_pad_knots;
  shifts.resize(n_lines * n_time_knots * 3);
  policies::each_share(n_lines, 1, [&](size_t begin, size_t end) {
    for (size_t line = begin; line < end; ++line) {
      visit(static_cast<int>(line / n_pad_knots / detector.rows.size()),
            static_cast<int>(line / n_pad_knots % detector.rows.size()),
            knot_place(line % n_pad_knots, n_pad_knots), &shifts[line * n_time_knots * 3]);
    }
  });
}

std::vector<float> tabulate(const Detector& detector, const std::vector<std::unique_ptr<SideFit>>& sides) {
  std::array<ModeShifts, n_time_knots> factors;
  for (size_t time = 0; time < n_time_knots; ++time) {
    for (int mode = 0; mode < MapBasis::n_modes; ++mode) {
      factors[time].outwards[mode] = MapBasis::across_drift(mode, knot_place(time, n_time_knots));
      factors[time].along[mode] = MapBasis::along_drift(mode, knot_place(time, n_time_knots));
    }
  }
  std::vector<float> shifts;
  each_line(detector, shifts, [&](int sector, int row, float across, float* knot) {
    const std::complex<float> place(
        detector.place_of(sector, row, across * static_cast<float>(detector.rows[row].n_pads - 1)));
    const float radius = std::abs(place);
    const ModeShifts modes = sides[sector / detector.sectors_per_side]->shifts(
        sector % detector.sectors_per_side, radius, std::arg(place));
    for (const ModeShifts& factor : factors) {
      std::complex<float> turn;
      float along = 0;
      for (int mode = 0; mode < MapBasis::n_modes; ++mode) {
        turn += factor.outwards[mode] / radius * std::complex(modes.outwards[mode], modes.round[mode]);
        along += factor.along[mode] * modes.along[mode];
      }
      // In a radial field an electron spirals, so the shifts add up in the logarithm of its place.
      const std::complex<float> shift = place * turn * (1.0F + turn * (0.5F + turn / 6.0F));
      *knot++ = shift.real();
      *knot++ = shift.imag();
      *knot++ = static_cast<float>(detector.side(sector)) * along;
    }
  });
  return shifts;
}

/// Adds another map, at this one's knots.
void add_map(const Detector& detector, const Distortion& other, Distortion& map) {
  const size_t n_pads = other.shift.shape[2];
  const size_t n_times = other.shift.shape[3];
  each_line(detector, map.shift.values, [&](int sector, int row, float across, float* knot) {
    const float* given = &other.shift.values[(sector * detector.rows.size() + row) * n_pads * n_times * 3];
    ShiftCurve curve;
    std::vector<Shift> by_time(n_times);
    for (size_t time = 0; time < n_times; ++time) {
      curve.set(static_cast<int>(n_pads), [&](size_t pad) {
        const float* own = given + (pad * n_times + time) * 3;
        return Shift{{own[0], own[1], own[2], 0}};
      });
      by_time[time] = curve.at(across * static_cast<float>(n_pads - 1));
    }
    curve.set(static_cast<int>(n_times), [&](size_t time) { return by_time[time]; });
    for (size_t time = 0; time < n_time_knots; ++time) {
      const Shift shift = curve.at(knot_place(time, n_time_knots) * map.last_time / other.last_time *
                                   static_cast<float>(n_times - 1));
      for (int axis = 0; axis < 3; ++axis) *knot++ += shift[axis];
    }
  });
}

/// Of the difference of two maps, of which the second may be empty.
double rms_distance(const std::vector<float>& a, const std::vector<float>& b) {
  double sum = 0;
  for (size_t i = 0; i < a.size(); ++i) sum += std::pow(a[i] - (b.empty() ? 0 : b[i]), 2);
  return a.empty() ? 0 : std::sqrt(3 * sum / static_cast<double>(a.size()));
}

/// The largest rms over a row at the full drift.
std::string describe_largest(const Detector& detector, const std::vector<float>& shifts) {
  std::vector<double> squares(detector.rows.size());
  for (size_t line = 0; line < shifts.size() / (3 * n_time_knots); ++line) {
    const float* last = &shifts[((line + 1) * n_time_knots - 1) * 3];
    squares[line / n_pad_knots % squares.size()] += last[0] * last[0] + last[1] * last[1];
  }
  const auto largest = std::max_element(squares.begin(), squares.end());
  constexpr std::array places{"near the inner wall", "in the middle rows", "near the outer wall"};
  return fmt::format("{:.0f} mm {}",
                     10 * std::sqrt(*largest / static_cast<double>(detector.n_sectors() * n_pad_knots)),
                     places[(largest - squares.begin()) * places.size() / squares.size()]);
}

}  // namespace

MapFit::MapFit(const Detector& detector, const Calibration& start)
    : detector_(detector), start_(start.distortion) {
  for (int side = 0; side < 2; ++side) sides_.push_back(std::make_unique<SideFit>(detector));
}

MapFit::~MapFit() = default;

float MapFit::omega_tau(int side) const { return sides_[side]->omega_tau(); }

Verdict MapFit::step(const Sums& sums, Calibration& calibration) {
  constexpr int64_t least_tracks = 100;
  // In chi2, for each track. Decays, and heavy particles that pass for pions, give a perfect detector less.
  constexpr double least_gain = 0.4;
  constexpr double least_share = 0.3;  // Of a hit's resolution. A map that is smaller would only cost time.
  change_ = 0;
  if (sums.n_primaries < least_tracks) {
    return {"distortion",
            fmt::format("it has {} long tracks from the beam line, and a map needs {}", sums.n_primaries,
                        least_tracks),
            Verdict::no_data};
  }
  policies::each_share(sides_.size(), 1, [&](size_t begin, size_t end) {
    for (size_t side = begin; side < end; ++side)
      sides_[side]->step(&sums.equations[side * sums.equations.size() / 2]);
  });
  std::vector<float> shifts = tabulate(detector_, sides_);
  const double size = rms_distance(shifts, {});
  const double error = std::hypot(sides_[0]->error(), sides_[1]->error()) / std::sqrt(2.0);
  if (sides_[0]->gain() + sides_[1]->gain() < least_gain * static_cast<double>(sums.n_primaries) ||
      size < std::max(least_share * detector_.resolution_y, error)) {
    for (const auto& side : sides_) side->forget();
    change_ = rms_distance(std::exchange(shifts_, {}), {});
    calibration.distortion = start_;
    return {
        "distortion",
        fmt::format("{} tracks show none: {:.2f} +- {:.2f} mm rms", sums.n_primaries, 10 * size, 10 * error),
        Verdict::no_need};
  }
  change_ = rms_distance(shifts, shifts_);
  largest_ = describe_largest(detector_, shifts);
  shifts_ = shifts;
  Distortion map{
      {{static_cast<size_t>(detector_.n_sectors()), detector_.rows.size(), n_pad_knots, n_time_knots, 3},
       std::move(shifts)},
      detector_.drift_length / calibrated(detector_, calibration).cm_per_time_bin};
  if (start_) add_map(detector_, *start_, map);
  const float most = most_shift(detector_);
  for (float& value : map.shift.values) value = std::clamp(value, -most, most);
  calibration.distortion = std::move(map);
  return {"distortion",
          fmt::format("{:.1f} +- {:.2f} mm rms and up to {}, from {} tracks; omega tau is {:.2f} +- {:.2f} "
                      "at z > 0 and {:.2f} +- {:.2f} at z < 0",
                      10 * size, 10 * error, largest_, sums.n_primaries, sides_[0]->omega_tau(),
                      sides_[0]->omega_tau_error(), sides_[1]->omega_tau(), sides_[1]->omega_tau_error()),
          Verdict::found};
}

}  // namespace driftline::calibration
