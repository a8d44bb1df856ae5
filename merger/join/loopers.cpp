// Looper legs. A soft particle turns back before it leaves the gas, and each half turn is found as a track of
// its own. Each end of a tightly bent track is compared (turns.hpp) with the like ends that lie nearer the
// central electrode, and chooses the likeliest. That links a looper's legs into a chain. Only one end of the
// chain is kept as its first leg: that at which the particle seems to have started.
#include "merger/join/turns.hpp"
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

// The cuts in this file were chosen on simulated frames.

/// No pair costs more.
constexpr float most_pair_cost = 19;

/// A leg that comes from a collision is hardly ever a later one, and dropping it loses a primary.
constexpr float cost_of_primary = 10;

/// An end may be chosen by several legs, as by the pieces of one, if they cost at most this more than the
/// best.
constexpr float cost_of_sharing = 3;

/// As an integer that orders as the cost does.
KOKKOS_INLINE_FUNCTION uint32_t rank_of(float cost) {
  constexpr float steps = 256;
  constexpr float least_cost = -100;
  return static_cast<uint32_t>(steps * math::max(cost - least_cost, 0.0F));
}

struct DescribeTurns {
  FitModel model;
  bool unsure;  ///< Whether the legs may have been corrected for a wrong z.
  ConstSpan<WorkingTrack> tracks;
  bool outer;
  Span<Turn> turns;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Geometry& geometry = model.navigator.geometry;
    const float bend = model.navigator.medium.bend;
    const LocalState& local = outer ? tracks[i].outer : tracks[i].inner;
    turns[i] = !loops(geometry, bend, local.state) ? Turn{}
               : unsure ? unsure_turn_at(model, tracks[i], outer ? Direction::outwards : Direction::inwards)
                        : turn_at(geometry, bend, local, outer ? 1.0F : -1.0F);
  }
};

struct ListDiscs {
  ConstSpan<End> ends;
  ConstSpan<Turn> turns;
  Span<Disc> discs;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    const Turn& turn = turns[ends[k].track];
    discs[k] = {turn.circle.centre_x, turn.circle.centre_y, turn.sense * turn.circle.radius,
                ends[k].outline.tan_lambda};
  }
};

/// Whether a leg leaves the beam line at the time and place of a collision.
struct FromCollision {
  Geometry geometry;
  float bend, beam_distance, vertex_spread;
  bool continuous;
  Collisions collisions;
  Ticks trigger_time;

  KOKKOS_FUNCTION bool operator()(const WorkingTrack& leg) const {
    // In cm, or in beam distances across the drift. A soft track has scattered much in the inner wall.
    constexpr float reach = 4;
    constexpr float wider = 2;
    constexpr float most_sigmas = 4;
    const float side = geometry.side(leg.inner.sector);
    if (math::fabs(distance_to_beam(leg.inner.state, bend)) > wider * beam_distance) return false;
    const float shift = shift_to_beam(geometry, bend, leg.inner);
    if (!continuous) return math::fabs(shift) < wider * vertex_spread;
    // How much later than the leg says a collision was, in cm of drift.
    const auto late = [&](int64_t k) {
      const double ticks =
          collisions.time[k] * position_scale - static_cast<double>(leg.inner.origin - trigger_time);
      return static_cast<float>(ticks) * geometry.cm_per_tick - shift;
    };
    const int64_t n = collisions.time.size();
    for (int64_t k = partition_point(int64_t{0}, n,
                                     [&](int64_t j) { return late(j) < -most_sigmas * vertex_spread; });
         k < n && late(k) < most_sigmas * vertex_spread; ++k) {
      if (math::fabs(late(k) - side * collisions.z[k]) < reach) return true;
    }
    return false;
  }
};

constexpr uint32_t no_leg = UINT32_MAX;
constexpr atomic::Wide no_choice = ~atomic::Wide{0};

