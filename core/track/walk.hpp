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

/// What a walk along given paths will need of their hits. Each row takes two loads, of which the second needs
/// the first, and a fit has too few threads to hide them. So a GPU's thread loads them while it is still in
/// the rows before. A host instead has its cache fetch them, and loads them when they are wanted.
/// `load(hits)` gives a `Value` for a hit in each lane.
template <class Value>
class RowsAhead {
 public:
  static constexpr bool is_used = !policies::device_is_host;

  /// The walk will start at `row`.
  template <class Load>
  KOKKOS_FORCEINLINE_FUNCTION void start(const Paths& paths, int row, int step, const Load& load) {
    if constexpr (is_used) {
      next_hit_ = paths[row];
      hit_after_ = paths[row + step];
      next_ = load(or_any(next_hit_));
    }
  }

  /// Goes on to the next row, and returns its hit.
  template <class Load>
  KOKKOS_FORCEINLINE_FUNCTION Words enter(const Paths& paths, int row, int step, const Load& load) {
    if constexpr (!is_used) return paths[row];
    const Words hit = next_hit_;
    now_ = next_;
    next_hit_ = hit_after_;
    next_ = load(or_any(next_hit_));
    hit_after_ = paths[row + 2 * step];
    return hit;
  }

  /// For the present row, if it `is_used`.
  KOKKOS_FORCEINLINE_FUNCTION const Value& now() const { return now_; }

 private:
  KOKKOS_FORCEINLINE_FUNCTION static Words or_any(Words hit) { return pick(hit != no_hit, hit, 0U); }

  Words next_hit_ = no_hit, hit_after_ = no_hit;
  Value now_{}, next_{};
};

/// The value is the step from row to row.
enum class Direction { inwards = -1, outwards = 1 };

/// Where a walk's hits are.
enum class HitSource {
  memory,  ///< On its paths, and worth fetching a few rows ahead.
  cache,   ///< The same, but it has just been through them.
  search,  ///< It finds them itself, and does not read its paths.
};

struct WalkPlan {
  Direction direction;
  /// The lanes whose errors are reset where they reach their first hit, so that an earlier fit has no weight.
  Mask restart = false;
  HitSource source = HitSource::memory;
};

/// What a GPU has loaded of a hit before it comes to its row.
struct HeldHit {
  WordPairs record;
  Ints occupancy;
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
  HeldHit held;

  /// The path's hit as a measurement. It means nothing for `no_hit`.
  KOKKOS_FORCEINLINE_FUNCTION Points measure_hit(const Navigator& navigator,
                                                 const LocalStates& locals) const {
    const Navigator::HitToMeasurement conversion = navigator.conversion(locals, row);
    if constexpr (!RowsAhead<HeldHit>::is_used) return navigator.measure(conversion, hit);
    return navigator.measure(conversion, pick(hit != no_hit, hit, 0U), held.record);
  }

  /// Likewise that of the hits round it.
  KOKKOS_FORCEINLINE_FUNCTION Floats log_density(const Hits& hits) const {
    return RowsAhead<HeldHit>::is_used ? Hits::log_density_of(held.occupancy) : hits.log_densities(hit);
  }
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
  const int start = step > 0 ? paths.lowest : paths.highest;
  const auto load = [&](Words hit) {
    return HeldHit{look_up_pairs(navigator.hits.hit, hit), look_up<int32_t>(navigator.hits.occupancy, hit)};
  };
  RowsAhead<HeldHit> ahead;
  if (plan.source != HitSource::search) ahead.start(paths, start, step, load);
  for (int row = start; step * row < step * end; row += step) {
    if (plan.source == HitSource::memory) navigator.prefetch_hits(paths, row + step * rows_ahead);
    const Words hit = plan.source == HitSource::search ? Words(no_hit) : ahead.enter(paths, row, step, load);
    Visit visit{row, hit, {}, false, {}, false, ahead.now()};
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
      [&](const Visit& visit) { return visit.measure_hit(navigator, locals); }, note);
}

}  // namespace driftline
