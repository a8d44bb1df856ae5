// Loopers. A tracklet that ends because it turns back is carried round the turn, and followed down the other
// side. That finds legs which are too steep or too crowded to have given a seed. No row can be crossed at the
// turn itself, so the state goes round on its circle in one step, and gets fresh errors. A short probe then
// drops the legs whose hits are claimed already. A thread takes one half turn.
#include "tracker/rows/candidates.hpp"

namespace driftline::tracker {
namespace {

/// The way back starts where the track is this steep to the radius, if that is at most this many cm on.
constexpr float entry_sin = 0.85F, longest_turn = 200;

/// In its first `probe_rows` rows, a new leg must show `least_probe_balance` more unclaimed hits than claimed
/// ones.
constexpr int probe_rows = 8, least_probe_balance = 2;

struct CarryRound {
  Navigator navigator;
  ConstSpan<Tracklet> tracklets;
  Span<Candidate> candidates;

  /// The next leg, described as a track that runs outwards. Returns its row, or -1 if there is none.
  KOKKOS_FUNCTION int next_leg(LocalState& local) const {
    const Geometry& geometry = navigator.geometry;
    TrackState& state = local.state;
    // Positive if it turns anticlockwise.
    const float radius = 1 / (navigator.medium.bend * state.q_over_pt);
    const float size = math::fabs(radius);
    const float centre_x = state.x - radius * state.sin_phi;
    const float centre_y = state.y + radius * state.cos_phi();
    const float distance = math::sqrt(centre_x * centre_x + centre_y * centre_y);
    if (!(distance + size < geometry.rows[geometry.n_rows - 1].x && size < distance / entry_sin)) return -1;

    // Angles round the centre count from the apex, where the track is furthest from the beam line.
    const float sense = radius > 0 ? 1.0F : -1.0F;
    const float apex = math::atan2(centre_y, centre_x);
    const float before =
        math::fabs(math::atan2(centre_x * state.y - centre_y * state.x,
                               centre_x * state.x + centre_y * state.y - distance * distance));
    const float after = math::pi / 2 - math::asin(entry_sin) +
                        math::asin(size / distance * math::sqrt(1 - entry_sin * entry_sin));
    const float arc = (before + after) * size;
    if (!(arc < longest_turn)) return -1;
    const float angle = apex + sense * after;
    const float x = centre_x + size * math::cos(angle);
    const float y = centre_y + size * math::sin(angle);

    const auto steps = static_cast<int>(math::floor(math::atan2(y, x) / geometry.sector_angle + 0.5F));
    const int turn = geometry.turn(local.sector);
    local.sector += (turn + steps + geometry.sectors_per_side) % geometry.sectors_per_side - turn;
    const Rotation by = geometry.rotations[steps + geometry.sectors_per_side];
    state = {x * by.cos + y * by.sin,
             y * by.cos - x * by.sin,
             state.z + arc * state.tan_lambda,
             -sense * math::cos(angle - static_cast<float>(steps) * geometry.sector_angle),
             -state.tan_lambda,
             -state.q_over_pt,
             {}};
    // The errors of the leg's start, which `TurnBack` doubles. Chosen on simulated frames.
    constexpr float position_error = 0.15F;  // cm
    constexpr float error_per_cm = 0.005F;   // What it gains for each cm of the way round.
    constexpr float angle_error = 0.015F;
    constexpr float relative_q_error = 0.02F;
    state.cov.y_y = math::square(position_error + error_per_cm * arc);
    state.cov.z_z = math::square(position_error + error_per_cm * arc * math::fabs(state.tan_lambda));
    state.cov.sin_sin = math::square(angle_error);
    state.cov.tan_tan = math::square(angle_error) * (1 + math::square(state.tan_lambda));
    state.cov.q_q = math::square(relative_q_error * state.q_over_pt);
    const float level = geometry.level(state.x, state.y);
    return partition_point(0, geometry.n_rows, [&](int row) { return geometry.rows[row].x <= level; }) - 1;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    LocalState local = tracklets[i].outer;
    candidates[i].last_row = next_leg(local);
    set_off(candidates[i], navigator.medium, local, -1);
  }
};

struct HasTurned {
  ConstSpan<Candidate> candidates;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return candidates[i].last_row >= 0; }
};

struct ExtentOfCandidate {
  ConstSpan<Candidate> candidates;
  KOKKOS_FUNCTION RowExtent operator()(int64_t i) const {
    return {candidates[i].local.sector, 0, candidates[i].last_row};
  }
};

/// Most legs have been found already, and are not worth following again.
struct Probe {
  Navigator navigator;
  Packs packs;
  ConstSpan<uint8_t> claimed;
  Span<Candidate> candidates;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = packs[i];
    const Ints first = pack.load<int32_t>([&](uint32_t k) { return candidates[k].last_row; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return candidates[k].best; });
    scale_covariance(locals.state, turn_back_inflation);
    Candidates probes = start_following(navigator, locals, first);
    Ints balance = 0;
    follow_rows(navigator, probes, -1, math::max(least_lane(first) - probe_rows, -1), unbounded, {},
                [&](Mask /*searched*/, int row, Words hit) {
                  each_lane(hit != no_hit && first - row < probe_rows, [&](int l) {
                    set_lane(balance, l, lane(balance, l) + (claimed[lane(hit, l)] == 0 ? 1 : -1));
                  });
                });
    pack.each([&](int l, uint32_t k) {
      if (lane(balance, l) < least_probe_balance) candidates[k].last_row = -1;
    });
  }
};

}  // namespace

ConstSpan<Tracklet> follow_turns(const Context& context, const Hits& hits, ConstSpan<Tracklet> tracklets,
                                 Span<uint8_t> claimed, Arena& arena) {
  const Exec& exec = context.exec;
  const Navigator navigator = make_navigator(context, hits, context.settings.tracker.max_sin_phi);
  if (!navigator.medium.has_field()) return {};
  Arena scratch(context.pool);
  const Span<Candidate> all = scratch.take<Candidate>(tracklets.size());
  launch(exec, "tracker::carry_round", all.size(), CarryRound{navigator, tracklets, all});
  const Span<Candidate> candidates = gather<Candidate>(
      exec, all, select(exec, "tracker::select_turned", all.size(), HasTurned{all}, scratch), scratch);
  if (candidates.empty()) return {};
  const Packs packs = pack_alike(context, candidates.size(), ExtentOfCandidate{candidates}, scratch);
  launch<Kernel::follow_seeds>(exec, "tracker::probe_turns", packs.size(),
                               Probe{navigator, packs, claimed, candidates});
  return run_inwards(context, navigator, candidates, claimed, arena);
}

}  // namespace driftline::tracker
