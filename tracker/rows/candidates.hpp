// Tracklets between the kernels that follow them.
#pragma once

#include "core/track/search.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {

/// A candidate's covariance is scaled by this where it turns back. The way back meets the same hits again, so
/// what is known from them must count for less. Chosen on simulated frames.
inline constexpr int turn_back_inflation = 4;

/// One lane of `Candidates`.
struct Candidate {
  LocalState local, best;
  Material<float> material;
  float score, best_score;
  int row, best_row;

  LocalState outer;  ///< Where it turned back.
  int last_row;      ///< The row of that, or before then the last that is fitted; -1 if it has failed.
};

/// Sets a candidate off from a local state. Row -1 leaves it standing.
KOKKOS_INLINE_FUNCTION void set_off(Candidate& candidate, const Medium& medium, const LocalState& local,
                                    int row) {
  candidate.local = candidate.best = local;
  candidate.material = medium.material(local.state);
  candidate.score = candidate.best_score = 0;
  candidate.row = row;
  candidate.best_row = -1;
}

/// Runs each to the last row.
void run_outwards(const Context& context, const Navigator& navigator, Span<Candidate> candidates);

/// Runs each from its `best` local state back to the first row. Returns the tracklets that are good enough,
/// in the candidates' order, and marks their hits as claimed. Waits for the device, to count them.
ConstSpan<Tracklet> run_inwards(const Context& context, const Navigator& navigator,
                                Span<Candidate> candidates, Span<uint8_t> claimed, Arena& arena);

}  // namespace driftline::tracker
