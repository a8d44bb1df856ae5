// A particle's way through the field, the material and the gas.
#pragma once

#include <optional>
#include <vector>

#include "validation/simulation/random.hpp"
#include "validation/simulation/true_detector.hpp"

namespace driftline::validation {

struct Particle {
  int pdg;
  double mass, charge;
  Transverse position, direction;  ///< The direction has length 1.
  double z, tan_lambda, momentum;

  double pt() const { return momentum / std::hypot(1, tan_lambda); }
};

struct Step {
  Particle particle;  ///< In the middle of the step.
  double length;
  double ionisation;  ///< Relative to a minimum-ionising particle's.
};

struct Flight {
  std::vector<Step> steps;          ///< Those in the gas.
  std::optional<Particle> decayed;  ///< The particle where it decays, if it gets that far.
  std::optional<Particle> escaped;  ///< Or where it leaves through the outer wall.
};

/// The mean energy loss in GeV per g/cm^2, by Bethe's formula. It levels off where the density effect sets
/// in.
double energy_loss(const Gas& gas, double beta_gamma);

/// One short step through the field.
void advance(Particle& particle, const TrueDetector& detector, double bz, double length);

/// Scatters and slows the particle. Returns false if it stops.
bool traverse(Particle& particle, double radiation_lengths, double loss, Random& random);

/// Short steps with scattering and energy loss, until the particle stops, has flown `decay_length`, or leaves
/// through an end cap or the outer wall. A looper is given up after 15 m.
Flight transport(const TrueDetector& detector, double bz, Particle particle, double decay_length,
                 Random& random);

}  // namespace driftline::validation
