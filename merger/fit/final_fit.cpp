// The final fit. The merged tracks are rebuilt (rebuild.cpp) and contest their hits once more, which drops
// the copies, and the hits that clearly are another track's. Each is then filtered inwards from a reset
// covariance (core/track/walk.hpp), with the errors of its hits widened in a crowd, and scaled to their own
// scatter (scatter.hpp). A Kalman filter's last state has all the measurements in it, so this pass alone
// gives the best state at the innermost hit.
#include "core/track/ownership.hpp"
#include "merger/fit/scatter.hpp"
#include "merger/merger.hpp"

namespace driftline::merger {
namespace {

/// Gives up the tracks that are too short, or that own less than half of their hits. The others say how well
/// their hits suit them.
struct DropCopies {
  Ownership ownership;
  int min_clusters;
  HitScores scores;
  Span<WorkingTrack> tracks;
  Span<uint32_t> best_scores;  ///< For each hit.

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    WorkingTrack& track = tracks[team.item()];
    const Span<HitIndex> hits = track.path.hits;
    const int n_hits = track.n_hits;
    prefetch_at(hits, ownership.weights);
    prefetch_at(hits, best_scores);
    int owned = 0;
    for (int k = team.rank(); k < hits.size(); k += team.size())
      owned += hits[k] != no_hit && ownership.owner(hits[k]) == static_cast<uint32_t>(team.item()) ? 1 : 0;
    owned = team.sum(owned);
    const bool is_copy = n_hits < min_clusters || 2 * owned < n_hits;
    if (is_copy && team.rank() == 0) track.n_hits = 0;
    const Span<uint8_t> own = scores.of(track.path);
    for (int k = team.rank(); k < hits.size() && !is_copy; k += team.size()) {
      if (hits[k] != no_hit) atomic::raise(best_scores[hits[k]], uint32_t{own[k]});
    }
  }
};

/// Two tracks may share a cluster in which their charges have merged. But one that suits the other track far
/// better was, as often as not, made by that alone. A track keeps its ends, where its states are.
struct YieldHits {
  HitScores scores;
  ConstSpan<uint32_t> best_scores;
  ConstSpan<WorkingTrack> tracks;

  /// In log-likelihood. A smaller one gives fewer fakes, but less complete tracks.
  static constexpr float most_lead = 4;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Span<HitIndex> hits = tracks[team.item()].path.hits;
    const Span<uint8_t> own = scores.of(tracks[team.item()].path);
    prefetch_at(hits, best_scores);
    for (int k = 1 + team.rank(); k + 1 < hits.size(); k += team.size()) {
      if (hits[k] != no_hit &&
          static_cast<float>(best_scores[hits[k]] - own[k]) > most_lead * HitScores::steps)
        hits[k] = no_hit;
    }
  }
};

/// The rebuilt tracks that are no copies. Their `n_hits` may be too high.
Span<WorkingTrack> contest(const Context& context, const Hits& hits, const MergedTracks& merged,
                           Arena& for_paths, Arena& for_tracks) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const Rebuilt rebuilt = rebuild(context, hits, merged, for_paths, scratch);
  const Span<WorkingTrack> rivals = survivors<WorkingTrack>(context, rebuilt.tracks, scratch);
  tally(context, "merged tracks", merged.size());
  tally(context, "rebuilt tracks", rivals.size());
  const Span<uint32_t> best_scores = filled(exec, scratch, hits.size(), 0U);
  launch_teams<Kernel::whole_path>(
      exec, "merger::drop_copies", static_cast<int>(rivals.size()), 0,
      DropCopies{contest_hits<WorkingTrack>(exec, rivals, hits.size(), scratch),
                 context.settings.merger.min_clusters, rebuilt.scores, rivals, best_scores});
  const Span<WorkingTrack> tracks = survivors<WorkingTrack>(context, rivals, for_tracks);
  launch_teams<Kernel::whole_path>(exec, "merger::yield_hits", static_cast<int>(tracks.size()), 0,
                                   YieldHits{rebuilt.scores, best_scores, tracks});
  return tracks;
}

/// The maps depend on z, so the last fit must start from the best collision time that can be had.
struct SettleTimes {
  Navigator navigator;
  FoundCollisions collisions;
  Span<WorkingTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    WorkingTrack& track = tracks[i];
    const auto origin =
        static_cast<Ticks>(collision_ticks(navigator, track, collisions.table, collisions.of_track[i]));
    track.outer = with_origin(navigator.geometry, track.outer, origin);
  }
};

struct FinalFit {
  Navigator navigator;
  Packs packs;
  int min_clusters;
  float occupancy_error;
  Span<WorkingTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = packs[i];
    const Paths paths(pack, [&](uint32_t k) { return tracks[k].path; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return tracks[k].outer; });
    const Material<Floats> material = navigator.medium.material(locals.state);
    const auto approach = [&](const Visit& visit) {
      const Ints sector = locals.sector;
      const Mask moved = navigator.move_to_hit(locals, material, visit.row, visit.hit);
      if (const Mask lost = visit.hit != no_hit && !moved; any_lane(lost)) {
        paths.set(lost, visit.row, no_hit);
        navigator.enter(locals, sector, lost);  // The state stays that at the last hit, in its sector.
      }
      return moved;
    };
    const Scatters scatters(pack, tracks);
    const auto measure = [&](const Visit& visit) {
      return scatters.scaled(in_crowd(navigator, locals, visit, occupancy_error));
    };
    const WalkTotals fit =
        walk(navigator, paths, {Direction::inwards, true}, locals, approach, measure, NoNotes());
    pack.each([&](int l, uint32_t k) {
      WorkingTrack& track = tracks[k];
      track.path = track.path.rows(lane(fit.end_row, l), track.path.last_row());
      track.inner = locals[l];
      track.chi2 = lane(scatters.unscaled(fit.chi2), l);
      const bool sound =
          lane(fit.n_hits, l) >= min_clusters && is_sound(track.inner.state) && track.chi2 < unbounded;
      track.n_hits = sound ? lane(fit.n_hits, l) : 0;
    });
  }
};

}  // namespace

FittedLegs fit_tracks(const Context& context, const Hits& hits, const MergedTracks& merged, Arena& arena) {
  const Exec& exec = context.exec;
  const Navigator navigator = make_fit_navigator(context, hits);
  const int min_clusters = context.settings.merger.min_clusters;
  Arena scratch(context.pool);
  const Span<WorkingTrack> tracks = contest(context, hits, merged, arena, scratch);
  const FoundCollisions collisions = find_collisions(context, hits, tracks, arena);
  if (context.frame.continuous && navigator.needs_z())
    launch(exec, "merger::settle_times", tracks.size(), SettleTimes{navigator, collisions, tracks});
  const Packs packs = pack_tracks(context, tracks, scratch);
  launch<Kernel::fit_path>(
      exec, "merger::final_fit", packs.size(),
      FinalFit{navigator, packs, min_clusters, context.settings.errors.occupancy, tracks});
  const Span<WorkingTrack> fitted = survivors<WorkingTrack>(context, tracks, arena);
  tally(context, "distinct tracks", tracks.size());
  tally(context, "fitted tracks", fitted.size());
  return {fitted, collisions.table};
}

}  // namespace driftline::merger
