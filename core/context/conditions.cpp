// Turns a calibration into the tables that kernels look up, on the host. The distortion map says where a
// cluster truly was, but a track needs to know where its cluster will seem to be. So the map is interpolated
// by cubic splines and inverted, knot by knot, by fixed-point iteration. The field map is resampled from
// cylindrical coordinates into each sector's frame, and the pads' gains become integer factors.
#include "core/context/conditions.hpp"

#include <algorithm>
#include <array>
#include <complex>

#include "core/base/error.hpp"
#include "core/tables/transfer.hpp"
#include "policies/shares.hpp"

namespace driftline {
namespace {

using Triple = std::array<float, 3>;

template <class T>
ConstSpan<T> keep(const Exec& exec, const std::vector<T>& values, Arena& arena) {
  const ConstSpan<T> kept = copy_to_device(exec, values, arena);
  exec.fence();  // The vector is about to go.
  return kept;
}

/// Stores `value(sector, plane, across, along, before)` for every knot, where `before` is the value in the
/// plane before, or 0. Several threads share the lines of knots. No component may exceed `largest`.
template <class Value>
void tabulate(const Exec& exec, int n_sectors, float largest, const Value& value, SectorMap& map,
              Arena& arena) {
  constexpr float least_range = 1e-6F;  // A map of zeros needs a unit too.
  constexpr float most_steps = INT16_MAX;
  map.unit = std::max(largest, least_range) / most_steps;
  const size_t n_lines = static_cast<size_t>(n_sectors) * map.n_z * map.n_y;
  const Span<Knot> kept = arena.take<Knot>(static_cast<int64_t>(n_lines) * map.n_planes);
  HostColumn<Knot> on_host(policies::device_is_host ? 0 : kept.size());
  Knot* knots = policies::device_is_host ? kept.data() : on_host.data();
  const auto pack = [&](float v) {
    return static_cast<int16_t>(std::lrint(std::clamp(v / map.unit, -most_steps, most_steps)));
  };
  constexpr size_t least_lines = 256;
  policies::each_share(n_lines, least_lines, [&](size_t begin, size_t end) {
    for (size_t line = begin; line < end; ++line) {
      const float across = 2 * knot_place(line % map.n_y, map.n_y) - 1;
      const float along = knot_place(line / map.n_y % map.n_z, map.n_z);
      Triple v{};
      for (int plane = 0; plane < map.n_planes; ++plane) {
        v = value(static_cast<int>(line / map.n_y / map.n_z), plane, across, along, v);
        knots[line * map.n_planes + plane] = {pack(v[0]), pack(v[1]), pack(v[2]), 0};
      }
    }
  });
  copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(exec, kept.data(), on_host.data(),
                                                       on_host.size() * sizeof(Knot));
  exec.fence();
  map.knots = kept;
}

/// The weights of up to four successive knots at a place, which counts in knots. Between them it is a
/// Catmull-Rom spline whose end pieces are parabolas; beyond them it is a straight line.
struct Spline {
  int first = 0, count;
  std::array<float, 4> weights{};

  Spline(float place, int n) : count(std::min(n, 4)) {
    const auto cell = static_cast<int>(std::clamp(place, 0.0F, static_cast<float>(n - 2)));
    first = std::clamp(cell - 1, 0, n - count);
    const float t = place - static_cast<float>(cell);
    const float inside = std::clamp(t, 0.0F, 1.0F);
    const float rise = inside * inside * (3 - 2 * inside);
    weights[cell - first] = 1 - rise;
    weights[cell + 1 - first] = rise;
    add_slope(cell, n, inside * (1 - inside) * (1 - inside) + std::min(t, 0.0F));
    add_slope(cell + 1, n, inside * inside * (inside - 1) + std::max(t - 1, 0.0F));
  }

