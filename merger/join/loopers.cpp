// Looper legs. A soft particle turns back before it leaves the gas, and each half turn is found as a track of
// its own. Successive legs lie on one circle, seem to have opposite charge and slope, and meet in z where the
// circle turns. So each end of a tightly bent track is described by its circle, and compared with the like
// ends that lie nearer the central electrode. A track that finds such a leg before it is marked as a later
// one.
#include "merger/join/end_grid.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// Legs further apart in z than this, in cm, are not compared.
constexpr float max_reach = 100;

// The cuts in this file were chosen on simulated frames. `merger.looper_tolerance` scales the windows.

/// One end of a leg, as a point on a circle in the frame of the first sector.
struct Turn {
  float centre_x, centre_y, radius;
  float to_x, to_y;  ///< From the centre to the end.
  float sense;       ///< 1 if the track runs on anticlockwise past the end, otherwise -1.
  float slope;       ///< The change in drift length per cm run on.
  float radius_error, slope_error;
  Ticks time;
};

KOKKOS_FUNCTION Turn turn_at(const Geometry& geometry, float bend, const LocalState& local, float outwards) {
  const TrackState& state = local.state;
  const float radius = 1 / (bend * state.q_over_pt);
  const auto [cos, sin] = geometry.rotations[geometry.turn(local.sector) + geometry.sectors_per_side];
  const float to_x = radius * state.sin_phi;
  const float to_y = -radius * state.cos_phi();
  return {(state.x - to_x) * cos - (state.y - to_y) * sin,
          (state.x - to_x) * sin + (state.y - to_y) * cos,
          math::fabs(radius),
          to_x * cos - to_y * sin,
          to_x * sin + to_y * cos,
          radius > 0 ? outwards : -outwards,
          -outwards * geometry.side(local.sector) * state.tan_lambda,
          math::fabs(radius * radius * bend) * math::sqrt(state.cov.q_q),
          math::sqrt(state.cov.tan_tan),
          time_at(geometry, local)};
}

struct DescribeTurns {
  Geometry geometry;
  float bend;
  ConstSpan<WorkingTrack> tracks;
  bool outer;
  Span<Turn> turns;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const LocalState& local = outer ? tracks[i].outer : tracks[i].inner;
    // A circle that is wider than the detector cannot come back. This is the last row's x over the circle's
    // radius: 2 for one from the beam line that just touches that row, less a tenth for the fit's error.
    constexpr float least_tightness = 1.8F;
    const bool loops =
        math::fabs(bend * local.state.q_over_pt) * geometry.rows[geometry.n_rows - 1].x > least_tightness;
    turns[i] = loops ? turn_at(geometry, bend, local, outer ? 1.0F : -1.0F) : Turn{};
  }
};

/// Particles fly away from the central electrode, so the leg before is the one with the longer drift.
struct FindLegsBefore {
  Geometry geometry;
  Span<WorkingTrack> tracks;
  ConstSpan<Turn> turns;
  EndGrid ends;
  bool outer;
  float tolerance;

