// Finding a track's hit in a row, and following a track by the hits that it finds: a Kalman filter that takes
// one hit in each row and never branches. The predicted position and its errors give a window. Of the hits in
// it, the one of highest Gaussian likelihood wins. Its score is the logarithm of that likelihood over the
// local density of hits, so a hit counts for less in a crowd, and a row without one counts against the track.
#pragma once

#include "core/track/navigator.hpp"
#include "core/track/windows.hpp"

namespace driftline {

/// No window reaches further than this along the drift, in cm, which bounds the work on a track that is lost.
inline constexpr float longest_reach = 6;

/// `find_runs`, which also has the cache fetch what is needed next. The windows of the rows that follow in
/// the direction of `step` lie at nearly the same time. Each takes two loads, of which the second needs the
/// first.
KOKKOS_FORCEINLINE_FUNCTION HitRuns find_runs_and_look_ahead(const Hits& hits, Ints sector, int row, int step,
                                                             const RowWindows& windows, Mask wanted) {
  const bool looks_ahead = row + 2 * step >= 0 && row + 2 * step < hits.n_rows;
  const Apart<int32_t> cell(first_cells(hits, sector, row, windows));
  if constexpr (policies::device_is_host) {
    HitIndex next[lane_count]{};
    for (int l = 0; l < lane_count && looks_ahead; ++l) {
      prefetch(&hits.cells[cell[l] + 2 * step * hits.n_cells]);
      next[l] = hits.cells[cell[l] + step * hits.n_cells];
    }
    const HitRuns runs = find_runs(hits, sector, row, windows, wanted);
    for (int l = 0; l < lane_count && looks_ahead; ++l) hits.prefetch_from(next[l]);
    return runs;
  } else {
    // A GPU loses by fetching the next hits too.
    constexpr int to_middle = 2;  // Cells, in a usual window.
    const HitRuns runs = find_runs(hits, sector, row, windows, wanted);
    if (const Range run = runs[0]; run.begin < run.end) {
      prefetch_anywhere(hits.occupancy.data() + (run.begin + run.end) / 2);
      if (looks_ahead) prefetch_anywhere(hits.cells.data() + cell[0] + to_middle + step * hits.n_cells);
    }
    return runs;
  }
}

/// The likeliest hit near each expected position, if there is one within `max_chi2`. The rows follow one
/// another in the direction of `step`.
KOKKOS_FORCEINLINE_FUNCTION HitMatch best_hit_in_row(const Navigator& navigator, const LocalStates& locals,
                                                     int row, int step, const Points& expected,
                                                     float max_chi2, Mask wanted, const Crew& crew = {}) {
  // A window allows for a cluster with this error, in `Hits::cm_per_error`: 1.6 times the typical resolution.
  constexpr int poor_error = 64;
  constexpr float most_whole = 1e9F;  // Within the range of an int32_t.
  const Hits& hits = navigator.hits;
  const Navigator::HitToMeasurement conversion = navigator.conversion(locals, row);
  const float poor = math::square(poor_error * hits.cm_per_error);
  const Floats reach_y = math::sqrt(max_chi2 * (expected.var_y + conversion.slopes.var_y + poor));
  const Floats reach_z =
      math::min(math::sqrt(max_chi2 * (expected.var_z + conversion.slopes.var_z + poor)), longest_reach);
  const auto whole = [](Floats value) {
    return convert<int32_t>(math::clamp(value, -most_whole, most_whole));
  };
  const Ints from = whole((navigator.side(locals) * (conversion.z_at_origin - expected.z) - reach_z) *
                          navigator.geometry.ticks_per_cm);
  const RowWindows windows{locals.origin_bin, from + convert<int32_t>(locals.origin & (position_scale - 1U)),
                           whole(reach_z * (2 * navigator.geometry.ticks_per_cm)),
                           whole((expected.y - conversion.shift_y - reach_y) * (1 / hits.cm_per_y)),
                           math::max(whole(reach_y * (2 / hits.cm_per_y)), 0)};

  const HitRuns runs = find_runs_and_look_ahead(hits, locals.sector, row, step, windows, wanted);

  HitMatch match{false, no_hit, 0.0F, expected};
  Floats least = unbounded;  // Twice the negative log-likelihood, but for a constant.
  each_inside(hits, runs, windows, nullptr, crew, [&](Mask inside, Words index, const WordPairs& hit) {
    const Points point = navigator.measure(conversion, index, hit);
    const Floats var_y = point.var_y + expected.var_y;
    const Floats var_z = point.var_z + expected.var_z;
    const Floats chi2 =
        (math::square(point.y - expected.y) * var_z + math::square(point.z - expected.z) * var_y) /
        (var_y * var_z);
    const Floats cost = chi2 + math::rough_log(var_y * var_z);
    const Mask better = inside && chi2 < max_chi2 && cost < least;
    least = pick(better, cost, least);
    match.hit = pick(better, index, match.hit);
    if (lane_count == 1) return;
    match.point = {pick(better, point.y, match.point.y), pick(better, point.z, match.point.z),
                   pick(better, point.var_y, match.point.var_y),
                   pick(better, point.var_z, match.point.var_z)};
  });
  crew.agree(least, match.hit);
  match.found = match.hit != no_hit;
  // A GPU measures the winner again, since another member may have found it.
  if (lane_count == 1 && any_lane(match.found)) match.point = navigator.measure(conversion, match.hit);
  match.score = navigator.log_found - 0.5F * least - log_two_pi - hits.log_densities(match.hit);
  return match;
}

/// The gas's effect is worked out anew at every eighth row.
inline constexpr int material_rows = 8;

/// Tracks on their way through the rows. Each takes the likeliest hit of a row until its score has fallen too
/// far. It ends where the score was highest, which cuts off what it picked up by chance past its true end.
struct Candidates {
  LocalStates locals, best;
  Material<Floats> material;
  Floats score, best_score;
  Ints row;       ///< The next to be searched; -1 once it has given up.
  Ints best_row;  ///< -1 if the score never rose.
};

KOKKOS_FORCEINLINE_FUNCTION Candidates start_following(const Navigator& navigator, const LocalStates& locals,
                                                       Ints row) {
  return {locals, locals, navigator.medium.material(locals.state), 0.0F, 0.0F, row, -1};
}

/// Runs outwards (step 1) or inwards (step -1) up to the row `end`, which is left out. `found(mask, row,
/// hits)` is told of every row that is searched.
template <class Found>
KOKKOS_FORCEINLINE_FUNCTION void follow_rows(const Navigator& navigator, Candidates& candidates, int step,
                                             int end, float give_up, const Crew& crew, const Found& found) {
  LocalStates& locals = candidates.locals;
  const auto next_row = [&] {
    return step * least_lane(pick(candidates.row >= 0, candidates.row * step, INT16_MAX));
  };
  for (int row = next_row(); row * step < end * step; row = next_row()) {
    const Mask running = candidates.row == row;
    if (row % material_rows == 0) {
      const Material<Floats> now = navigator.medium.material(locals.state);
      candidates.material = {pick(running, now.scattering, candidates.material.scattering),
                             pick(running, now.slowing, candidates.material.slowing)};
    }
    const Mask moved = navigator.move(locals, candidates.material, row, running, true);
    const Points expected = position(locals.state);
    const HitMatch match = best_hit_in_row(navigator, locals, row, step, expected, search_chi2, moved, crew);
    const Floats miss = navigator.miss_score(locals, expected, row);
    const Mask taken = match.found && match.score > miss;
    navigator.filter(locals.state, match.point, taken);
    found(moved, row, pick(taken, match.hit, no_hit));

    candidates.score += pick(taken, match.score, pick(moved, miss, 0.0F));
    const Mask improved = taken && candidates.score > candidates.best_score;
    assign_where(improved, candidates.best, locals);
    candidates.best_score = pick(improved, candidates.score, candidates.best_score);
    candidates.best_row = pick(improved, Ints(row), candidates.best_row);
    const Mask goes_on = moved && candidates.score > candidates.best_score - give_up;
    candidates.row = pick(running, pick(goes_on, Ints(row + step), -1), candidates.row);
  }
}

}  // namespace driftline