  void add_slope(int knot, int n, float factor) {
    const int inwards = knot == 0 ? 1 : knot == n - 1 ? -1 : 0;
    const auto add = [&](int step, float weight) { weights[knot + step - first] += weight * factor; };
    if (inwards == 0) {
      add(1, 0.5F);
      add(-1, -0.5F);
      return;
    }
    factor *= static_cast<float>(inwards);
    add(0, n == 2 ? -1.0F : -1.5F);
    add(inwards, n == 2 ? 1.0F : 2.0F);
    if (n > 2) add(2 * inwards, -0.5F);
  }
};

/// The map's shift for a cluster that seems to lie at y and at a depth from the central electrode.
Triple shift_of(const Distortion& distortion, const Detector& detector, int sector, int row, float y,
                float depth) {
  const auto n_pads = static_cast<int>(distortion.shift.shape[2]);
  const auto n_times = static_cast<int>(distortion.shift.shape[3]);
  const PadRow& pads = detector.rows[row];
  const Planar place(std::sqrt(std::max(pads.x * pads.x - y * y, 0.0F)), y);
  const auto across = static_cast<float>(detector.pad_at(sector, row, place) / (pads.n_pads - 1));
  const float time = (detector.drift_length - depth) / detector.cm_per_time_bin;
  const Spline by_pad(across * static_cast<float>(n_pads - 1), n_pads);
  const Spline by_time(time / distortion.last_time * static_cast<float>(n_times - 1), n_times);
  Triple sum{};
  for (int p = 0; p < by_pad.count; ++p) {
    const size_t line = static_cast<size_t>(sector * detector.n_rows() + row) * n_pads + by_pad.first + p;
    const float* knots = &distortion.shift.values[3 * (line * n_times + by_time.first)];
    for (int t = 0; t < by_time.count; ++t) {
      for (int c = 0; c < 3; ++c) sum[c] += by_pad.weights[p] * by_time.weights[t] * knots[3 * t + c];
    }
  }
  return sum;
}

DistortionTable invert(const Exec& exec, const Detector& detector, const Distortion& distortion,
                       Arena& arena) {
  constexpr float tolerance = 0.003F;  // In cm, well below a cluster's error.
  constexpr int most_steps = 40;  // Each step shrinks the error by the map's slope, which must be below 1.
  Triple largest{};
  for (size_t i = 0; i < distortion.shift.values.size(); ++i)
    largest[i % 3] = std::max(largest[i % 3], std::fabs(distortion.shift.values[i]));
  DistortionTable table{};
  table.margin = std::max(largest[1], largest[2]);
  const float length = detector.drift_length + 2 * table.margin;
  table.over_length = 1 / length;
  // Twice as fine as the map, since kernels interpolate linearly.
  table.map = {{},
               detector.n_rows(),
               2 * static_cast<int>(distortion.shift.shape[2]) - 1,
               2 * static_cast<int>(distortion.shift.shape[3]) - 1,
               0};

  // The shift in the row before is a good first guess.
  const auto solve = [&](int sector, int row, float across, float along, Triple shift) {
    const PadRow& pads = detector.rows[row];
    const float y = across * (static_cast<float>(pads.n_pads) * pads.pad_width / 2 + table.margin);
    const float depth = along * length - table.margin;
    for (int step = 0; step < most_steps; ++step) {
      const Triple before = shift;
      shift = shift_of(distortion, detector, sector, row, y - shift[1],
                       depth - static_cast<float>(detector.side(sector)) * shift[2]);
      if (std::fabs(shift[1] - before[1]) + std::fabs(shift[2] - before[2]) < tolerance) return shift;
    }
    throw Error(
        "the distortion map has no inverse in sector {}, row {}: near y = {:.1f} cm and |z| = {:.1f} cm "
        "its shift changes as fast as the position",
        sector, row, y, depth);
  };
  tabulate(exec, detector.n_sectors(), 2 * std::max(largest[0], table.margin), solve, table.map, arena);
  return table;
}

/// Br, Bphi and Bz over the nominal field, interpolated linearly.
Triple field_at(const FieldMap& field, float r, float phi, float z) {
  const std::vector<size_t>& shape = field.b.shape;
  const float turns = phi / (2 * math::pi);
  const Triple place{std::min(r / field.max_r, 1.0F) * static_cast<float>(shape[0] - 1),
                     (turns - std::floor(turns)) * static_cast<float>(shape[1]),
                     std::clamp(z / field.max_z / 2 + 0.5F, 0.0F, 1.0F) * static_cast<float>(shape[2] - 1)};
  Triple sum{};
  for (int corner = 0; corner < 8; ++corner) {
    size_t index = 0;
    float weight = 1 / field.nominal_bz;
    for (int axis = 0; axis < 3; ++axis) {
      const int upper = corner >> axis & 1;
      const float part = place[axis] - std::floor(place[axis]);
      // The azimuth wraps. On the other axes a knot past the last has no weight.
      index = index * shape[axis] + (static_cast<size_t>(place[axis]) + upper) % shape[axis];
      weight *= upper == 1 ? part : 1 - part;
    }
    for (int c = 0; c < 3; ++c) sum[c] += weight * field.b.values[3 * index + c];
  }
  return sum;
}

FieldTable resample(const Exec& exec, const Detector& detector, const FieldMap& field, Arena& arena) {
  // The knots of a sector. The planes lie closest, since nothing is interpolated between them.
  constexpr int n_planes = 64;
  constexpr int n_y = 13;
  constexpr int n_z = 25;
  constexpr float most_deviation = 3;  // The range of a knot, in units of the nominal field.
  FieldTable table{{{}, n_planes, n_y, n_z, 0}, 0, 0.5F / detector.drift_length};
  table.planes_per_cm = static_cast<float>(table.map.n_planes) / (detector.rows.back().x + 1);
  const auto deviation = [&](int turn, int plane, float across, float along, Triple /*before*/) {
    const std::complex<float> direction(1, across * FieldTable::max_slope);
    const float x = (static_cast<float>(plane) + 0.5F) / table.planes_per_cm;
    const Triple b = field_at(field, x * std::abs(direction),
                              static_cast<float>(detector.alpha(turn)) + std::arg(direction),
                              (2 * along - 1) * detector.drift_length);
    const std::complex<float> transverse = std::complex<float>(b[0], b[1]) * direction / std::abs(direction);
    return Triple{transverse.real(), transverse.imag(), b[2] - 1};
  };
  tabulate(exec, detector.sectors_per_side, most_deviation, deviation, table.map, arena);
  return table;
}

void add_pads(const Exec& exec, const Detector& detector, const CalibrationGrid& gain, Conditions& conditions,
              Arena& arena) {
  const int max_pads = detector.max_pads();
  std::vector<uint16_t> inverse(gain.values.size());
  std::vector<PadState> states(gain.values.size());
  bool any_dead = false;
  for (int line = 0; line < detector.n_sectors() * detector.n_rows(); ++line) {
    const int n_pads = detector.rows[line % detector.n_rows()].n_pads;
    const size_t first = static_cast<size_t>(line) * max_pads;
    const float* gains = &gain.values[first];
    for (int pad = 0; pad < n_pads; ++pad) {
      states[first + pad] = pad_state(gains, n_pads, pad);
      any_dead = any_dead || gains[pad] == 0;
      if (gains[pad] != 0)
        inverse[first + pad] = static_cast<uint16_t>(std::lround(Conditions::unit_factor / gains[pad]));
    }
  }
  conditions.inverse_gain = {keep(exec, inverse, arena), detector.n_rows(), max_pads};
  if (any_dead) conditions.pad_states = {keep(exec, states, arena), detector.n_rows(), max_pads};
}

/// A hot pad is taken as dead.
CalibrationGrid gains_of(const Calibration& calibration, const Detector& detector) {
  const auto n_pads = static_cast<size_t>(detector.max_pads());
  CalibrationGrid gain =
      calibration.gain
          ? *calibration.gain
          : CalibrationGrid{{}, std::vector<float>(detector.n_sectors() * detector.rows.size() * n_pads, 1)};
  for (size_t i = 0; calibration.hot_pads && i < calibration.hot_pads->values.size(); i += 3) {
    const auto number = [&](size_t k) { return static_cast<size_t>(calibration.hot_pads->values[i + k]); };
    gain.values[(number(0) * detector.rows.size() + number(1)) * n_pads + number(2)] = 0;
  }
  return gain;
}

/// Kernels know one drift velocity. Another at z < 0 is a shift that grows with the time, and joins the map.
Distortion with_second_velocity(const Calibration& calibration, const Detector& detector) {
  const auto n_lines = static_cast<size_t>(detector.n_sectors()) * detector.rows.size();
  Distortion map =
      calibration.distortion
          ? *calibration.distortion
          : Distortion{{{static_cast<size_t>(detector.n_sectors()), detector.rows.size(), 2, 2, 3},
                        std::vector<float>(n_lines * 2 * 2 * 3)},
                       detector.drift_length / detector.cm_per_time_bin};
  const float faster = *calibration.drift->negative_z - detector.cm_per_time_bin;
  const size_t n_times = map.shift.shape[3];
  const size_t n_knots = map.shift.values.size() / 3;
  for (size_t knot = n_knots / 2; knot < n_knots; ++knot)
    map.shift.values[3 * knot + 2] += faster * map.last_time * knot_place(knot % n_times, n_times);
  return map;
}

}  // namespace

Conditions make_conditions(const Exec& exec, const Detector& detector, const Calibration& calibration,
                           Arena& arena) {
  Conditions conditions{};
  if (calibration.gain || calibration.hot_pads)
    add_pads(exec, detector, gains_of(calibration, detector), conditions, arena);
  if (calibration.drift) {
    conditions.time_offset = std::llround(calibration.drift->time_offset * position_scale);
    conditions.attachment = -std::log1p(-calibration.drift->attachment) / detector.drift_length;
  }
  if (calibration.drift && calibration.drift->negative_z) {
    conditions.distortion = invert(exec, detector, with_second_velocity(calibration, detector), arena);
  } else if (calibration.distortion) {
    conditions.distortion = invert(exec, detector, *calibration.distortion, arena);
  }
  if (calibration.field) conditions.field = resample(exec, detector, *calibration.field, arena);
  if (calibration.material) conditions.layers = keep(exec, *calibration.material, arena);
  conditions.has_material = calibration.material.has_value();
  return conditions;
}

}  // namespace driftline
