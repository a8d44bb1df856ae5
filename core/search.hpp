// Finding a track's hit in a row, and following a track by the hits that it finds.
#pragma once

#include "core/navigator.hpp"

namespace driftline {

namespace detail {

/// Twice the negative log-likelihood of a hit, but for a constant. `chi2` is set too.
KOKKOS_FORCEINLINE_FUNCTION Floats cost_of(const Points& hit, const Points& expected, Floats& chi2) {
  const Floats var_y = hit.var_y + expected.var_y;
  const Floats var_z = hit.var_z + expected.var_z;
  chi2 = (math::square(hit.y - expected.y) * var_z + math::square(hit.z - expected.z) * var_y) / (var_y * var_z);
  return chi2 + math::rough_log(var_y * var_z);
}

struct Window {
  Points centre;
  Floats reach_y, reach_z;
};

/// The cheapest hit of a range, for the track in lane `l`. Here the lanes hold successive hits.
KOKKOS_FORCEINLINE_FUNCTION HitIndex cheapest(const Navigator& navigator, const Navigator::Lens& lenses,
                                              const Window& windows, int l, Range range, float max_chi2) {
  const Slopes& slopes = lenses.slopes;
  const Navigator::Lens lens{lane(lenses.origin, l), lane(lenses.shift_y, l), lane(lenses.z_at_origin, l),
                             lane(lenses.z_per_tick, l),
                             {lane(slopes.y, l), lane(slopes.z, l), lane(slopes.var_y, l), lane(slopes.var_z, l)}};
  const Points expected{lane(windows.centre.y, l), lane(windows.centre.z, l), lane(windows.centre.var_y, l),
                        lane(windows.centre.var_z, l)};
  constexpr float none = 1e30F;
  Floats least = none;
  Ints best = INT32_MAX;
  for (int64_t first = range.begin; first < range.end; first += lane_count) {
    const Points point = navigator.look(lens, unpack_hits(load_pairs(navigator.hits.hit.data() + first)), [&](int k) { return first + k; });
    const Ints index = counting_from(static_cast<int32_t>(first));
    const Mask near = index < static_cast<int32_t>(range.end) &&
                      math::fabs(point.y - expected.y) <= lane(windows.reach_y, l) &&
                      math::fabs(point.z - expected.z) <= lane(windows.reach_z, l);
    if (lane_count == 1 && !any(near)) continue;
    Floats chi2;
    const Floats cost = cost_of(point, expected, chi2);
    const Mask better = near && chi2 < max_chi2 && cost < least;
    least = pick(better, cost, least);
    best = pick(better, index, best);
  }
  const int32_t index = least_lane(pick(least == least_lane(least), best, INT32_MAX));
  return index == INT32_MAX ? no_hit : index;
}

}  // namespace detail

/// The likeliest hit near each expected position, if there is one within `max_chi2`. The rows that follow in
/// the direction of `step` are made ready.
KOKKOS_FORCEINLINE_FUNCTION Matches search(const Navigator& navigator, const Poses& poses, int row, int step,
 const Points& expected, float max_chi2, Mask wanted) {
  const Hits& hits = navigator.hits;
  const Navigator::Lens lens = navigator.lens(poses, row);
  const float poor = math::square(64 * hits.cm_per_error);  // The variance of a poor cluster.
  const detail::Window window{expected, math::sqrt(max_chi2 * (expected.var_y + lens.slopes.var_y + poor)),
                              math::sqrt(max_chi2 * (expected.var_z + lens.slopes.var_z + poor))};

  const Floats drift = navigator.side(poses) * (lens.z_at_origin - expected.z);
  const auto bin_at = [&](Floats cm) {
    const Ints ticks = convert<int32_t>(math::clamp(cm * navigator.geometry.ticks_per_cm, -1e9F, 1e9F));
    return poses.origin_bin + ((ticks + convert<int32_t>(poses.origin & (position_scale - 1U))) >> tick_bits);
  };
  const Ints from = bin_at(drift - window.reach_z);
  const Ints to = bin_at(drift + window.reach_z);
  const Ints first_cell = hits.cell_of_bin(poses.sector, row, from);
  const Ints last_cell = hits.cell_of_bin(poses.sector, row, math::max(from, to));
  if (lane_count > 1 && row + 2 * step >= 0 && row + 2 * step < hits.n_rows) {
    // The next windows lie at nearly the same time. Each takes two loads, of which the second needs the first.
    for (int l = 0; l < lane_count; ++l) {
      prefetch(&hits.cells[lane(first_cell, l) + 2 * step * hits.n_cells]);
      const HitIndex next = hits.cells[lane(first_cell, l) + step * hits.n_cells];
      prefetch(hits.hit.data() + next);
      prefetch(hits.hit.data() + next + lane_count);
      prefetch(hits.occupancy.data() + next);
    }
  }

  Matches match{false, no_hit, 0.0F, {}};
  each_lane(wanted, [&](int l) {
    const Range range = hits.narrowed({hits.cells[lane(first_cell, l)], hits.cells[lane(last_cell, l) + 1]}, Ticks{lane(from, l)} * position_scale,
                                      (Ticks{lane(to, l)} + 1) * position_scale);
    set_lane(match.hit, l, detail::cheapest(navigator, lens, window, l, range, max_chi2));
  });
  match.found = match.hit != no_hit;
  match.point = navigator.measure(lens, match.hit);
  Floats chi2;
  match.score = navigator.log_found - 0.5F * detail::cost_of(match.point, expected, chi2) - log_two_pi -
                hits.log_densities(match.hit);
  return match;
}

/// The gas's effect is worked out anew at every eighth row.
inline constexpr int material_rows = 8;

/// Tracks on their way through the rows. Each takes the likeliest hit of a row until its score has fallen too
/// far. It ends where the score was highest, which cuts off what it picked up by chance past its true end.
struct Runners {
  Poses poses, best;
  Material<Floats> material;
  Floats score, best_score;
  Ints row;       ///< The next to be searched; -1 once it has given up.
  Ints best_row;  ///< -1 if the score never rose.
};

KOKKOS_FORCEINLINE_FUNCTION Runners start_running(const Navigator& navigator, const Poses& poses, Ints row) {
  return {poses, poses, navigator.medium.material(poses.state), 0.0F, 0.0F, row, -1};
}

/// Runs outwards (step 1) or inwards (step -1) up to the row `end`, which is left out. `found(mask, row, hits)`
/// is told of every row that is searched.
template <class Found>
KOKKOS_FORCEINLINE_FUNCTION void run(const Navigator& navigator, Runners& runners, int step, int end, float give_up,
                                     const Found& found) {
  Poses& poses = runners.poses;
  const auto next_row = [&] { return step * least_lane(pick(runners.row >= 0, runners.row * step, INT16_MAX)); };
  for (int row = next_row(); row * step < end * step; row = next_row()) {
    const Mask running = runners.row == row;
    if (row % material_rows == 0) {
      const Material<Floats> now = navigator.medium.material(poses.state);
      runners.material = {pick(running, now.scattering, runners.material.scattering),
                          pick(running, now.slowing, runners.material.slowing)};
    }
    const Mask moved = navigator.move(poses, runners.material, row, running, true);
    const Points expected = position(poses.state);
    const Matches match = search(navigator, poses, row, step, expected, search_chi2, moved);
    const Floats miss = navigator.miss_score(poses, expected, row);
    const Mask taken = match.found && match.score > miss;
    navigator.filter(poses.state, match.point, taken);
    found(moved, row, pick(taken, match.hit, no_hit));

    runners.score += pick(taken, match.score, pick(moved, miss, 0.0F));
    const Mask improved = taken && runners.score > runners.best_score;
    assign_where(improved, runners.best, poses);
    runners.best_score = pick(improved, runners.score, runners.best_score);
    runners.best_row = pick(improved, Ints(row), runners.best_row);
    const Mask goes_on = moved && runners.score > runners.best_score - give_up;
    runners.row = pick(running, pick(goes_on, Ints(row + step), -1), runners.row);
  }
}

}  // namespace driftline
