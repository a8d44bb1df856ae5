// Tracklets between the kernels that follow them.
#pragma once

#include "core/track/search.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {

/// One lane of `Runners`.
struct Runner {
  Pose pose, best;
  Material<float> material;
  float score, best_score;
  int row, best_row;

  Pose outer;    ///< Where it turned back.
  int last_row;  ///< The row of that, or before then the last that is fitted; -1 if it has failed.
};

/// Sets a runner off from a pose. Row -1 leaves it standing.
KOKKOS_INLINE_FUNCTION void set_off(Runner& runner, const Medium& medium, const Pose& pose, int row) {
  runner.pose = runner.best = pose;
  runner.material = medium.material(pose.state);
  runner.score = runner.best_score = 0;
  runner.row = row;
  runner.best_row = -1;
}

/// Runs each to the last row.
void run_outwards(const Context& context, const Navigator& navigator, Span<Runner> runners);

/// Runs each from its `best` pose back to the first row. Returns the tracklets that are good enough, in the
/// runners' order, and marks their hits as claimed. Waits.
ConstSpan<SectorTrack> run_inwards(const Context& context, const Navigator& navigator, Span<Runner> runners,
                                   Span<uint8_t> claimed, Arena& arena);

}  // namespace driftline::tracker
