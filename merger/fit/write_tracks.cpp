// Fitted tracks to the columns of the track table. Later legs of loopers are left out. In a continuous frame
// the others get a first time, and with it a z, until the analysis knows their collisions. Each state is
// written with its errors widened (track_row.hpp), its clusters are listed by count, scan and fill, and its
// dE/dx is measured.
#include "core/parallel/merge_sort.hpp"
#include "merger/fit/track_row.hpp"
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

struct IsFirstLeg {
  ConstSpan<WorkingTrack> tracks;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return !tracks[i].later_leg; }
};

/// Keeps the order within an event.
struct ByEvent {
  ConstSpan<WorkingTrack> tracks;
  EventStack stack;
  KOKKOS_FUNCTION bool operator()(uint32_t a, uint32_t b) const {
    const int32_t first = stack.event_at_ticks(tracks[a].inner.origin);
    const int32_t second = stack.event_at_ticks(tracks[b].inner.origin);
    return first != second ? first < second : a < b;
  }
};

struct CountClusters {
  ConstSpan<WorkingTrack> tracks;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[i].n_hits; }
};

struct ListClusters {
  Hits hits;
  ConstSpan<WorkingTrack> tracks;
  ConstSpan<uint64_t> offsets;
  Span<uint32_t> clusters;
  Span<float> q_over_pt;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const WorkingTrack& track = tracks[team.item()];
    if (team.rank() == 0) q_over_pt[team.item()] = track.inner.state.q_over_pt;
    const Span<uint32_t> own = clusters.slice(offsets, team.item());
    prefetch_at(track.path.hits, hits.cluster);
    uint32_t next = 0;
    for (int base = 0; base < track.path.hits.size(); base += team.size()) {
      const int k = base + team.rank();
      const HitIndex hit = k < track.path.hits.size() ? track.path.hits[k] : no_hit;
      const uint32_t slot = team.next_slot(hit != no_hit, next);
      if (hit != no_hit) own[slot] = hits.cluster[hit];
    }
  }
};

struct ListLaterLegs {
  ConstSpan<WorkingTrack> tracks;
  Span<uint8_t> later_leg;
  KOKKOS_FUNCTION void operator()(int64_t i) const { later_leg[i] = tracks[i].later_leg; }
};

struct WriteTracks {
  StoredErrors errors;
  Span<WorkingTrack> tracks;  ///< Each is left with its z for that time, which dE/dx needs.
  TrackTable<Span> out;
  Span<DepthEffect> effects;

  /// From the chord between its two states, and its curvature.
  KOKKOS_FUNCTION float length_of(const WorkingTrack& track) const {
    const Navigator& navigator = errors.model.navigator;
    const Geometry& geometry = navigator.geometry;
    const TrackState& inner = track.inner.state;
    const TrackState& outer = track.outer.state;
    const Rotation by = geometry.rotations[geometry.turn(track.inner.sector) -
                                           geometry.turn(track.outer.sector) + geometry.sectors_per_side];
    const float chord = math::sqrt(math::square(outer.x * by.cos + outer.y * by.sin - inner.x) +
                                   math::square(outer.y * by.cos - outer.x * by.sin - inner.y));
    return arc_over(chord, navigator.medium.bend * inner.q_over_pt) *
           math::sqrt(1 + math::square(inner.tan_lambda));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    WorkingTrack& track = tracks[i];
    const Navigator& navigator = errors.model.navigator;
    // A fit that depends on z has already settled on a time.
    const double ticks = errors.continuous && !navigator.needs_z()
                             ? collision_ticks(navigator, track, {}, no_collision)
                             : static_cast<double>(track.inner.origin);
    store_inner_state(errors, track, ticks, false, out, effects, i);
    out.length[i] = length_of(track);
    track.inner = with_origin(navigator.geometry, track.inner, static_cast<Ticks>(ticks));
  }
};

}  // namespace

TrackClusterLists list_clusters(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> fitted,
                                Arena& arena) {
  const int64_t n = fitted.size();
  const Span<uint64_t> offsets = arena.take<uint64_t>(n + 1);
  launch(context.exec, "merger::count_clusters", n, CountClusters{fitted, offsets});
  const ListClusters write{hits, fitted, offsets, arena.take<uint32_t>(count_total(context.exec, offsets)),
                           arena.take<float>(n)};
  launch_teams<Kernel::whole_path>(context.exec, "merger::list_clusters", static_cast<int>(n), 0, write);
  return {offsets, write.clusters, write.q_over_pt, {}};
}

ConstSpan<uint8_t> list_later_legs(const Context& context, const FittedTracks& fitted, Arena& arena) {
  const Span<uint8_t> later_leg = arena.take<uint8_t>(fitted.size());
  launch(context.exec, "merger::list_later_legs", fitted.size(), ListLaterLegs{fitted, later_leg});
  return later_leg;
}

FoundTracks write_tracks(const Context& context, const Clusters& clusters, const Hits& hits,
                         const FittedTracks& fitted, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  ConstSpan<uint32_t> listed =
      select(exec, "merger::select_first_legs", fitted.size(), IsFirstLeg{fitted}, scratch);
  if (context.stack.has_several())
    listed = merge_sort(exec, concatenate<uint32_t>(exec, {listed}, scratch), ByEvent{fitted, context.stack},
                        scratch);
  const Span<WorkingTrack> tracks = gather<WorkingTrack>(exec, fitted, listed, scratch);
  const int64_t n = tracks.size();
  const Span<DepthEffect> effects = arena.take<DepthEffect>(has_depth_effects(context) ? n : 0);
  TrackTable<Span> out;
  for (Span<float>* column : {&out.alpha, &out.x, &out.y, &out.z, &out.sin_phi, &out.tan_lambda,
                              &out.q_over_pt, &out.chi2, &out.length}) {
    *column = arena.take<float>(n);
  }
  out.covariance = arena.take<float>(n * covariance_terms);
  out.time0 = arena.take<double>(n);
  out.ndf = arena.take<int32_t>(n);
  launch<Kernel::walk_path>(exec, "merger::write_tracks", n,
                            WriteTracks{StoredErrors(context, hits), tracks, out, effects});

  const TrackClusterLists cluster_lists = list_clusters(context, hits, tracks, arena);
  TrackColumns result = read_only(out);
  result.cluster_offsets = cluster_lists.offsets;
  result.cluster_index = cluster_lists.clusters;
  const Losses losses = measure_dedx(context, clusters, hits, tracks, cluster_lists, arena);
  result.dedx = losses.total;
  result.dedx_max = losses.peak;
  result.dedx_samples = losses.n_samples;
  result.crowding = losses.crowding;
  return {result, {}, effects};
}

}  // namespace driftline::merger
