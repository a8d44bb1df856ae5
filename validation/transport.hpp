// A particle's way through the field and the gas.
#pragma once

#include <complex>
#include <vector>

#include "core/detector.hpp"
#include "validation/random.hpp"

namespace driftline::validation {

/// A position or momentum across the beam, as x + iy.
using Transverse = std::complex<double>;

struct Particle {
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

/// A helix to the gas, then short steps with scattering and energy loss, until the particle stops or leaves
/// through an end cap or the outer wall. A looper is given up after 15 m.
std::vector<Step> transport(const Detector& detector, double bz, Particle particle, Random& random);

}  // namespace driftline::validation
