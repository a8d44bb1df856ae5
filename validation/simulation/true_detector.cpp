#include "validation/simulation/true_detector.hpp"

#include <algorithm>

#include "validation/simulation/random.hpp"

namespace driftline::validation {
namespace {

void append(CalibrationGrid& grid, const Vector& value) {
  for (const double component : {value.across.real(), value.across.imag(), value.along})
    grid.values.push_back(static_cast<float>(component));
}

}  // namespace

TrueDetector::TrueDetector(const Detector& ideal, const Flaws& flaws, uint32_t seed)
    : ideal_(ideal), flaws_(flaws) {
  if (flaws.dead_pads > 0 || flaws.gain_spread > 0) {
    Random random(seed, 0xFFFFFFFF);
    CalibrationGrid& gain = gain_.emplace();
    for (const int n : {ideal.n_sectors(), ideal.n_rows(), ideal.max_pads()}) gain.shape.push_back(n);
    gain.values.resize(gain.shape[0] * gain.shape[1] * gain.shape[2]);
    for (float& value : gain.values) {
      value = static_cast<float>(std::clamp(1 + flaws.gain_spread * random.gauss(), 0.2, 5.0));
      if (random.flat() < flaws.dead_pads) value = 0;
    }
  }
  if (flaws.material > 0) {
    // A beam pipe, a silicon tracker and the inner wall, as fractions of the radius and of the material.
    constexpr std::pair<float, double> parts[] = {
        {0.025F, 0.05}, {0.25F, 0.25}, {0.45F, 0.25}, {0.85F, 0.45}};
    constexpr double radiation_length = 24;  // g/cm^2, of aluminium.
    for (const auto& [radius, share] : parts) {
      layers_.push_back({radius * ideal.rows.front().x, ideal.drift_length,
                         static_cast<float>(share * flaws.material),
                         static_cast<float>(share * flaws.material * radiation_length)});
    }
  }
}

double TrueDetector::gain(int sector, int row, int pad) const {
  return gain_ ? gain_->values[(sector * gain_->shape[1] + row) * gain_->shape[2] + pad] : 1;
}

// The first correction to a solenoid's field. It has neither divergence nor curl.
Vector TrueDetector::field(const Vector& at) const {
  const double scale = flaws_.field_variation / std::pow(ideal_.drift_length, 2);
  return {scale * at.along * at.across, 1 - scale * (at.along * at.along - std::norm(at.across) / 2)};
}

// Ions draw the electrons away from both walls, most of all from the inner one, and E x B turns them aside.
Vector TrueDetector::displacement(const Vector& from, int side) const {
  if (flaws_.distortion == 0) return {};
  const double radius = std::abs(from.across);
  const double inner = ideal_.rows.front().x - flaws_.distortion;
  const double outwards = (radius - inner) / (ideal_.rows.back().x - inner);
  const double drift = 1 - side * from.along / ideal_.drift_length;
  const double size = flaws_.distortion * (0.85 + 0.15 * std::sin(3 * std::arg(from.across) + side));
  const double profile = std::exp(-4 * outwards) - 0.45 * outwards * outwards;
  return {size * profile * drift * (2 - drift) * std::polar(1.0, 0.35 * side) * from.across / radius,
          side * 0.2 * size * std::sin(M_PI * drift) * (1 - outwards / 2)};
}

Distortion TrueDetector::sample_distortion() const {
  constexpr size_t pad_knots = 5;
  constexpr size_t time_knots = 13;
  CalibrationGrid shift{
      {static_cast<size_t>(ideal_.n_sectors()), ideal_.rows.size(), pad_knots, time_knots, 3}, {}};
  for (int sector = 0; sector < ideal_.n_sectors(); ++sector) {
    const int side = ideal_.side(sector);
    const Transverse to_global = std::polar(1.0, ideal_.alpha(sector));
    for (int row = 0; row < ideal_.n_rows(); ++row) {
      Vector moved{};
      for (size_t knot = 0; knot < pad_knots * time_knots; ++knot) {
        const double pad = knot_place(knot / time_knots, pad_knots) * (ideal_.rows[row].n_pads - 1);
        const Vector seen{ideal_.place_of(sector, row, pad) * to_global,
                          side * (1 - knot_place(knot % time_knots, time_knots)) * ideal_.drift_length};
        for (int i = 0; i < 6; ++i)
          moved = displacement({seen.across - moved.across, seen.along - moved.along}, side);
        append(shift, {-moved.across * std::conj(to_global), -moved.along});
      }
    }
  }
  return {shift, static_cast<float>(ideal_.drift_length / cm_per_time_bin())};
}

FieldMap TrueDetector::sample_field() const {
  constexpr size_t n = 31;
  FieldMap map{{{n, 1, n, 3}, {}}, 1.1F * ideal_.rows.back().x, ideal_.drift_length, 1};
  for (size_t knot = 0; knot < n * n; ++knot)
    append(map.b,
           field({knot_place(knot / n, n) * map.max_r, (2 * knot_place(knot % n, n) - 1) * map.max_z}));
  return map;
}

Calibration TrueDetector::calibration() const {
  Calibration calibration;
  calibration.gain = gain_;
  if (flaws_.drift_error != 0 || flaws_.time_offset != 0)
    calibration.drift = {static_cast<float>(cm_per_time_bin()), static_cast<float>(flaws_.time_offset)};
  if (flaws_.distortion > 0) calibration.distortion = sample_distortion();
  if (flaws_.field_variation != 0) calibration.field = sample_field();
  if (!layers_.empty()) calibration.material = layers_;
  return calibration;
}

}  // namespace driftline::validation
