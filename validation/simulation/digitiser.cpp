#include "validation/simulation/digitiser.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace driftline::validation {
namespace {

constexpr double most_electrons = 300;  // From one collision.
constexpr double threshold = 3.125;     // ADC counts.
constexpr float least_label = 0.5F;     // A smaller contribution earns no label.

uint64_t cell_of(int64_t time, int row, int pad) {
  return static_cast<uint64_t>(time) << 24 | row << 16 | pad;
}
int row_of(uint64_t cell) { return static_cast<int>(cell >> 16 & 0xFF); }

/// The shares of three successive pads or bins in a bell that is `offset` from the middle one.
std::array<double, 3> shares(double offset, double width) {
  const double before = std::erfc((offset + 0.5) / width * M_SQRT1_2) / 2;
  const double after = std::erfc((0.5 - offset) / width * M_SQRT1_2) / 2;
  return {before, 1 - before - after, after};
}

/// Sorts the deposits, and calls `visit(first, last)` for those of each cell.
template <class Deposits, class Visit>
void each_cell(Deposits& deposits, Visit visit) {
  std::stable_sort(deposits.begin(), deposits.end(),
                   [](const auto& a, const auto& b) { return a.cell < b.cell; });
  for (auto first = deposits.begin(); first != deposits.end();) {
    const auto last =
        std::find_if(first, deposits.end(), [&](const auto& d) { return d.cell != first->cell; });
    visit(first, last);
    first = last;
  }
}

/// A sample of the standard normal distribution's tail above `cut`, by Marsaglia's method.
double gauss_tail(double cut, Random& random) {
  double value = 0;
  do {
    value = std::sqrt(cut * cut + 2 * random.exponential());
  } while (random.flat() * value > cut);
  return value;
}

}  // namespace

Digitiser::Digitiser(const TrueDetector& detector, int64_t n_time_bins)
    : truth_(detector),
      detector_(detector.ideal()),
      n_time_bins_(n_time_bins),
      own_(detector_.n_sectors()),
      all_(detector_.n_sectors()) {}

SectorPoint Digitiser::locate(const Particle& particle) const {
  const int side = particle.z < 0 ? -1 : 1;
  const Vector moved = truth_.displacement({particle.position, particle.z}, side);
  const Transverse position = particle.position + moved.across;
  const int sector = detector_.sector_at(position, side);
  return {sector, position * std::polar(1.0, -detector_.alpha(sector)),
          std::max(detector_.drift_length - side * (particle.z + moved.along), 0.0)};
}

int Digitiser::row_at(Transverse local) const {
  const int row = detector_.nearest_row(local);
  return std::fabs(detector_.level(local) - detector_.rows[row].x) <= detector_.rows[row].pad_height / 2 ? row
                                                                                                         : -1;
}

double Digitiser::bin_at(double collision_time, double drift) const {
  return collision_time + truth_.flaws().time_offset + drift / truth_.cm_per_time_bin();
}

void Digitiser::drift(const SectorPoint& from, double time, double electrons, Random& random) {
  const double across = detector_.gas.diffusion_transverse * std::sqrt(from.drift);
  const double along = detector_.gas.diffusion_longitudinal * std::sqrt(from.drift);
  const Response& response = detector_.response;
  // A large cloud drifts as a few heavier packets.
  const int n_packets = static_cast<int>(std::min(electrons, 20.0));
  for (int packet = 0; packet < n_packets; ++packet) {
    const double dx = across * random.gauss();
    const Transverse arrival = from.local + Transverse(dx, across * random.gauss());
    const int row = row_at(arrival);
    if (row < 0) continue;
    const PadRow& pads = detector_.rows[row];
    const double pad = detector_.pad_at(from.sector, row, arrival);
    const double bin = bin_at(time, from.drift + along * random.gauss());
    const double adc = response.adc_per_electron * electrons / n_packets * random.exponential();
    const std::array<double, 3> by_pad = shares(pad - std::round(pad), response.pad_spread);
    const std::array<double, 3> by_bin = shares(bin - std::round(bin), response.shaping);
    for (int i = 0; i < 9; ++i) {
      const auto p = static_cast<int>(std::lround(pad)) + i % 3 - 1;
      const int64_t t = std::llround(bin) + i / 3 - 1;
      const auto share = static_cast<float>(adc * by_pad[i % 3] * by_bin[i / 3]);
      if (share > 0.05F && p >= 0 && p < pads.n_pads && t >= 0 && t < n_time_bins_) {
        own_[from.sector].push_back({cell_of(t, row, p), share, no_particle});
      }
    }
  }
}

int Digitiser::add(const std::vector<Step>& steps, double collision_time, int32_t particle, Random& random) {
  for (const Step& step : steps) {
    const double expected = detector_.gas.collisions_per_cm * step.length * std::min(step.ionisation, 30.0);
    double seen = random.exponential();
    while (seen < expected) {
      Particle at = step.particle;
      const double across = (seen / expected - 0.5) * step.length / std::hypot(1, at.tan_lambda);
      at.position += across * at.direction;
      at.z += across * at.tan_lambda;
      // The number of electrons from a collision falls off as a power.
      const double electrons = std::floor(std::min(std::pow(random.flat(), -0.8), most_electrons));
      drift(locate(at), collision_time, electrons, random);
      seen += random.exponential();
    }
  }

  std::set<int> rows;
  for (size_t sector = 0; sector < own_.size(); ++sector) {
    each_cell(own_[sector], [&](auto first, auto last) {
      Deposit sum{first->cell, 0, particle};
      for (; first != last; ++first) sum.adc += first->adc;
      if (sum.adc >= threshold) rows.insert(row_of(sum.cell));
      all_[sector].push_back(sum);
    });
    own_[sector].clear();
  }
  return static_cast<int>(rows.size());
}

