// The merger's inner steps, and what they share.
#pragma once

#include "core/tables/cluster_lists.hpp"
#include "core/track/beam.hpp"
#include "core/track/track.hpp"
#include "core/track/walk.hpp"

namespace driftline::merger {

/// A fit only has to pass through hits that are already known, so it may go steeper than a search: its limit
/// on sin(phi) lies two thirds of the way from the search's to 1.
inline Navigator make_fit_navigator(const Context& context, const Hits& hits) {
  return make_navigator(context, hits, (2 + context.settings.tracker.max_sin_phi) / 3);
}

template <class AnyTrack>
struct ExtentOf {
  ConstSpan<AnyTrack> tracks;
  KOKKOS_FUNCTION RowExtent operator()(int64_t i) const {
    return {tracks[i].inner.sector, tracks[i].path.first_row, tracks[i].path.last_row()};
  }
};

template <class AnyTrack>
Packs pack_tracks(const Context& context, Span<AnyTrack> tracks, Arena& arena) {
  return pack_alike(context, tracks.size(), ExtentOf<AnyTrack>{tracks}, arena);
}

/// Whether a track may come back. A circle that is wider than the detector cannot.
KOKKOS_INLINE_FUNCTION bool loops(const Geometry& geometry, float bend, const TrackState& state) {
  // The last row's x over the circle's radius: 2 for one from the beam line that just touches that row, less
  // a tenth for the fit's error.
  constexpr float least_tightness = 1.8F;
  return math::fabs(bend * state.q_over_pt) * geometry.rows[geometry.n_rows - 1].x > least_tightness;
}

/// In a crowd, a neighbour pulls at the clusters of several rows in the same way. This is the factor on their
/// variances.
KOKKOS_FORCEINLINE_FUNCTION Floats crowding_at(const Hits& hits, const Visit& visit, float occupancy_error) {
  return 1 + occupancy_error * math::rough_exp(visit.log_density(hits));
}

/// A hit as the last fit weighs it.
KOKKOS_FORCEINLINE_FUNCTION Points in_crowd(const Navigator& navigator, const LocalStates& locals,
                                            const Visit& visit, float occupancy_error) {
  Points point = visit.measure_hit(navigator, locals);
  const Floats crowding = crowding_at(navigator.hits, visit, occupancy_error);
  point.var_y *= crowding;
  point.var_z *= crowding;
  return point;
}

/// How well a hit suits a track: its log-likelihood against chance, in a byte.
struct HitScores {
  ConstSpan<HitIndex> rows;  ///< Where all the tracks' paths lie.
  Span<uint8_t> scores;      ///< For each entry of that.

  static constexpr float steps = 8, least = -8;
  KOKKOS_FORCEINLINE_FUNCTION static Ints packed(Floats score) {
    return convert<int32_t>(math::clamp((score - least) * steps, 0.0F, float{UINT8_MAX}));
  }
  KOKKOS_FUNCTION Span<uint8_t> of(const Path& path) const {
    return scores.part(path.hits.data() - rows.data(), path.hits.size());
  }
};

struct Rebuilt {
  Span<WorkingTrack> tracks;
  HitScores scores;
};

/// The tracks with, in every row, the hit that best suits all their other hits. Each gives two: the parts
/// inside and outside a kink. A part that is not there, or falls apart, has no hits. The paths are in
/// `arena`, and the rest in `brief`. Waits for the device, to size its buffers.
Rebuilt rebuild(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> merged, Arena& arena,
                Arena& brief);

struct Losses {
  ConstSpan<float> total, peak;  ///< From `q_tot` and from `q_max`.
  ConstSpan<int32_t> n_samples;
  ConstSpan<float> crowding;  ///< The share of the clusters that are split.
};

/// For each track, given its list of clusters; 0 if the clusters have no charges or too few are clean.
Losses measure_dedx(const Context& context, const Clusters& clusters, const Hits& hits,
                    ConstSpan<WorkingTrack> tracks, const TrackClusterLists& cluster_lists, Arena& arena);

struct FoundCollisions {
  Collisions table;             ///< Only `time` and `z`. Empty in a triggered frame.
  ConstSpan<int32_t> of_track;  ///< A row of that table, or `no_collision`.
};

/// When a track's collision was, in ticks, if the frame is continuous. One with no collision is taken to come
/// from z = 0, as far as that leaves it inside the drift volume.
KOKKOS_INLINE_FUNCTION double collision_ticks(const Navigator& navigator, const WorkingTrack& track,
                                              const Collisions& collisions, int32_t collision) {
  const Geometry& geometry = navigator.geometry;
  const auto origin = static_cast<double>(track.inner.origin);
  if (track.crosses_electrode) return origin;
  if (collision != no_collision)
    return collisions.time[collision] * position_scale + static_cast<double>(navigator.hits.trigger_time);
  const float inner = geometry.side(track.inner.sector) * track.inner.state.z;
  const float outer = geometry.side(track.inner.sector) * track.outer.state.z;
  const float shift = math::clamp(shift_to_beam(geometry, navigator.medium.bend, track.inner),
                                  -math::min(inner, outer), geometry.drift_length - math::max(inner, outer));
  return origin + static_cast<double>(shift * geometry.ticks_per_cm);
}

/// A first guess at the collisions of a continuous frame, in order of time, and the one that each track comes
/// from. Waits for the device, to count them.
FoundCollisions find_collisions(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> tracks,
                                Arena& arena);

}  // namespace driftline::merger
