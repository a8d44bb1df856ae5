#include "validation/simulation/trd_simulation.hpp"

namespace driftline::validation {
namespace {

constexpr double busy_drift = 5;  // The readout takes as long as the TPC's electrons need for this many cm.
constexpr double tracklet_efficiency = 0.9;
constexpr double stray_chance = 0.5;  // That a crossing comes with a tracklet of something else, anywhere.
constexpr double steepest_tracklet = 1.2;

}  // namespace

void TrdSimulation::trigger(double time) {
  const Detector& detector = truth_.ideal();
  const double busy = std::max<double>(busy_drift, detector.drift_length / 100) / detector.cm_per_time_bin;
  live_ = time == trigger_ || time > trigger_ + busy;
  if (live_) trigger_ = time;
}

void TrdSimulation::measure(int sector, int layer, double y, double z, double slope, int32_t label) {
  const Trd& trd = truth_.ideal().trd;
  const Trd::Layer& own = trd.layers[layer];
  const double past_middle = std::fabs(z) - trd.middle_length / 2;
  const double stack = past_middle < 0 ? 0 : 1 + std::floor(past_middle / own.length);
  const double centre = stack == 0 ? 0 : std::copysign(trd.middle_length / 2 + (stack - 0.5) * own.length, z);
  const double pad = stack == 0 ? trd.middle_pad_length : own.pad_length;
  const double n_rows = std::floor((stack == 0 ? trd.middle_length : own.length) / pad);
  const double row = std::floor((z - centre) / pad + n_rows / 2);
  if (2 * stack >= trd.n_stacks || row < 0 || row >= n_rows || std::fabs(y) > own.width / 2 ||
      std::fabs(slope) > steepest_tracklet)
    return;
  const double row_z = centre + (row + 0.5 - n_rows / 2) * pad;
  tracklets_.time.push_back(trigger_);
  tracklets_.sector.push_back(static_cast<uint8_t>(sector));
  tracklets_.layer.push_back(static_cast<uint8_t>(layer));
  tracklets_.x.push_back(own.x);
  tracklets_.y.push_back(static_cast<float>(y + own.tilt * (z - row_z)));
  tracklets_.z.push_back(static_cast<float>(row_z));
  tracklets_.slope.push_back(static_cast<float>(slope));
  tracklets_.particle.push_back(label);
}

void TrdSimulation::add(Particle particle, int32_t label) {
  constexpr double step = 1;  // cm
  constexpr int most_steps = 400;
  const Detector& detector = truth_.ideal();
  const Trd& trd = detector.trd;
  int plane = -1;  // The wall, and then the layers.
  for (int i = 0; live_ && i < most_steps && plane < trd.n_layers; ++i) {
    const int sector = detector.sector_at(particle.position, 1);
    const Transverse to_local = std::polar(1.0, -detector.alpha(sector));
    const Transverse direction = particle.direction * to_local;
    const double secant = std::hypot(1, particle.tan_lambda);
    if (direction.real() < 0.2) return;
    const double ahead =
        ((plane < 0 ? trd.wall_x : trd.layers[plane].x) - (particle.position * to_local).real()) /
        direction.real();
    advance(particle, truth_, bz_, std::min(ahead, step) * secant);
    if (ahead > step) continue;

    if (plane >= 0 && random_.flat() < tracklet_efficiency) {
      const Trd::Layer& own = trd.layers[plane];
      const double aslant = direction.imag() - trd.lorentz * bz_;
      const double y = (particle.position * to_local).imag() +
                       std::hypot(trd.resolution, trd.angular * aslant) * random_.gauss();
      measure(sector, plane, y, particle.z,
              (direction.imag() + own.tilt * particle.tan_lambda) / direction.real() +
                  std::hypot(trd.slope_resolution, trd.slope_angular * aslant) * random_.gauss(),
              label);
      if (random_.flat() < stray_chance) {
        const double across = own.width * (random_.flat() - 0.5);
        const double along = own.length * static_cast<double>(trd.n_stacks) * (random_.flat() - 0.5);
        measure(sector, plane, across, along, 0.3 * random_.gauss(), no_particle);
      }
    }
    const double lengths = (plane++ < 0 ? trd.wall_material : trd.layer_material) * secant / direction.real();
    const double loss = energy_loss(detector.gas, particle.momentum / particle.mass);
    if (!traverse(particle, lengths, lengths * trd.grams_per_length * loss, random_)) return;
  }
}

}  // namespace driftline::validation
