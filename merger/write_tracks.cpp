// Fitted tracks to the columns of the track table, with an estimate of each one's collision time.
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

/// How much further from the central electrode a track of a continuous frame lies than its poses say. It
/// is taken to come from z = 0 on the beam line, as far as that leaves it inside the drift volume.
KOKKOS_FUNCTION float shift_to_vertex(const Geometry& geometry, float bend, const Track& track) {
  const TrackState& state = track.inner.state;
  const float side = geometry.side(track.inner.sector);
  const float chord = math::sqrt(state.x * state.x + state.y * state.y);
  const float half_turn = math::clamp(math::fabs(bend * state.q_over_pt) * chord / 2, 1e-4F, 1.0F);
  const float arc = chord * math::asin(half_turn) / half_turn;
  const float inner = side * state.z;
  const float outer = side * track.outer.state.z;
  return math::clamp(side * state.tan_lambda * arc - inner, -math::min(inner, outer),
                     geometry.drift_length - math::max(inner, outer));
}

struct WriteTracks {
  Navigator navigator;
  ConstSpan<Track> tracks;
  bool continuous;
  TrackTable<Span> out;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Geometry& geometry = navigator.geometry;
    const Hits& hits = navigator.hits;
    const Track& track = tracks[i];
    TrackState state = track.inner.state;
    if (!hits.off_row.empty()) {
      propagate(state, state.x + hits.off_row[track.path.hits[0]], navigator.medium.bend, Material<float>{},
                navigator.max_sin);
    }
    const float shift =
        continuous && !track.crosses_electrode ? shift_to_vertex(geometry, navigator.medium.bend, track) : 0;
    out.time0[i] = (static_cast<double>(track.inner.origin - hits.trigger_time) +
                    static_cast<double>(shift * geometry.ticks_per_cm)) /
                   position_scale;
    out.alpha[i] = geometry.alpha(track.inner.sector);
    out.x[i] = state.x;
    out.y[i] = state.y;
    out.z[i] = state.z + geometry.side(track.inner.sector) * shift;
    out.sin_phi[i] = state.sin_phi;
    out.tan_lambda[i] = state.tan_lambda;
    const Covariance<float>& c = state.cov;
    const float triangle[covariance_terms] = {c.y_y,     0,     c.z_z, c.y_sin, 0, c.sin_sin, 0, c.z_tan, 0,
                                              c.tan_tan, c.y_q, 0,     c.sin_q, 0, c.q_q};
    for (int k = 0; k < covariance_terms; ++k) out.covariance[i * covariance_terms + k] = triangle[k];
    out.chi2[i] = track.chi2;
    out.ndf[i] = 2 * track.n_hits - (navigator.medium.has_field() ? 5 : 4);
    out.dedx[i] = 0;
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

Tracks write_tracks(const Context& context, const Clusters& /*clusters*/, const Hits& hits,
                    ConstSpan<Track> fitted, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const ConstSpan<Track> tracks = gather<Track>(
      exec, fitted, select(exec, "merger::select_first_legs", fitted.size(), IsFirstLeg{fitted}, scratch),
      scratch);
  const int64_t n = tracks.size();
  TrackTable<Span> out;
  for (Span<float>* column :
       {&out.alpha, &out.x, &out.y, &out.z, &out.sin_phi, &out.tan_lambda, &out.chi2, &out.dedx}) {
    *column = arena.take<float>(n);
  }
  out.covariance = arena.take<float>(n * covariance_terms);
  out.time0 = arena.take<double>(n);
  out.ndf = arena.take<int32_t>(n);
  launch<Kernel::walk_path>(
      exec, "merger::write_tracks", n,
      WriteTracks{make_fit_navigator(context, hits), tracks, context.frame.continuous, out});

  const Trails trails = write_trails(context, hits, tracks, arena);
  Tracks result = read_only(out);
  result.cluster_offsets = trails.offsets;
  result.cluster_index = trails.clusters;
  result.q_over_pt = trails.q_over_pt;
  return result;
}

}  // namespace driftline::merger