void Digitiser::add_saturated(const Particle& at, double collision_time, Random& random) {
  constexpr double height = 3000;    // ADC counts.
  constexpr double decay_bins = 15;  // The tail is a hundred bins long.
  constexpr int reach = 3;           // Pads.
  const SectorPoint point = locate(at);
  const int row = row_at(point.local);
  if (row < 0) return;
  const double centre = detector_.pad_at(point.sector, row, point.local);
  const int64_t start = std::llround(bin_at(collision_time, point.drift));
  const auto middle = static_cast<int>(std::lround(centre));
  for (int pad = std::max(middle - reach, 0); pad <= std::min(middle + reach, detector_.rows[row].n_pads - 1);
       ++pad) {
    double adc = height * std::exp(-std::pow(pad - centre, 2) / 2);
    for (int64_t bin = start; adc > 1 && bin >= 0 && bin < n_time_bins_; ++bin) {
      all_[point.sector].push_back(
          {cell_of(bin, row, pad), static_cast<float>(adc * (0.8 + 0.4 * random.flat())), no_particle});
      adc *= std::exp(-1 / decay_bins);
    }
  }
}

std::optional<Particle> Digitiser::first_crossing(const std::vector<Step>& steps) const {
  for (const Step& step : steps) {
    const SectorPoint point = locate(step.particle);
    const int row = row_at(point.local);
    if (row < 0) continue;
    const PadRow& pads = detector_.rows[row];
    const Transverse direction = step.particle.direction * std::polar(1.0, -detector_.alpha(point.sector));
    const Transverse normal = detector_.circular ? point.local / std::abs(point.local) : 1;
    const double across = (pads.x - detector_.level(point.local)) / (direction * std::conj(normal)).real();
    const double pad = detector_.pad_at(point.sector, row, point.local + across * direction);
    if (!(std::fabs(across) <= 0.6 * step.length && pad > -0.5 && pad < pads.n_pads - 0.5)) continue;
    Particle particle = step.particle;
    particle.position += across * particle.direction;
    particle.z += across * particle.tan_lambda;
    return particle;
  }
  return std::nullopt;
}

/// Draws only those cells whose noise alone would pass the threshold.
void Digitiser::add_noise_cells(std::vector<Deposit>& deposits, double noise, Random& random) const {
  const double chance = noise > 0 ? std::erfc(threshold / noise * M_SQRT1_2) / 2 : 0;
  if (chance == 0) return;
  for (int row = 0; row < detector_.n_rows(); ++row) {
    const int n_pads = detector_.rows[row].n_pads;
    double place = random.exponential() / chance;
    while (place < static_cast<double>(n_time_bins_ * n_pads)) {
      const auto cell = static_cast<int64_t>(place);
      deposits.push_back({cell_of(cell / n_pads, row, static_cast<int>(cell % n_pads)), 0, no_particle});
      place += random.exponential() / chance;
    }
  }
}

HostDigits Digitiser::read_out(double noise, Random& random) {
  HostDigits digits;
  digits.sector_offsets.push_back(0);
  for (int sector = 0; sector < detector_.n_sectors(); ++sector) {
    std::vector<Deposit>& deposits = all_[sector];
    add_noise_cells(deposits, noise, random);
    each_cell(deposits, [&](auto first, auto last) {
      const double gain = truth_.gain(sector, row_of(first->cell), static_cast<uint16_t>(first->cell));
      if (gain == 0) return;
      double adc = 0;
      Deposit largest{0, least_label, no_particle};
      Deposit second = largest;
      for (auto deposit = first; deposit != last; ++deposit) {
        adc += gain * deposit->adc;
        if (deposit->adc > second.adc) second = *deposit;
        if (second.adc > largest.adc) std::swap(largest, second);
      }
      adc += noise * (adc > 0 ? random.gauss() : gauss_tail(threshold / noise, random));
      if (adc < threshold) return;
      digits.time.push_back(static_cast<uint32_t>(first->cell >> 24));
      digits.row.push_back(static_cast<uint8_t>(row_of(first->cell)));
      digits.pad.push_back(static_cast<uint16_t>(first->cell));
      digits.adc.push_back(static_cast<uint16_t>(std::min<int64_t>(std::llround(adc * adc_scale), max_adc)));
      digits.particle.push_back(largest.particle);
      digits.particle2.push_back(second.particle);
      digits.share.push_back(static_cast<uint8_t>(
          second.particle == no_particle ? 255
                                         : std::lround(255 * largest.adc / (largest.adc + second.adc))));
    });
    digits.sector_offsets.push_back(digits.time.size());
    deposits = std::vector<Deposit>();
  }
  return digits;
}

}  // namespace driftline::validation
