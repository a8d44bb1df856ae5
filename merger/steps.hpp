// The merger's inner steps, and what they share.
#pragma once

#include "core/beam.hpp"
#include "core/navigator.hpp"
#include "core/track.hpp"
#include "core/trails.hpp"

namespace driftline::merger {

/// A fit only has to pass through hits that are already known, so it may go steeper than a search.
inline Navigator make_fit_navigator(const Context& context, const Hits& hits) {
  return make_navigator(context, hits, (2 + context.settings.tracker.max_sin_phi) / 3);
}

template <class AnyTrack>
struct ExtentOf {
  ConstSpan<AnyTrack> tracks;
  KOKKOS_FUNCTION Extent operator()(int64_t i) const {
    return {tracks[i].inner.sector, tracks[i].path.first_row, tracks[i].path.last_row()};
  }
};

template <class AnyTrack>
Packs pack_tracks(const Context& context, Span<AnyTrack> tracks, Arena& arena) {
  return pack_alike(context, tracks.size(), ExtentOf<AnyTrack>{tracks}, arena);
}

/// As the lower triangle of the track table.
KOKKOS_INLINE_FUNCTION void store_covariance(const Covariance<float>& c, float* to) {
  const float triangle[covariance_terms] = {c.y_y,     0,     c.z_z, c.y_sin, 0, c.sin_sin, 0, c.z_tan, 0,
                                            c.tan_tan, c.y_q, 0,     c.sin_q, 0, c.q_q};
  for (int k = 0; k < covariance_terms; ++k) to[k] = triangle[k];
}

/// The filter takes the rows as independent. But diffusion carries charge between them, and a neighbour pulls
/// at several in the same way. These factors bring the pulls of simulated frames to 1, from empty ones to
/// crowded.
KOKKOS_INLINE_FUNCTION Covariance<float> widened(const Covariance<float>& c, float crowding) {
  const float y = math::sqrt(1.27F + 1.2F * crowding);
  const float z = math::sqrt(0.93F + 2.4F * crowding);
  const float sin = math::sqrt(1.02F + 0.6F * crowding);
  const float tan = math::sqrt(0.88F + 0.8F * crowding);
  const float q = math::sqrt(1 + 0.4F * crowding);
  return {c.y_y * y * y, c.y_sin * y * sin, c.sin_sin * sin * sin, c.y_q * y * q,        c.sin_q * sin * q,
          c.q_q * q * q, c.z_z * z * z,     c.z_tan * z * tan,     c.tan_tan * tan * tan};
}

/// A hit as the last fit weighs it. In a crowd, a neighbour pulls at the clusters of several rows in the same
/// way.
KOKKOS_FORCEINLINE_FUNCTION Points in_crowd(const Navigator& navigator, const Navigator::Lens& lens,
                                            Words hit, float occupancy_error) {
  Points point = navigator.measure(lens, hit);
  const Floats crowding = 1 + occupancy_error * math::rough_exp(navigator.hits.log_densities(hit));
  point.var_y *= crowding;
  point.var_z *= crowding;
  return point;
}

/// Writes a fitted track into row i, with its z for a collision at `ticks`.
KOKKOS_INLINE_FUNCTION void store_inner_state(const Navigator& navigator, const Track& track, double ticks,
                                              float occupancy_error, const TrackTable<Span>& out, int64_t i) {
  const Geometry& geometry = navigator.geometry;
  const Hits& hits = navigator.hits;
  TrackState state = track.inner.state;
  if (!hits.off_row.empty()) {
    propagate(state, state.x + hits.off_row[track.path.hits[0]], navigator.medium.bend, Material<float>{},
              navigator.max_sin);
  }
  const float shift =
      static_cast<float>(ticks - static_cast<double>(track.inner.origin)) * geometry.cm_per_tick;
  out.time0[i] = (ticks - static_cast<double>(hits.trigger_time)) / position_scale;
  out.alpha[i] = geometry.alpha(track.inner.sector);
  out.x[i] = state.x;
  out.y[i] = state.y;
  out.z[i] = state.z + geometry.side(track.inner.sector) * shift;
  out.sin_phi[i] = state.sin_phi;
  out.tan_lambda[i] = state.tan_lambda;
  store_covariance(widened(state.cov, occupancy_error * math::exp(hits.log_density(track.path.hits[0]))),
                   &out.covariance[i * covariance_terms]);
  out.q_over_pt[i] = state.q_over_pt;
  out.chi2[i] = track.chi2;
  out.ndf[i] = 2 * track.n_hits - (navigator.medium.has_field() ? 5 : 4);
}

/// The tracks with, in every row, the hit that best suits all their other hits. Each gives two: the parts
/// inside and outside a kink. A part that is not there, or falls apart, has no hits. Waits.
Span<Track> rebuild(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena);

/// Marks each track that continues an earlier leg of the same looper.
void mark_later_legs(const Context& context, const Hits& hits, Span<Track> tracks);

/// Adds the columns of the state at the beam line, from those of the state at the first cluster. Without
/// `masses` all have the usual one.
void reach_beam_line(const Context& context, ConstSpan<float> masses, TrackTable<Span>& tracks, Arena& arena);

struct Losses {
  ConstSpan<float> total, peak;  ///< From `q_tot` and from `q_max`.
};

/// For each track, given its trail; 0 if the clusters have no charges or too few are clean.
Losses measure_dedx(const Context& context, const Clusters& clusters, const Hits& hits,
                    ConstSpan<Track> tracks, const Trails& trails, Arena& arena);

struct FoundCollisions {
  Collisions table;             ///< Empty in a triggered frame.
  ConstSpan<int32_t> of_track;  ///< A row of that table, or `no_collision`.
};

/// When a track's collision was, in ticks, if the frame is continuous. One with no collision is taken to come
/// from z = 0, as far as that leaves it inside the drift volume.
KOKKOS_INLINE_FUNCTION double collision_ticks(const Navigator& navigator, const Track& track,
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

/// Waits.
FoundCollisions find_collisions(const Context& context, const Hits& hits, ConstSpan<Track> tracks,
                                Arena& arena);

}  // namespace driftline::merger
