// How a track relates to the beam line, in the nominal field and without material.
#pragma once

#include "core/track/track.hpp"

namespace driftline {

/// By how much a track, continued in the bending plane, misses the beam line. Good while that is small.
template <class Real>
KOKKOS_INLINE_FUNCTION Real distance_to_beam(const State<Real>& state, float bend) {
  return bend * state.q_over_pt * (state.x * state.x + state.y * state.y) / 2 + state.y * state.cos_phi() -
         state.x * state.sin_phi;
}

/// The shorter arc of a circle between two points that lie `chord` apart.
KOKKOS_INLINE_FUNCTION float arc_over(float chord, float curvature) {
  constexpr float least_half_turn = 1e-4F;  // Keeps asin(h) / h, the arc over the chord, from being 0 / 0.
  const float half_turn = math::clamp(math::fabs(curvature) * chord / 2, least_half_turn, 1.0F);
  return chord * math::asin(half_turn) / half_turn;
}

/// How much further from the central electrode a track must lie than its local state says, to come from z = 0
/// on the beam line. A later collision time puts it there.
KOKKOS_INLINE_FUNCTION float shift_to_beam(const Geometry& geometry, float bend, const LocalState& local) {
  const TrackState& state = local.state;
  const float chord = math::sqrt(state.x * state.x + state.y * state.y);
  return geometry.side(local.sector) * (state.tan_lambda * arc_over(chord, bend * state.q_over_pt) - state.z);
}

/// The same helix, with its z taken for another collision time.
KOKKOS_INLINE_FUNCTION LocalState with_origin(const Geometry& geometry, LocalState local, Ticks origin) {
  local.state.z +=
      geometry.side(local.sector) * static_cast<float>(origin - local.origin) * geometry.cm_per_tick;
  local.origin = origin;
  return local;
}

/// With the collision time at which it would come from z = 0, as far as that leaves it in the drift volume.
KOKKOS_INLINE_FUNCTION LocalState from_beam(const Geometry& geometry, float bend, const LocalState& local) {
  const float depth = geometry.side(local.sector) * local.state.z;
  const float shift =
      math::clamp(shift_to_beam(geometry, bend, local), -depth, geometry.drift_length - depth);
  return with_origin(geometry, local, local.origin + geometry.ticks(shift));
}

}  // namespace driftline
