// Selection by hit weight. A copy of a better tracklet owns none of its hits, and goes.
#include "core/track/ownership.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {
namespace {

/// Finds the run of rows in which a tracklet's own hits most outnumber those it has lost.
struct CutToOwned {
  ConstSpan<SectorTrack> tracklets;
  Ownership ownership;
  int min_hits;
  Span<SectorTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    SectorTrack track = tracklets[i];
    expect(track.path.hits, ownership.weights);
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
    tracks[i] = track;
  }
};

}  // namespace

ConstSpan<SectorTrack> select_tracklets(const Context& context, int64_t n_hits,
                                        ConstSpan<SectorTrack> tracklets, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const int64_t n = tracklets.size();
  const Ownership ownership = contest_hits<SectorTrack>(exec, tracklets, n_hits, scratch);
  const Span<SectorTrack> tracks = scratch.take<SectorTrack>(n);
  launch<Kernel::walk_path>(exec, "tracker::cut_to_owned", n,
                            CutToOwned{tracklets, ownership, context.settings.tracker.min_hits, tracks});
  return survivors<SectorTrack>(context, tracks, arena);
}

}  // namespace driftline::tracker