/// Most particles fly away from the central electrode, so the leg "before" is the one with the longer drift.
struct FindLegsBefore {
  Geometry geometry;
  TurnMatch match;
  FromCollision from_collision;
  ConstSpan<WorkingTrack> tracks;
  ConstSpan<Turn> turns;
  EndGrid ends;
  ConstSpan<Disc> discs;       ///< In the order of the ends.
  Span<atomic::Wide> choices;  ///< For each track: the rank of its best pair, above the other leg's number.
  Span<uint32_t> best_offers;  ///< For each track, the best rank among the later legs that suit it.

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    // Loose cuts, which spare the match most pairs.
    constexpr float z_margin = 4;        // cm
    constexpr float longest_gap = 1.5F;  // Between two legs, in half turns,
    constexpr float most_reach = 0.6F;   // and in drift lengths.
    // Factors on the first row's x, and on the radius.
    constexpr float inner_margin = 0.9F;
    constexpr float edge_margin = 1.2F;
    constexpr float dip_floor = 0.2F;
    constexpr float dip_share = 0.1F;    // The window in tan(lambda).
    constexpr float flat_slope = 0.03F;  // A flatter leg may be heading either way along the drift.
    const int i = team.item();
    const Turn turn = turns[i];
    const Circle& circle = turn.circle;
    if (!(circle.radius > 0 && circle.slope > -flat_slope)) return;
    const Ticks from = turn.time - geometry.ticks(z_margin);
    const Ticks to = turn.time + geometry.ticks(math::min(z_margin + longest_gap * math::pi * circle.radius *
                                                                         (circle.slope + flat_slope),
                                                          most_reach * geometry.drift_length));
    const LocalState& end = match.outer ? tracks[i].outer : tracks[i].inner;
    const int first_sector = end.sector < geometry.sectors_per_side ? 0 : geometry.sectors_per_side;
    const float tan_lambda = end.state.tan_lambda;
    const float own_cost = from_collision(tracks[i]) ? cost_of_primary : 0;
    const float dip_window = match.widening * (dip_floor + dip_share * circle.slope);
    const auto disc = [&](uint32_t place) -> const Disc& { return discs[place]; };
    const auto may_continue = [&](const WordQuads& earlier) {
      return TurnMatch::may_continue(turn, earlier, tan_lambda, dip_window);
    };
    for (int sector = first_sector; sector < first_sector + geometry.sectors_per_side; ++sector) {
      // The circle must reach the sector.
      const Rotation by = geometry.rotations[geometry.turn(sector) + geometry.sectors_per_side];
      const float x = circle.centre_x * by.cos + circle.centre_y * by.sin;
      const float y = circle.centre_y * by.cos - circle.centre_x * by.sin;
      if (x + circle.radius < inner_margin * geometry.rows[0].x ||
          math::fabs(y) - x * geometry.tan_half_sector > edge_margin * circle.radius)
        continue;
      ends.each(team, sector, from, to, disc, may_continue, [&](const End& other) {
        const float cost = own_cost + match.cost(turn, turns[other.track]);
        // A stub must not stand in for a long leg.
        if (!(cost < most_pair_cost) || 2 * tracks[other.track].n_hits < tracks[i].n_hits ||
            !comes_first(other.track, i))
          return;
        atomic::lower(choices[i], atomic::Wide{rank_of(cost)} << 32 | other.track);
        atomic::lower(best_offers[other.track], rank_of(cost));
      });
    }
  }

  /// A strict order, so that two flat legs cannot each be the later one.
  KOKKOS_FUNCTION bool comes_first(int64_t a, int64_t b) const {
    return time_at(geometry, tracks[a].inner) + time_at(geometry, tracks[a].outer) >
           time_at(geometry, tracks[b].inner) + time_at(geometry, tracks[b].outer);
  }
};

/// A leg's end has one continuation, so a choice by chance mostly loses to the true one.
struct AcceptLegs {
  FindLegsBefore found;
  Span<atomic::Wide> before;  ///< The best of a track's accepted choices at its two ends.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const atomic::Wide choice = found.choices[i];
    if (choice == no_choice) return;
    const auto rank = static_cast<uint32_t>(choice >> 32);
    if (rank - found.best_offers[static_cast<uint32_t>(choice)] <= rank_of(cost_of_sharing) - rank_of(0))
      before[i] = math::min(before[i], choice);
  }
};

