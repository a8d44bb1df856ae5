// The merger's inner steps, and what they share.
#pragma once

#include "core/navigator.hpp"
#include "core/track.hpp"
#include "core/trails.hpp"

namespace driftline::merger {

/// A fit only has to pass through hits that are already known, so it may go steeper than a search.
inline Navigator make_fit_navigator(const Context& context, const Hits& hits) {
  return make_navigator(context, hits, (2 + context.settings.tracker.max_sin_phi) / 3);
}

/// By how much a track, continued in the bending plane, misses the beam line. Good while that is small.
KOKKOS_INLINE_FUNCTION float distance_to_beam(const TrackState& state, float bend) {
  return bend * state.q_over_pt * (state.x * state.x + state.y * state.y) / 2 + state.y * state.cos_phi() -
         state.x * state.sin_phi;
}

/// How much further from the central electrode a track must lie than its pose says, to come from z = 0 on the
/// beam line. A later collision time puts it there.
KOKKOS_INLINE_FUNCTION float shift_to_beam(const Geometry& geometry, float bend, const Pose& pose) {
  const TrackState& state = pose.state;
  const float chord = math::sqrt(state.x * state.x + state.y * state.y);
  const float half_turn = math::clamp(math::fabs(bend * state.q_over_pt) * chord / 2, 1e-4F, 1.0F);
  return geometry.side(pose.sector) *
         (state.tan_lambda * chord * math::asin(half_turn) / half_turn - state.z);
}

/// The tracks with, in every row, the hit that best suits all their other hits. Each gives two: the parts
/// inside and outside a kink. A part that is not there, or falls apart, has no hits. Waits.
Span<Track> rebuild(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena);

/// Marks each track that continues an earlier leg of the same looper.
void mark_later_legs(const Context& context, const Hits& hits, Span<Track> tracks);

/// For each track, given its trail; 0 if the clusters have no charges or too few are clean.
ConstSpan<float> measure_dedx(const Context& context, const Clusters& clusters, const Hits& hits,
                              ConstSpan<Track> tracks, const Trails& trails, Arena& arena);

struct FoundCollisions {
  Collisions table;             ///< Empty in a triggered frame.
  ConstSpan<int32_t> of_track;  ///< A row of that table, or `no_collision`.
};

/// Waits.
FoundCollisions find_collisions(const Context& context, const Hits& hits, ConstSpan<Track> tracks,
                                Arena& arena);

}  // namespace driftline::merger
