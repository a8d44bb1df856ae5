// The walk along a track: the one loop of every Kalman fit.
//
// A pack of tracks goes through its rows, inwards or outwards. In each row it takes three steps:
//
//   1. approach: the states are propagated to the row, which gives the expected position;
//   2. measure: a hit becomes a measurement, and is taken or left;
//   3. filter: the measurement is weighed into the state.
//
// The fits differ only in how they do the first two, and in what they note after the third. Those are the
// three functions that `walk` is given. This is the shape of Fruehwirth's fit (Nucl. Instrum. Meth. A 262
// (1987) 444), in which a second walk the other way smooths the first.
#pragma once

#include "core/track/navigator.hpp"

namespace driftline {

/// The value is the step from row to row.
enum class Direction { inwards = -1, outwards = 1 };

struct WalkPlan {
  Direction direction;
  /// The lanes whose errors are reset where they reach their first hit, so that an earlier fit has no weight.
  Mask restart = false;
  /// Whether the hits are known, and worth fetching from memory a few rows ahead.
  bool prefetch = true;
};

/// What a walk has found in one row. The residual is `measured` less `expected`, in the lanes that are
/// `taken`, and its variance is the sum of theirs. So the last function of a walk is the place to record
/// residuals.
struct Visit {
  int row;
  Words hit;        ///< That of the path, or `no_hit`.
  Points expected;  ///< From the rows before this one. A smoother adds those after it, in step 2.
  Mask reached;     ///< Step 1 sets it.
  Points measured;  ///< Step 2 sets it.
  Mask taken;       ///< As `reached`, unless step 2 says otherwise.
};

/// Over the rows so far.
struct WalkTotals {
  Ints n_hits;
  Floats chi2;
  Ints end_row;  ///< Of the last hit that was taken or, without one, the path's first row.
};

/// `approach(visit)` moves the states and returns the lanes that have reached the row. `measure(visit)`
/// returns the measurement. `note(visit, totals)` is called once that has been filtered.
template <class Approach, class Measure, class Note>
KOKKOS_FORCEINLINE_FUNCTION WalkTotals walk(const Navigator& navigator, const Paths& paths,
                                            const WalkPlan& plan, LocalStates& locals,
                                            const Approach& approach, const Measure& measure,
                                            const Note& note) {
  const int step = static_cast<int>(plan.direction);
  const int end = (step > 0 ? paths.highest : paths.lowest) + step;
  WalkTotals totals{0, 0.0F, paths.first};
  for (int row = step > 0 ? paths.lowest : paths.highest; step * row < step * end; row += step) {
    if (plan.prefetch) navigator.prefetch_hits(paths, row + step * rows_ahead);
    Visit visit{row, paths[row], {}, false, {}, false};
    visit.taken = visit.reached = approach(visit);
    reset_covariance(locals.state, plan.restart && visit.reached && totals.n_hits == 0);
    visit.expected = position(locals.state);
    visit.measured = measure(visit);
    totals.chi2 += navigator.filter(locals.state, visit.measured, visit.taken);
    totals.n_hits += one_if(visit.taken);
    totals.end_row = pick(visit.taken, Ints(row), totals.end_row);
    note(visit, totals);
  }
  return totals;
}

/// For a walk that notes nothing.
struct NoNotes {
  KOKKOS_FUNCTION void operator()(const Visit& /*visit*/, const WalkTotals& /*totals*/) const {}
};

/// The plainest walk: from hit to hit, taking each one that the track can reach.
template <class Note = NoNotes>
KOKKOS_FORCEINLINE_FUNCTION WalkTotals walk_hits(const Navigator& navigator, const Paths& paths,
                                                 const WalkPlan& plan, const Material<Floats>& material,
                                                 LocalStates& locals, const Note& note = {}) {
  // Left to itself, GCC makes the approach a call, which costs a sixth more instructions.
  return walk(
      navigator, paths, plan, locals,
      [&](const Visit& visit) __attribute__((always_inline)) {
        return navigator.move_to_hit(locals, material, visit.row, visit.hit);
      },
      [&](const Visit& visit) { return navigator.measure(locals, visit.row, visit.hit); }, note);
}

}  // namespace driftline
