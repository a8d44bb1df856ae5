#include "validation/transport.hpp"

#include <algorithm>

namespace driftline::validation {
namespace {

constexpr double max_path = 1500;  // cm

/// The mean energy loss in GeV/cm, by Bethe's formula. It levels off where the density effect sets in.
double energy_loss(const Gas& gas, double beta_gamma) {
  constexpr double electron_mass = 0.511e-3;
  const double bg2 = std::pow(std::clamp(beta_gamma, 0.05, 100.0), 2);
  const double beta2 = bg2 / (1 + bg2);
  return 0.307075e-3 * gas.z_over_a * gas.density *
         (std::log(2 * electron_mass * bg2 / gas.excitation) / beta2 - 1);
}

void advance(Particle& particle, double bz, double length) {
  const double across = length / std::hypot(1, particle.tan_lambda);
  const double half_turn = -2.99792458e-4 * bz * particle.charge / particle.pt() * across / 2;
  const Transverse rotation = std::polar(1.0, half_turn);
  particle.position +=
      particle.direction * rotation * (half_turn == 0 ? across : across * rotation.imag() / half_turn);
  particle.direction *= rotation * rotation;
  particle.z += across * particle.tan_lambda;
}

}  // namespace

std::vector<Step> transport(const Detector& detector, double bz, Particle particle, Random& random) {
  const double length = detector.rows.front().pad_height / 2;
  const double inner_radius = detector.rows.front().x - 8 * length;
  const double outer_radius =
      (detector.rows.back().x + detector.rows.back().pad_height) / std::cos(detector.sector_angle() / 2);
  const double minimum_loss = energy_loss(detector.gas, 3.5);

  std::vector<Step> steps;
  for (int i = 0; i < static_cast<int>(max_path / length); ++i) {
    advance(particle, bz, length / 2);
    const Particle middle = particle;
    advance(particle, bz, length / 2);
    const double radius = std::abs(middle.position);
    if (radius > outer_radius || std::fabs(middle.z) >= detector.drift_length) break;
    if (radius < inner_radius) continue;

    const double loss = energy_loss(detector.gas, particle.momentum / particle.mass);
    steps.push_back({middle, length, loss / minimum_loss});
    const double energy = std::hypot(particle.momentum, particle.mass);
    const double angle =
        0.0136 * energy / std::pow(particle.momentum, 2) * std::sqrt(length / detector.gas.radiation_length);
    const double secant = std::hypot(1, particle.tan_lambda);
    particle.direction *= std::polar(1.0, angle * secant * random.gauss());
    particle.tan_lambda += angle * secant * secant * random.gauss();
    const double left = energy - loss * length;
    if (left <= particle.mass) break;
    particle.momentum = std::sqrt(left * left - particle.mass * particle.mass);
  }
  return steps;
}

}  // namespace driftline::validation