/// Each later leg goes back along its chain, and offers itself to the nearest leg as the farthest on its
/// side.
struct FindFarthestLegs {
  Geometry geometry;
  ConstSpan<atomic::Wide> choices;
  Span<WorkingTrack> tracks;
  Span<atomic::Wide> farthest;  ///< For each track and side: the legs between, above the far one's number.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int most_legs = 32;  // It bounds the work.
    const auto before = [&](int64_t leg) { return static_cast<uint32_t>(choices[leg]); };
    tracks[i].later_leg = before(i) != no_leg;
    auto nearest = static_cast<uint32_t>(i);
    int n_legs = 0;
    for (; before(nearest) != no_leg && n_legs < most_legs; ++n_legs) nearest = before(nearest);
    if (n_legs == 0 || before(nearest) != no_leg) return;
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

  /// A looper from afar comes back to the beam line in every turn, and may do so where collisions are. Such a
  /// leg points less well than the far end, and is seldom in the central third of that region.
  KOKKOS_FUNCTION bool passes_by_chance(const WorkingTrack& leg, const TrackState& far_end) const {
    return math::fabs(distance_to_beam(far_end, bend)) <
               math::fabs(distance_to_beam(leg.inner.state, bend)) &&
           math::fabs(shift_to_beam(geometry, bend, leg.inner)) > vertex_reach / 3;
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
      const bool even = best == of_beam_line ? math::fabs(lead) < clear_lead
                                             : lead <= 0 && wider > 0 && passes_by_chance(tracks[first], own);
      const bool in_doubt = own_merit == of_beam_line && best >= of_beam_line && even;
      if (!(lead > 0 || in_doubt) || 2 * tracks[far].n_hits < tracks[first].n_hits) continue;
      tracks[first].later_leg = !in_doubt;
      tracks[first = far].later_leg = false;
      best = own_merit;
    }
  }
};

}  // namespace

FittedTracks mark_later_legs(const Context& context, const Hits& hits, const FittedLegs& legs) {
  const Span<WorkingTrack> tracks = legs.tracks;
  const Exec& exec = context.exec;
  const MergerSettings& settings = context.settings.merger;
  if (settings.looper_tolerance == 0) return {tracks};
  const FitModel model = make_fit_model(context, make_fit_navigator(context, hits));
  const float bend = model.navigator.medium.bend;
  const bool continuous = context.frame.continuous;
  const FromCollision from_collision{context.geometry,       bend,       settings.beam_distance,
                                     settings.vertex_spread, continuous, legs.collisions,
                                     hits.trigger_time};
  Arena work(context.pool);
  const Span<atomic::Wide> before = filled(exec, work, tracks.size(), no_choice);
  for (const bool outer : {true, false}) {
    Arena scratch(context.pool);
    const Span<Turn> turns = scratch.take<Turn>(tracks.size());
    launch<Kernel::walk_path>(
        exec, "merger::describe_turns", tracks.size(),
        DescribeTurns{model, continuous && !context.conditions.distortion.map.empty(), tracks, outer, turns});
    const EndGrid ends = make_end_grid(context, hits, tracks, outer, scratch);
    const Span<Disc> discs = scratch.take<Disc>(tracks.size());
    launch(exec, "merger::list_discs", discs.size(), ListDiscs{ends.ends, turns, discs});
    const FindLegsBefore find{
        context.geometry,
        {context.geometry, bend, settings.looper_tolerance / MergerSettings().looper_tolerance, outer},
        from_collision,
        tracks,
        turns,
        ends,
        discs,
        filled(exec, scratch, tracks.size(), no_choice),
        filled(exec, scratch, tracks.size(), UINT32_MAX)};
    launch_teams<Kernel::match_tracks>(exec, "merger::find_legs_before", static_cast<int>(tracks.size()), 0,
                                       find);
    launch(exec, "merger::accept_legs", tracks.size(), AcceptLegs{find, before});
  }
  const Span<atomic::Wide> farthest = filled(exec, work, 2 * tracks.size(), atomic::Wide{0});
  launch(exec, "merger::find_farthest_legs", tracks.size(),
         FindFarthestLegs{context.geometry, before, tracks, farthest});
  // In a continuous frame a leg has no z, and so may always be from a collision.
  const float vertex_reach = continuous ? unbounded : 3 * settings.vertex_spread;
  launch(exec, "merger::choose_first_legs", tracks.size(),
         ChooseFirstLegs{context.geometry, bend, settings.beam_distance, vertex_reach, farthest, tracks});
  return {tracks};
}

}  // namespace driftline::merger
