// Merging. Each tracklet is fitted to both its ends. Its outer end is propagated to the inner ends nearby,
// and compared with each by the chi2 of all five parameters. One test serves a gap within a sector, a sector
// edge and the central electrode, where the match also gives the collision time. Each tracklet chooses its
// cheapest continuation, and each continuation the cheapest of those that chose it. That leaves chains, which
// become tracks.
#include "merger/join/end_grid.hpp"
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

constexpr uint32_t no_track = 0xFFFFFFFF;

/// Two tracklets of one particle may both cover this much of x, in cm.
constexpr float max_overlap = 15;

/// How far a cluster may seem to lie behind the central electrode, in cm.
constexpr float electrode_tolerance = 1;

/// A smaller step in z at the electrode is taken for the errors of the two fits.
constexpr float clear_step_chi2 = 4;

/// Filters each tracklet's hits outwards, then inwards. A hit that the track cannot reach is passed over.
struct FitEnds {
  Navigator navigator;
  ConstSpan<Tracklet> tracklets;
  Packs packs;
  bool guess_z;
  Span<WorkingTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = packs[i];
    const Paths paths(pack, [&](uint32_t k) { return tracklets[k].path; });
    LocalStates locals = load_states(pack, [&](uint32_t k) {
      return guess_z ? from_beam(navigator.geometry, navigator.medium.bend, tracklets[k].inner)
                     : tracklets[k].inner;
    });
    for (int step = 1; step >= -1; step -= 2) {
      const WalkTotals fit = walk_hits(
          navigator, paths, {Direction{step}, true, step > 0 ? HitSource::memory : HitSource::cache},
          navigator.medium.material(locals.state), locals);
      pack.each([&](int l, uint32_t k) {
        WorkingTrack& track = tracks[k];
        (step > 0 ? track.outer : track.inner) = locals[l];
        track.path = tracklets[k].path;
        track.n_hits = lane(fit.n_hits, l);
        track.score = tracklets[k].score;
        track.chi2 = 0;
        track.scatter_y = track.scatter_z = 1;
        track.crosses_electrode = track.later_leg = false;
      });
    }
  }
};

/// The chi2 between two states at one x. The floors allow for hits that were wrong in either fit.
KOKKOS_FUNCTION float compare(const TrackState& a, const TrackState& b) {
  // Chosen on simulated frames.
  constexpr float position_floor = 0.05F;  // cm
  constexpr float angle_floor = 0.003F;
  constexpr float relative_q_floor = 0.02F;
  const float dy = a.y - b.y;
  const float y_y = a.cov.y_y + b.cov.y_y + math::square(position_floor);
  const float y_sin = a.cov.y_sin + b.cov.y_sin;
  const float y_q = a.cov.y_q + b.cov.y_q;
  // Each difference in turn, less what the ones before it explain.
  const float d_sin = a.sin_phi - b.sin_phi - y_sin / y_y * dy;
  const float sin_sin = a.cov.sin_sin + b.cov.sin_sin + math::square(angle_floor) - y_sin * y_sin / y_y;
  const float sin_q = a.cov.sin_q + b.cov.sin_q - y_sin * y_q / y_y;
  const float dq = a.q_over_pt - b.q_over_pt - y_q / y_y * dy - sin_q / sin_sin * d_sin;
  const float q_q = a.cov.q_q + b.cov.q_q + math::square(relative_q_floor * a.q_over_pt) - y_q * y_q / y_y -
                    sin_q * sin_q / sin_sin;

  const float dz = a.z - b.z;
  const float z_z = a.cov.z_z + b.cov.z_z + math::square(position_floor);
  const float z_tan = a.cov.z_tan + b.cov.z_tan;
  const float d_tan = a.tan_lambda - b.tan_lambda - z_tan / z_z * dz;
  const float tan_tan = a.cov.tan_tan + b.cov.tan_tan + math::square(angle_floor) - z_tan * z_tan / z_z;
  const bool positive = sin_sin > 0 && q_q > 0 && tan_tan > 0;
  return positive ? dy * dy / y_y + d_sin * d_sin / sin_sin + dq * dq / q_q + dz * dz / z_z +
                        d_tan * d_tan / tan_tan
                  : unbounded;
}

/// A tracklet's choice of the one that continues it.
struct Joint {
  uint32_t next;
  Ticks origin;  ///< The collision time, if they meet at the central electrode.
};

/// One team looks for the tracklet that best continues one tracklet.
struct MatchEnds {
  Navigator navigator;
  ConstSpan<WorkingTrack> tracks;
  EndGrid inner_ends;
  float max_chi2, max_gap;
  bool continuous;
  Span<atomic::Wide> choices;  ///< For each tracklet, the least cost and, below it, the index that has it.

