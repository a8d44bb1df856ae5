// How particles slow down in the gas, as tables of range against momentum.
#pragma once

#include "core/parallel/primitives.hpp"

namespace driftline::tracker::free {

/// For one species. Between two knots the momentum is linear in the range.
struct RangeTable {
  static constexpr int n_knots = 256;
  /// beta gamma runs from where a particle is as good as at rest to beyond any slowing that a track could
  /// show.
  static constexpr float slowest = 1e-3F, fastest = 1e3F;

  Species species;
  float momentum[n_knots];  ///< GeV/c
  float range[n_knots];     ///< cm

  KOKKOS_FUNCTION float range_of(float p) const {
    const int k = partition_point(1, n_knots - 1, [&](int i) { return momentum[i] < p; });
    const float part = math::clamp((p - momentum[k - 1]) / (momentum[k] - momentum[k - 1]), 0.0F, 1.0F);
    return range[k - 1] + part * (range[k] - range[k - 1]);
  }

  struct State {
    float momentum;
    float slope;  ///< The momentum that is lost in a cm.
  };

  KOKKOS_FUNCTION State at(float left) const {
    const int k = partition_point(1, n_knots - 1, [&](int i) { return range[i] < left; });
    const float slope = (momentum[k] - momentum[k - 1]) / (range[k] - range[k - 1]);
    return {momentum[k - 1] + slope * (math::max(left, 0.0F) - range[k - 1]), slope};
  }

  KOKKOS_FUNCTION float kinetic_energy(float p) const {
    return p * p / (math::sqrt(p * p + species.mass * species.mass) + species.mass);
  }
};

RangeTable make_range_table(const Gas& gas, Species species);

}  // namespace driftline::tracker::free