  KOKKOS_FUNCTION bool meet(const Turn& a, const Turn& b) const {
    // Each window is a floor, plus a share of the value, plus so many of the fitted errors.
    constexpr float radius_floor = 0.5F;  // cm
    constexpr float radius_share = 0.06F;
    constexpr int radius_sigmas = 3;
    constexpr float most_error_share = 0.1F;  // Of the radius, so that a poor fit does not match everything.
    constexpr float slope_floor = 0.03F;
    constexpr float slope_share = 0.06F;
    constexpr int slope_sigmas = 2;
    constexpr int most_misses = 2;        // The sum of the squares of the differences, each over its window.
    constexpr float most_overlap = 0.5F;  // In radians. Ends further past each other are a turn apart.
    constexpr float mean_slope_share = 0.5F;  // Of the slope's window, for the mean slope that leads to z.
    if (a.sense * b.sense >= 0) return false;
    const float radius = (a.radius + b.radius) / 2;
    const float radius_window =
        tolerance * (radius_floor + radius_share * radius +
                     radius_sigmas * math::min(a.radius_error + b.radius_error, most_error_share * radius));
    const float slope_window =
        tolerance * (slope_floor + slope_share * a.slope + slope_sigmas * (a.slope_error + b.slope_error));
    const float misses = (math::square(a.radius - b.radius) + math::square(a.centre_x - b.centre_x) +
                          math::square(a.centre_y - b.centre_y)) /
                             math::square(radius_window) +
                         math::square((a.slope + b.slope) / slope_window);
    if (!(misses < most_misses)) return false;
    float angle = a.sense * math::atan2(a.to_x * b.to_y - a.to_y * b.to_x, a.to_x * b.to_x + a.to_y * b.to_y);
    if (angle < -most_overlap) angle += 2 * math::pi;
    const float arc = angle * radius;
    const float miss =
        static_cast<float>(b.time - a.time) * geometry.cm_per_tick - arc * (a.slope - b.slope) / 2;
    return misses + math::square(miss / (tolerance + mean_slope_share * slope_window * math::fabs(arc))) <
           most_misses;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    // Loose cuts, which spare `meet` most pairs.
    constexpr int z_margin = 2;          // cm
    constexpr float longest_gap = 1.5F;  // Between two legs, in half turns.
    // Factors on the first row's x, and on the radius.
    constexpr float inner_margin = 0.9F;
    constexpr float edge_margin = 1.2F;
    constexpr float dip_floor = 0.3F;
    constexpr float dip_share = 0.1F;  // The window in tan(lambda).
    const int i = team.item();
    const Turn turn = turns[i];
    if (!(turn.radius > 0 && turn.slope > 0)) return;
    const Ticks from = turn.time - geometry.ticks(z_margin);
    const Ticks to =
        turn.time +
        geometry.ticks(math::min(z_margin + longest_gap * math::pi * turn.radius * turn.slope, max_reach));
    const int first_sector = (outer ? tracks[i].outer : tracks[i].inner).sector < geometry.sectors_per_side
                                 ? 0
                                 : geometry.sectors_per_side;
    const float tan_lambda = (outer ? tracks[i].outer : tracks[i].inner).state.tan_lambda;
    bool found = false;
    for (int sector = first_sector; sector < first_sector + geometry.sectors_per_side && !found; ++sector) {
      // The circle must reach the sector.
      const Rotation by = geometry.rotations[geometry.turn(sector) + geometry.sectors_per_side];
      const float x = turn.centre_x * by.cos + turn.centre_y * by.sin;
      const float y = turn.centre_y * by.cos - turn.centre_x * by.sin;
      if (x + turn.radius < inner_margin * geometry.rows[0].x ||
          math::fabs(y) - x * geometry.tan_half_sector > edge_margin * turn.radius)
        continue;
      ends.each(team, sector, from, to, [&](const End& other) {
        if (found ||
            math::fabs(other.tan_lambda + tan_lambda) > tolerance * (dip_floor + dip_share * turn.slope))
          return;
        // A stub must not stand in for a long leg.
        found = meet(turn, turns[other.track]) && 2 * tracks[other.track].n_hits >= tracks[i].n_hits &&
                comes_first(other.track, i);
      });
    }
    if (found) tracks[i].later_leg = true;  // Whoever else writes here writes the same.
  }

  /// A strict order, so that two flat legs cannot each be the later one.
  KOKKOS_FUNCTION bool comes_first(int64_t a, int64_t b) const {
    return time_at(geometry, tracks[a].inner) + time_at(geometry, tracks[a].outer) >
           time_at(geometry, tracks[b].inner) + time_at(geometry, tracks[b].outer);
  }
};

}  // namespace

void mark_later_legs(const Context& context, const Hits& hits, Span<WorkingTrack> tracks) {
  const Exec& exec = context.exec;
  const float tolerance = context.settings.merger.looper_tolerance;
  if (tolerance == 0) return;
  for (const bool outer : {true, false}) {
    Arena scratch(context.pool);
    const Span<Turn> turns = scratch.take<Turn>(tracks.size());
    launch(exec, "merger::describe_turns", tracks.size(),
           DescribeTurns{context.geometry, make_medium(context).bend, tracks, outer, turns});
    const EndGrid ends = make_end_grid(context, hits, tracks, outer, scratch);
    launch_teams<Kernel::match_tracks>(
        exec, "merger::find_legs_before", static_cast<int>(tracks.size()), 0,
        FindLegsBefore{context.geometry, tracks, turns, ends, outer, tolerance});
  }
}

}  // namespace driftline::merger
