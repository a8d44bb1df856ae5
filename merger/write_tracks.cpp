// Fitted tracks to the columns of the track table.
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

struct IsFirstLeg {
  ConstSpan<Track> tracks;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return !tracks[i].later_leg; }
};

struct CountClusters {
  ConstSpan<Track> tracks;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[i].n_hits; }
};

struct WriteTrails {
  Hits hits;
  ConstSpan<Track> tracks;
  ConstSpan<uint64_t> offsets;
  Span<uint32_t> clusters;
  Span<float> q_over_pt;
  Span<uint8_t> later_leg;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Track& track = tracks[i];
    q_over_pt[i] = track.inner.state.q_over_pt;
    later_leg[i] = track.later_leg;
    auto slot = static_cast<int64_t>(offsets[i]);
    for (int k = 0; k < track.path.hits.size(); ++k) {
      if (track.path.hits[k] != no_hit) clusters[slot++] = hits.cluster[track.path.hits[k]];
    }
  }
};

struct WriteTracks {
  Navigator navigator;
  ConstSpan<Track> tracks;
  bool continuous;
  float occupancy_error;
  FoundCollisions collisions;
  TrackTable<Span> out;

  /// How much further from the central electrode a track of a continuous frame lies than its poses say. One
  /// with no collision is taken to come from z = 0, as far as that leaves it inside the drift volume.
  KOKKOS_FUNCTION float shift_of(const Track& track, int32_t collision) const {
    const Geometry& geometry = navigator.geometry;
    if (collision != no_collision) {
      const auto origin = static_cast<double>(track.inner.origin - navigator.hits.trigger_time);
      return static_cast<float>(collisions.table.time[collision] * position_scale - origin) *
             geometry.cm_per_tick;
    }
    const float inner = geometry.side(track.inner.sector) * track.inner.state.z;
    const float outer = geometry.side(track.inner.sector) * track.outer.state.z;
    return math::clamp(shift_to_beam(geometry, navigator.medium.bend, track.inner), -math::min(inner, outer),
                       geometry.drift_length - math::max(inner, outer));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Geometry& geometry = navigator.geometry;
    const Hits& hits = navigator.hits;
    const Track& track = tracks[i];
    TrackState state = track.inner.state;
    if (!hits.off_row.empty()) {
      propagate(state, state.x + hits.off_row[track.path.hits[0]], navigator.medium.bend, Material<float>{},
                navigator.max_sin);
    }
    const float shift = continuous && !track.crosses_electrode ? shift_of(track, collisions.of_track[i]) : 0;
    out.time0[i] = (static_cast<double>(track.inner.origin - hits.trigger_time) +
                    static_cast<double>(shift * geometry.ticks_per_cm)) /
                   position_scale;
    out.alpha[i] = geometry.alpha(track.inner.sector);
    out.x[i] = state.x;
    out.y[i] = state.y;
    out.z[i] = state.z + geometry.side(track.inner.sector) * shift;
    out.sin_phi[i] = state.sin_phi;
    out.tan_lambda[i] = state.tan_lambda;
    // The filter takes the rows as independent. But diffusion carries charge between them, and a neighbour
    // pulls at several in the same way, so the end point is less certain than it thinks.
    Covariance<float>& c = state.cov;
    const float crowding = occupancy_error * math::exp(hits.log_density(track.path.hits[0]));
    c.y_y *= 1.25F + crowding;
    c.z_z *= 1.05F + 1.5F * crowding;
    const float triangle[covariance_terms] = {c.y_y,     0,     c.z_z, c.y_sin, 0, c.sin_sin, 0, c.z_tan, 0,
                                              c.tan_tan, c.y_q, 0,     c.sin_q, 0, c.q_q};
    for (int k = 0; k < covariance_terms; ++k) out.covariance[i * covariance_terms + k] = triangle[k];
    out.chi2[i] = track.chi2;
    out.ndf[i] = 2 * track.n_hits - (navigator.medium.has_field() ? 5 : 4);
  }
};

}  // namespace

Trails write_trails(const Context& context, const Hits& hits, ConstSpan<Track> fitted, Arena& arena) {
  const int64_t n = fitted.size();
  const Span<uint64_t> offsets = arena.take<uint64_t>(n + 1);
  launch(context.exec, "merger::count_clusters", n, CountClusters{fitted, offsets});
  const WriteTrails write{hits,
                          fitted,
                          offsets,
                          arena.take<uint32_t>(count_total(context.exec, offsets)),
                          arena.take<float>(n),
                          arena.take<uint8_t>(n)};
  launch<Kernel::walk_path>(context.exec, "merger::write_trails", n, write);
  return {offsets, write.clusters, write.q_over_pt, write.later_leg};
}

Output write_tracks(const Context& context, const Clusters& clusters, const Hits& hits,
                    ConstSpan<Track> fitted, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const ConstSpan<Track> tracks = gather<Track>(
      exec, fitted, select(exec, "merger::select_first_legs", fitted.size(), IsFirstLeg{fitted}, scratch),
      scratch);
  const int64_t n = tracks.size();
  const FoundCollisions collisions = find_collisions(context, hits, tracks, arena);
  TrackTable<Span> out;
  for (Span<float>* column : {&out.alpha, &out.x, &out.y, &out.z, &out.sin_phi, &out.tan_lambda, &out.chi2}) {
    *column = arena.take<float>(n);
  }
  out.covariance = arena.take<float>(n * covariance_terms);
  out.time0 = arena.take<double>(n);
  out.ndf = arena.take<int32_t>(n);
  launch<Kernel::walk_path>(exec, "merger::write_tracks", n,
                            WriteTracks{make_fit_navigator(context, hits), tracks, context.frame.continuous,
                                        context.settings.errors.occupancy, collisions, out});

  const Trails trails = write_trails(context, hits, tracks, arena);
  Tracks result = read_only(out);
  result.cluster_offsets = trails.offsets;
  result.cluster_index = trails.clusters;
  result.q_over_pt = trails.q_over_pt;
  result.dedx = measure_dedx(context, clusters, hits, tracks, trails, arena);
  result.collision = collisions.of_track;
  return {result, collisions.table};
}

}  // namespace driftline::merger
