// The tracklet constructor. One thread follows one seed: outwards to the end of the track, then all the
// way back in, where the hits are densest and the state has to be best.
#include "core/navigator.hpp"
#include "tracker/steps.hpp"

namespace driftline::tracker {
namespace {

struct FollowSeeds {
  Navigator navigator;
  Seeds seeds;
  TrackerSettings settings;
  bool continuous;
  Span<HitIndex> rows;  ///< A hit for each seed and row.
  Span<SectorTrack> tracklets;

  /// A first guess from the chain's first and third hits.
  KOKKOS_FUNCTION Pose start(const Seed& seed) const {
    const Geometry& geometry = navigator.geometry;
    const Hit first = navigator.hits.hit[seed.hit];
    const Hit third = navigator.hits.hit[seeds.outward[seeds.outward[seed.hit]]];
    Pose pose{};
    pose.sector = seed.sector;
    pose.origin =
        continuous ? Ticks{first.time} - geometry.ticks(geometry.drift_length) : navigator.hits.trigger_time;
    TrackState& state = pose.state;
    state.x = geometry.rows[seed.row].x;
    state.y = navigator.hits.y(first);
    state.z = geometry.z_of(seed.sector, first.time, pose.origin);
    const float dx = geometry.rows[seed.row + 2 * seeds.stride].x - state.x;
    const float dy = navigator.hits.y(third) - state.y;
    const float over_chord = 1 / math::sqrt(dx * dx + dy * dy);
    state.sin_phi = dy * over_chord;
    state.tan_lambda = (geometry.z_of(seed.sector, third.time, pose.origin) - state.z) * over_chord;
    state.cov.y_y = state.cov.z_z = state.cov.tan_tan = 1;
    state.cov.sin_sin = 0.05F * math::square(dx * over_chord);
    state.cov.q_q = navigator.medium.has_field()
                        ? math::min(math::square(settings.seed_curvature / navigator.medium.bend), 1e4F)
                        : 1;
    return pose;
  }

  /// Fits the chain up to its end, or to the first hit that does not belong. Returns the last row fitted.
  KOKKOS_FUNCTION int fit_chain(const Seed& seed, Pose& pose) const {
    int last_row = -1;
    int row = seed.row;
    for (HitIndex hit = seed.hit; hit != no_hit; hit = seeds.outward[hit], row += seeds.stride) {
      Pose moved = pose;
      if (!navigator.move_within(moved, navigator.medium.material(pose.state), row)) break;
      if (!(navigator.filter(moved.state, navigator.measure(moved, navigator.slopes(moved.state, row), hit)) <
            search_chi2))
        break;
      pose = moved;
      last_row = row;
    }
    return last_row;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Seed seed = seeds.seeds[i];
    const int n_rows = navigator.geometry.n_rows;
    const Path path{rows.part(i * n_rows, n_rows), 0};
    SectorTrack& result = tracklets[i];
    result.n_hits = 0;

    Pose pose = start(seed);
    int last_row = fit_chain(seed, pose);
    if (last_row < seed.row + 2 * seeds.stride) return;
    last_row = math::max(last_row, navigator.follow(pose, last_row + 1, 1, path).row);
    // The way back meets the same hits again, so what is known from them must count for less.
    scale_covariance(pose.state, 4.0F);
    const Reach inner = navigator.follow(pose, last_row, -1, path);
    if (inner.row < 0 || inner.score < settings.min_score || !is_sound(pose.state)) return;

    while (path[last_row] == no_hit) --last_row;
    int n_hits = 0;
    for (int row = inner.row; row <= last_row; ++row) n_hits += path[row] != no_hit ? 1 : 0;
    result = {path.rows(inner.row, last_row), pose, n_hits, inner.score};
  }
};

struct IsLongEnough {
  ConstSpan<SectorTrack> tracklets;
  int min_hits;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return tracklets[i].n_hits >= min_hits; }
};

struct CountRows {
  ConstSpan<SectorTrack> tracklets;
  ConstSpan<uint32_t> chosen;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracklets[chosen[i]].path.hits.size(); }
};

/// Moves the good tracklets out of the round's working space, and claims their hits.
struct KeepTracklets {
  ConstSpan<SectorTrack> tracklets;
  ConstSpan<uint32_t> chosen;
  ConstSpan<uint64_t> offsets;
  Span<HitIndex> storage;
  Span<SectorTrack> kept;
  Span<uint8_t> claimed;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    SectorTrack tracklet = tracklets[chosen[team.item()]];
    const Span<HitIndex> from = tracklet.path.hits;
    const Span<HitIndex> to = storage.part(static_cast<int64_t>(offsets[team.item()]), from.size());
    for (int k = team.rank(); k < from.size(); k += team.size()) {
      to[k] = from[k];
      if (from[k] != no_hit) claimed[from[k]] = 1;  // Whoever else writes here writes the same.
    }
    tracklet.path.hits = to;
    if (team.rank() == 0) kept[team.item()] = tracklet;
  }
};

}  // namespace

ConstSpan<SectorTrack> follow_seeds(const Context& context, const Hits& hits, const Seeds& seeds,
                                    Span<uint8_t> claimed, Arena& arena) {
  const Exec& exec = context.exec;
  const TrackerSettings& settings = context.settings.tracker;
  const int64_t n = seeds.seeds.size();
  if (n == 0) return {};
  Arena scratch(context.pool);
  const Span<SectorTrack> tracklets = scratch.take<SectorTrack>(n);
  launch<Kernel::follow_seeds>(
      exec, "tracker::follow_seeds", n,
      FollowSeeds{make_navigator(context, hits, settings.max_sin_phi), seeds, settings,
                  context.frame.continuous, scratch.take<HitIndex>(n * context.geometry.n_rows), tracklets});

  const ConstSpan<uint32_t> chosen =
      select(exec, "tracker::select_long", n, IsLongEnough{tracklets, settings.min_hits}, scratch);
  const Span<uint64_t> offsets = scratch.take<uint64_t>(chosen.size() + 1);
  launch(exec, "tracker::count_rows", chosen.size(), CountRows{tracklets, chosen, offsets});
  const Span<HitIndex> storage = arena.take<HitIndex>(count_total(exec, offsets));
  const Span<SectorTrack> kept = arena.take<SectorTrack>(chosen.size());
  launch_teams<Kernel::whole_path>(exec, "tracker::keep_tracklets", static_cast<int>(chosen.size()), 0,
                                   KeepTracklets{tracklets, chosen, offsets, storage, kept, claimed});
  return kept;
}

}  // namespace driftline::tracker