  /// The cost of joining, or a negative number if the tracklets do not fit.
  KOKKOS_FUNCTION float cost(const WorkingTrack& first, const WorkingTrack& second, Ticks& origin) const {
    const Geometry& geometry = navigator.geometry;
    const float gap = second.inner.state.x - first.outer.state.x;
    if (gap > max_gap || gap < -max_overlap) return -1;
    const Hits& hits = navigator.hits;
    if (hits.trigger_near(first.outer.origin) != hits.trigger_near(second.inner.origin)) return -1;
    LocalState a = first.outer;
    const float side = geometry.side(a.sector);
    const Rotation by = geometry.rotations[geometry.turn(second.inner.sector) - geometry.turn(a.sector) +
                                           geometry.sectors_per_side];
    if (!rotate(a.state, by.cos, by.sin, navigator.max_sin) ||
        !propagate(a.state, second.inner.state.x, navigator.medium.bend, navigator.medium.material(a.state),
                   navigator.max_sin))
      return -1;
    LocalState b = with_origin(geometry, second.inner, a.origin);
    origin = a.origin;
    if (side != geometry.side(b.sector)) {
      // A later collision time moves the two sides apart: find the one at which the tracklets meet.
      // In a triggered frame that is pile-up, or a trigger that is a little off, so a step must stand out.
      const float step = b.state.z - a.state.z;
      const bool is_clear = step * step > clear_step_chi2 * (a.state.cov.z_z + b.state.cov.z_z);
      const float shift = continuous || is_clear ? step / 2 : 0;
      a.state.z += shift;
      b.state.z -= shift;
      a.state.cov.z_z += math::square(electrode_tolerance / 2);
      origin += geometry.ticks(side * shift);
      if (side * (first.outer.state.z + shift) < -electrode_tolerance ||
          side * b.state.z > electrode_tolerance)
        return -1;
    }
    const float chi2 = compare(a.state, b.state);
    // Of two tracklets that both continue a third, the nearer one comes first.
    return chi2 < max_chi2 ? chi2 + math::fabs(gap) : -1;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    // Loose cuts, which spare `cost` most pairs. Chosen on simulated frames.
    constexpr float least_cos = 0.3F;       // Bounds the span of time that a steep tracklet searches.
    constexpr int margin_tolerances = 3;    // That span is widened by so many `electrode_tolerance`s,
    constexpr float margin_per_cm = 0.05F;  // and by this for each cm of the gap that it may cross.
    constexpr float flat_slope = 0.01F;     // A flatter tracklet may be heading either way along the drift.
    constexpr float dip_floor = 0.02F;      // Under the error of a difference in tan(lambda).
    const Geometry& geometry = navigator.geometry;
    const WorkingTrack& track = tracks[team.item()];
    const LocalState& end = track.outer;
    // A soft track turns back before it has gone that far, even as the next sector sees it.
    const float curvature = navigator.medium.bend * end.state.q_over_pt;
    const float turn_left =
        1 + geometry.sector_angle - (curvature > 0 ? end.state.sin_phi : -end.state.sin_phi);
    const float to_last_row = math::min(max_gap, geometry.rows[geometry.n_rows - 1].x - end.state.x);
    const float room =
        math::fabs(curvature) * to_last_row > turn_left ? turn_left / math::fabs(curvature) : to_last_row;
    const float slope =
        -geometry.side(end.sector) * end.state.tan_lambda / math::max(end.state.cos_phi(), least_cos);
    const Ticks time = time_at(geometry, end);
    const Ticks margin = geometry.ticks(margin_tolerances * electrode_tolerance + margin_per_cm * room);
    const Ticks ahead = geometry.ticks(slope * room);
    const Ticks behind = geometry.ticks(-slope * max_overlap);
    const End::Outline own = End::outline_of(track, end);
    const auto outline = [&](uint32_t place) -> const End::Outline& {
      return inner_ends.ends[place].outline;
    };
    const auto may_continue = [&](const WordQuads& words) {
      const EndOutlines other = EndOutlines::of(words);
      const Floats spread = own.var_tan_lambda + other.var_tan_lambda + math::square(dip_floor);
      const Mask like_dip = math::square(own.tan_lambda - other.tan_lambda) < max_chi2 * spread;
      // Tracklets only lead outwards, so no chain of them can close on itself.
      return like_dip && math::min(other.first_row - own.first_row, other.last_row - own.last_row) > 0;
    };

    for (int across = 0; across < 2 && own.last_row + 1 < geometry.n_rows; ++across) {
      if (across == 1 && slope < -flat_slope) break;  // It is not heading for the central electrode.
      const Ticks from = time - margin + math::min(ahead, across == 1 ? -ahead : behind);
      const Ticks to = time + margin + math::max(ahead, across == 1 ? -ahead : behind);
      for (int step = -1; step <= 1; ++step) {
        const int sector = geometry.neighbour(across == 1 ? geometry.opposite(end.sector) : end.sector, step);
        inner_ends.each(team, sector, from, to, outline, may_continue, [&](const End& other) {
          Ticks origin = 0;
          const float value = cost(track, tracks[other.track], origin);
          if (value >= 0)
            atomic::lower(choices[team.item()], atomic::Wide{math::bits_of(value)} << 32 | other.track);
        });
      }
    }
  }
};

