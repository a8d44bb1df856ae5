// Selection by hit weight. Each hit goes to the tracklet of highest score that has it
// (core/track/ownership.hpp). A tracklet then counts 1 for a hit that it owns and -1 for one that it has
// lost, and keeps the run of rows with the greatest sum, which one scan finds (Kadane's algorithm). A copy of
// a better tracklet owns none of its hits, and is dropped.
#include "core/track/ownership.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {
namespace {

/// Finds the run of rows in which a tracklet's own hits most outnumber those it has lost.
struct CutToOwned {
  ConstSpan<Tracklet> tracklets;
  Ownership ownership;
  int min_hits;
  Span<Tracklet> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    auto track = load_as<Tracklet>(tracklets[i]);
    prefetch_at(track.path.hits, ownership.weights);
    struct Run {
      int first_row = 0, last_row = 0, owned = 0, lost = 0;
      KOKKOS_FUNCTION int merit() const { return owned - lost; }
    };
    Run run;
    Run best;
    for (int row = track.path.first_row; row <= track.path.last_row(); ++row) {
      if (track.path[row] == no_hit) continue;
      if (run.merit() <= 0) run = {row, row, 0, 0};
      run.last_row = row;
      ++(ownership.owner(track.path[row]) == i ? run.owned : run.lost);
      if (run.merit() > best.merit()) best = run;
    }
    track.n_hits = best.merit() >= min_hits ? best.owned + best.lost : 0;
    if (track.n_hits > 0) track.path = track.path.rows(best.first_row, best.last_row);
    store_as(tracks[i], track);
  }
};

}  // namespace

ConstSpan<Tracklet> select_tracklets(const Context& context, int64_t n_hits, ConstSpan<Tracklet> tracklets,
                                     Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const int64_t n = tracklets.size();
  const Ownership ownership = contest_hits<Tracklet>(exec, tracklets, n_hits, scratch);
  const Span<Tracklet> tracks = scratch.take<Tracklet>(n);
  launch<Kernel::walk_path>(exec, "tracker::cut_to_owned", n,
                            CutToOwned{tracklets, ownership, context.settings.tracker.min_hits, tracks});
  return survivors<Tracklet>(context, tracks, arena);
}

}  // namespace driftline::tracker
