// Looper legs. A soft particle turns back before it leaves the gas, and each half turn is found as a track of
// its own. Successive legs lie on one circle, seem to have opposite charge and slope, and meet in z where the
// circle turns. So each end of a tightly bent track is described by its circle, and compared with the like
// ends that lie nearer the central electrode. That links a looper's legs into a chain. Only one end
// of the chain is kept as its first leg: that at which the particle seems to have started.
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

constexpr uint32_t no_leg = UINT32_MAX;

/// Most particles fly away from the central electrode, so the leg "before" is the one with the longer drift.
struct FindLegsBefore {
  Geometry geometry;
  ConstSpan<WorkingTrack> tracks;
  ConstSpan<Turn> turns;
  EndGrid ends;
  bool outer;
  float tolerance;
  Span<uint32_t> before;  ///< For each track, the lowest that may be the leg before it.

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
    for (int sector = first_sector; sector < first_sector + geometry.sectors_per_side; ++sector) {
      // The circle must reach the sector.
      const Rotation by = geometry.rotations[geometry.turn(sector) + geometry.sectors_per_side];
      const float x = turn.centre_x * by.cos + turn.centre_y * by.sin;
      const float y = turn.centre_y * by.cos - turn.centre_x * by.sin;
      if (x + turn.radius < inner_margin * geometry.rows[0].x ||
          math::fabs(y) - x * geometry.tan_half_sector > edge_margin * turn.radius)
        continue;
      ends.each(team, sector, from, to, [&](const End& other) {
        if (math::fabs(other.tan_lambda + tan_lambda) > tolerance * (dip_floor + dip_share * turn.slope))
          return;
        // A stub must not stand in for a long leg.
        if (meet(turn, turns[other.track]) && 2 * tracks[other.track].n_hits >= tracks[i].n_hits &&
            comes_first(other.track, i))
          atomic::lower(before[i], other.track);
      });
    }
  }

  /// A strict order, so that two flat legs cannot each be the later one.
  KOKKOS_FUNCTION bool comes_first(int64_t a, int64_t b) const {
    return time_at(geometry, tracks[a].inner) + time_at(geometry, tracks[a].outer) >
           time_at(geometry, tracks[b].inner) + time_at(geometry, tracks[b].outer);
  }
};

/// Each later leg goes back along its chain, and offers itself to the nearest leg as the farthest on its
/// side.
struct FindFarthestLegs {
  Geometry geometry;
  ConstSpan<uint32_t> before;
  Span<WorkingTrack> tracks;
  Span<atomic::Wide> farthest;  ///< For each track and side: the legs between, above the far one's number.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int most_legs = 32;  // It bounds the work.
    tracks[i].later_leg = before[i] != no_leg;
    auto nearest = static_cast<uint32_t>(i);
    int n_legs = 0;
    for (; before[nearest] != no_leg && n_legs < most_legs; ++n_legs) nearest = before[nearest];
    if (n_legs == 0 || before[nearest] != no_leg) return;
    atomic::raise(farthest[2 * int64_t{nearest} + (geometry.side(tracks[i].inner.sector) > 0 ? 0 : 1)],
                  static_cast<atomic::Wide>(n_legs) << 32 | static_cast<uint32_t>(i));
  }
};

/// A particle slows down, so its first leg is its widest. But it loses only about as much in a leg as the fit
/// is unsure of, so where a leg seems to come from counts too. Every merit is in sigmas of the curvature.
struct ChooseFirstLegs {
  Geometry geometry;
  float bend, beam_distance, vertex_reach;
  ConstSpan<atomic::Wide> farthest;
  Span<WorkingTrack> tracks;

  static constexpr float of_beam_line = 2;
  /// If both ends seem to leave the beam line, and neither leads by this, both are kept.
  static constexpr float clear_lead = 1.5F;

  /// `way` is 1 if the rest of the chain lies towards the pads, and -1 if it lies towards the electrode.
  KOKKOS_FUNCTION float merit(const WorkingTrack& leg, float way) const {
    constexpr float of_collision = 4;
    const TrackState& state = leg.inner.state;
    const bool leaves_beam = way * geometry.side(leg.inner.sector) * state.tan_lambda > 0 &&
                             math::fabs(distance_to_beam(state, bend)) < beam_distance;
    const bool leaves_collision =
        leaves_beam && way > 0 && math::fabs(shift_to_beam(geometry, bend, leg.inner)) < vertex_reach;
    return (leaves_beam ? of_beam_line : 0) + (leaves_collision ? of_collision : 0);
  }

  KOKKOS_FUNCTION void operator()(int64_t nearest) const {
    int64_t first = nearest;
    float best = merit(tracks[nearest], 1);
    // A leg with chains on both sides crosses the electrode, and is no end.
    if (farthest[2 * nearest] != 0 && farthest[2 * nearest + 1] != 0) best = -unbounded;
    for (int side = 0; side < 2; ++side) {
      if (farthest[2 * nearest + side] == 0) continue;
      const auto far = static_cast<uint32_t>(farthest[2 * nearest + side]);
      const TrackState& own = tracks[far].inner.state;
      const TrackState& rival = tracks[first].inner.state;
      const float wider =
          (math::fabs(rival.q_over_pt) - math::fabs(own.q_over_pt)) / math::sqrt(rival.cov.q_q + own.cov.q_q);
      const float own_merit = merit(tracks[far], -1);
      const float lead = wider + own_merit - best;
      const bool in_doubt =
          own_merit == of_beam_line && best == of_beam_line && math::fabs(lead) < clear_lead;
      if (!(lead > 0 || in_doubt) || 2 * tracks[far].n_hits < tracks[first].n_hits) continue;
      tracks[first].later_leg = !in_doubt;
      tracks[first = far].later_leg = false;
      best = own_merit;
    }
  }
};

}  // namespace

void mark_later_legs(const Context& context, const Hits& hits, Span<WorkingTrack> tracks) {
  const Exec& exec = context.exec;
  const float tolerance = context.settings.merger.looper_tolerance;
  if (tolerance == 0) return;
  Arena work(context.pool);
  const Span<uint32_t> before = filled(exec, work, tracks.size(), no_leg);
  for (const bool outer : {true, false}) {
    Arena scratch(context.pool);
    const Span<Turn> turns = scratch.take<Turn>(tracks.size());
    launch(exec, "merger::describe_turns", tracks.size(),
           DescribeTurns{context.geometry, make_medium(context).bend, tracks, outer, turns});
    const EndGrid ends = make_end_grid(context, hits, tracks, outer, scratch);
    launch_teams<Kernel::match_tracks>(
        exec, "merger::find_legs_before", static_cast<int>(tracks.size()), 0,
        FindLegsBefore{context.geometry, tracks, turns, ends, outer, tolerance, before});
  }
  const Span<atomic::Wide> farthest = filled(exec, work, 2 * tracks.size(), atomic::Wide{0});
  launch(exec, "merger::find_farthest_legs", tracks.size(),
         FindFarthestLegs{context.geometry, before, tracks, farthest});
  const MergerSettings& settings = context.settings.merger;
  // In a continuous frame a leg has no z, and so may always be from a collision.
  const float vertex_reach = context.frame.continuous ? unbounded : 3 * settings.vertex_spread;
  launch(exec, "merger::choose_first_legs", tracks.size(),
         ChooseFirstLegs{context.geometry, make_medium(context).bend, settings.beam_distance, vertex_reach,
                         farthest, tracks});
}

}  // namespace driftline::merger
