// Fitted tracks to the columns of the track table, with an estimate of each one's collision time.
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

struct IsFirstLeg {
  ConstSpan<uint8_t> later;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return later[i] == 0; }
};

struct CountClusters {
  ConstSpan<Track> tracks;
  ConstSpan<uint32_t> chosen;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[chosen[i]].n_hits; }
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
  ConstSpan<uint32_t> chosen;
  bool continuous;
  TrackTable<Span> out;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Geometry& geometry = navigator.geometry;
    const Hits& hits = navigator.hits;
    const Track& track = tracks[chosen[i]];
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
    out.q_over_pt[i] = state.q_over_pt;
    const Covariance<float>& c = state.cov;
    const float triangle[covariance_terms] = {c.y_y,     0,     c.z_z, c.y_sin, 0, c.sin_sin, 0, c.z_tan, 0,
                                              c.tan_tan, c.y_q, 0,     c.sin_q, 0, c.q_q};
    for (int k = 0; k < covariance_terms; ++k) out.covariance[i * covariance_terms + k] = triangle[k];
    out.chi2[i] = track.chi2;
    out.ndf[i] = 2 * track.n_hits - (navigator.medium.has_field() ? 5 : 4);
    out.dedx[i] = 0;

    auto slot = static_cast<int64_t>(out.cluster_offsets[i]);
    for (int k = 0; k < track.path.hits.size(); ++k) {
      if (track.path.hits[k] != no_hit) out.cluster_index[slot++] = hits.cluster[track.path.hits[k]];
    }
  }
};

}  // namespace

Tracks write_tracks(const Context& context, const Clusters& /*clusters*/, const Hits& hits,
                    ConstSpan<Track> fitted, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const ConstSpan<uint32_t> chosen =
      select(exec, "merger::select_first_legs", fitted.size(),
             IsFirstLeg{find_later_legs(context, hits, fitted, scratch)}, scratch);
  const int64_t n = chosen.size();
  TrackTable<Span> out;
  out.cluster_offsets = arena.take<uint64_t>(n + 1);
  launch(exec, "merger::count_clusters", n, CountClusters{fitted, chosen, out.cluster_offsets});
  out.cluster_index = arena.take<uint32_t>(count_total(exec, out.cluster_offsets));
  for (Span<float>* column : {&out.alpha, &out.x, &out.y, &out.z, &out.sin_phi, &out.tan_lambda,
                              &out.q_over_pt, &out.chi2, &out.dedx}) {
    *column = arena.take<float>(n);
  }
  out.covariance = arena.take<float>(n * covariance_terms);
  out.time0 = arena.take<double>(n);
  out.ndf = arena.take<int32_t>(n);
  launch<Kernel::walk_path>(
      exec, "merger::write_tracks", n,
      WriteTracks{make_fit_navigator(context, hits), fitted, chosen, context.frame.continuous, out});
  return read_only(out);
}

}  // namespace driftline::merger