/// Of several tracklets that chose the same one, the cheapest gets it.
struct Propose {
  MatchEnds match;
  Span<Joint> joints;
  Span<atomic::Wide> suitors;  ///< For each tracklet, the least cost and index among those that chose it.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Joint& joint = joints[i];
    joint = {static_cast<uint32_t>(match.choices[i]), 0};
    if (joint.next == no_track) return;
    match.cost(match.tracks[i], match.tracks[joint.next], joint.origin);
    atomic::lower(suitors[joint.next], match.choices[i] >> 32 << 32 | static_cast<uint32_t>(i));
  }
};

struct StartsChain {
  ConstSpan<atomic::Wide> suitors;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return static_cast<uint32_t>(suitors[i]) == no_track; }
};

struct JoinChains {
  Geometry geometry;
  ConstSpan<WorkingTrack> tracklets;
  ConstSpan<Joint> joints;
  ConstSpan<atomic::Wide> suitors;
  ConstSpan<uint32_t> starts;
  Span<HitIndex> rows;
  Span<WorkingTrack> merged;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Path path{rows.part(int64_t{team.item()} * geometry.n_rows, geometry.n_rows), 0};
    WorkingTrack track = tracklets[starts[team.item()]];
    for (int row = team.rank(); row < geometry.n_rows; row += team.size()) path[row] = track.path.at(row);
    for (uint32_t i = starts[team.item()];
         joints[i].next != no_track && static_cast<uint32_t>(suitors[joints[i].next]) == i;
         i = joints[i].next) {
      const WorkingTrack& tracklet = tracklets[joints[i].next];
      for (int row = team.rank(); row < geometry.n_rows; row += team.size()) {
        if (path[row] == no_hit) path[row] = tracklet.path.at(row);
      }
      if (geometry.side(tracklet.inner.sector) != geometry.side(track.outer.sector)) {
        track.crosses_electrode = true;
        track.inner = with_origin(geometry, track.inner, joints[i].origin);
      }
      // A short inner tracklet knows little of the curvature.
      if (tracklet.inner.state.cov.q_q < track.inner.state.cov.q_q) {
        track.inner.state.q_over_pt = tracklet.inner.state.q_over_pt;
        track.inner.state.cov.q_q = tracklet.inner.state.cov.q_q;
      }
      track.outer = tracklet.outer;
      track.path = path.rows(track.path.first_row, tracklet.path.last_row());
      track.n_hits += tracklet.n_hits;
    }
    track.path = path.rows(track.path.first_row, track.path.last_row());
    if (team.rank() == 0) store_as(merged[team.item()], track);
  }
};

}  // namespace

MergedTracks merge_tracks(const Context& context, const Hits& hits, const Tracklets& tracklets,
                          Arena& arena) {
  const Exec& exec = context.exec;
  const MergerSettings& settings = context.settings.merger;
  const Navigator navigator = make_fit_navigator(context, hits);
  const int64_t n = tracklets.size();
  Arena scratch(context.pool);

  const Span<WorkingTrack> tracks = scratch.take<WorkingTrack>(n);
  const Packs packs = pack_tracks(context, tracklets, scratch);
  launch<Kernel::fit_path>(
      exec, "merger::fit_ends", packs.size(),
      FitEnds{navigator, tracklets, packs, context.frame.continuous && navigator.needs_z(), tracks});
  const Span<Joint> joints = scratch.take<Joint>(n);
  const Span<atomic::Wide> suitors = filled(exec, scratch, n, ~atomic::Wide{0});
  const MatchEnds match{navigator,
                        tracks,
                        make_end_grid(context, hits, tracks, /*outer=*/false, scratch),
                        settings.max_chi2,
                        settings.max_gap,
                        context.frame.continuous,
                        filled(exec, scratch, n, ~atomic::Wide{0})};
  launch_teams<Kernel::match_tracks>(exec, "merger::match_ends", static_cast<int>(n), 0, match);
  launch<Kernel::walk_path>(exec, "merger::propose", n, Propose{match, joints, suitors});

  const ConstSpan<uint32_t> starts = select(exec, "merger::select_starts", n, StartsChain{suitors}, scratch);
  const Span<WorkingTrack> merged = arena.take<WorkingTrack>(starts.size());
  launch_teams<Kernel::whole_path>(
      exec, "merger::join_chains", static_cast<int>(starts.size()), 0,
      JoinChains{context.geometry, tracks, joints, suitors, starts,
                 arena.take<HitIndex>(starts.size() * context.geometry.n_rows), merged});
  return {merged};
}

}  // namespace driftline::merger
