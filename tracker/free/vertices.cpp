// Vertices, and the direction of flight. A thread takes one event. It tries a vertex from each end of its
// longest tracks: the fit of vertex_fit.hpp is repeated while ends that miss the point count less and less
// (annealing). The trial that explains the most ends is kept, its tracks are set to fly away from it, and the
// search goes on among the rest. A track without a vertex flies the way in which it slows down, or else down,
// or away from the target.
#include "tracker/free/vertex_fit.hpp"

namespace driftline::tracker::free {
namespace {

/// The follower may have run this far past a vertex, into other tracks' hits,
constexpr float overshoot_steps = 8;
/// and this part of the track's length.
constexpr float overshoot_part = 0.45F;
/// Without a target, a track starts within this many of the longest gaps.
constexpr float vertex_gaps = 2;
/// Radians. Any further, and a spiral comes back to where it was.
constexpr float most_vertex_angle = 2.5F;
/// The log-likelihood of passing a point by design against by chance.
constexpr float start_likelihood = 10;
/// The signs of slowing count this much,
constexpr float slowing_weight = 0.7F;
/// and at most this for a vertex. So they do not make one by themselves.
constexpr float most_slowing_gain = 2;
/// What the annealing ends on, in variances of a hit.
constexpr float last_slack = 0.3F;
/// An end with this chi2 counts half.
constexpr float half_weight_chi2 = 4;
/// That a cosmic ray falls, or that a track leaves a target outside the gas. It is more than the charge alone
/// can say against it.
constexpr float expected_likelihood = 7;
/// A beam in the gas only breaks a tie.
constexpr float leaving_beam_likelihood = 0.5F;

/// It keeps the work of an event linear in its tracks.
constexpr int most_trial_tracks = 8;

struct Trial {
  Vec place;
  float score;
};

struct FindVertices {
  ConstSpan<Scales> scales;
  Paths all;
  KnownTarget target;
  Vec down;  ///< Null if no cosmic rays are expected.
  bool wanted;
  bool target_is_outside;

  /// The log-likelihood, by where it lies, that a track flies in the order of its knots.
  KOKKOS_FUNCTION float expected_way(const Path& path) const {
    const Vec first = path.ends[0].helix.place;
    const Vec last = path.ends[1].helix.place;
    const auto with_sign_of = [](float value, float size) {
      return value > 0 ? size : value < 0 ? -size : 0;
    };
    const float falls = dot(last - first, down);
    if (falls != 0) return with_sign_of(falls, expected_likelihood);
    return with_sign_of(target.chi2(last) - target.chi2(first),
                        target_is_outside ? expected_likelihood : leaving_beam_likelihood);
  }

  KOKKOS_FUNCTION static bool is_open(const Path& path) { return path.vertex == no_vertex; }

  /// The log-likelihood that a track starts at the point with that end, against its passing there by chance.
  KOKKOS_FUNCTION float gain(const Path& path, int end, const Approach& approach, const Scales& own,
                             bool in_target) const {
    const float overshoot = math::min(overshoot_steps * own.step, overshoot_part * path.length);
    const float reach = in_target ? INFINITY : vertex_gaps * own.max_gap;
    if (!(approach.path > -overshoot && approach.path < reach &&
          approach.path * math::fabs(path.ends[end].helix.turn) < most_vertex_angle))
      return -INFINITY;
    return start_likelihood - approach.chi2 / 2 - math::log(1 + math::fabs(approach.path) / (3 * own.step)) +
           slowing_weight * math::min(end == 0 ? path.slows : -path.slows, most_slowing_gain) +
           math::min((end == 0 ? 1 : -1) * expected_way(path), 0.0F);
  }

  /// Calls `visit(path, end, approach, gain)` with the better end of each open track that may start at the
  /// point.
  template <class Visit>
  KOKKOS_FUNCTION void each_start(Span<Path> paths, Vec point, const Scales& own, bool in_target, float slack,
                                  const Visit& visit) const {
    for (int64_t i = 0; i < paths.size(); ++i) {
      Path& path = paths[i];
      if (!is_open(path)) continue;
      const Approach first(path.ends[0], point, own, slack);
      const Approach last(path.ends[1], point, own, slack);
      const float gains[2] = {gain(path, 0, first, own, in_target), gain(path, 1, last, own, in_target)};
      const int end = gains[1] > gains[0] ? 1 : 0;
      if (gains[end] > 0) visit(path, end, end == 0 ? first : last, gains[end]);
    }
  }

  /// Where an end that is carried on comes nearest the target.
  KOKKOS_FUNCTION Vec towards_target(const End& end, const Scales& own) const {
    const auto weighted = [&](Vec a) {
      return Vec{a.x * target.weight.x, a.y * target.weight.y, a.z * target.weight.z};
    };
    // Half a radian at a time keeps a spiral on its nearest approach.
    const float longest = 0.5F / math::max(math::fabs(end.helix.turn), 1e-6F);
    float path = 0;
    for (int round = 0; round < 6; ++round) {
      const Helix there = end.helix.at(path);
      const float step = dot(target.position - there.place, weighted(there.direction)) /
                         dot(there.direction, weighted(there.direction));
      path = math::max(path + math::clamp(step, -longest, longest), -2 * own.step);
    }
    return end.helix.at(path).place;
  }

  KOKKOS_FUNCTION Trial try_from(Span<Path> paths, Vec place, const Scales& own, bool in_target) const {
    for (const float slack : {100 * last_slack, 27 * last_slack, 7 * last_slack, last_slack}) {
      VertexFit fit(place, 2 * own.max_gap);
      if (in_target) fit.add(target);
      each_start(paths, place, own, in_target, slack, [&](const Path&, int, const Approach& approach, float) {
        fit.add(approach, 1 / (1 + approach.chi2 / half_weight_chi2));
      });
      place = fit.solve();
    }
    // Any one track has an end somewhere, so it takes a second or a target to make a vertex.
    float score = in_target ? -target.chi2(place) / 2 : 0;
    float best = 0;
    each_start(paths, place, own, in_target, last_slack,
               [&](const Path&, int, const Approach&, float gained) {
                 score += gained;
                 best = math::max(best, gained);
               });
    return {place, in_target ? score : score - best - 1};
  }

  KOKKOS_FUNCTION bool add_vertex(Span<Path> paths, const Scales& own, int number) const {
    Trial best{{}, 0};
    bool best_in_target = false;
    // The tracks are taken by falling numbers of hits.
    int64_t before = INT64_MAX;
    for (int tried = 0; tried < most_trial_tracks; ++tried) {
      int64_t next = -1;
      for (int64_t i = 0; i < paths.size(); ++i) {
        const int64_t key = int64_t{paths[i].n_hits} << 32 | (paths.size() - 1 - i);
        if (is_open(paths[i]) && key < before) next = math::max(next, key);
      }
      if (next < 0) break;
      before = next;
      for (const End& end : paths[paths.size() - 1 - (next & UINT32_MAX)].ends) {
        const Vec aimed = target.exists ? towards_target(end, own) : Vec{};
        const bool in_target = target.exists && target.chi2(aimed) < target_window;
        const Trial trial = try_from(paths, in_target ? aimed : end.helix.place, own, in_target);
        if (!(trial.score > best.score)) continue;
        best = trial;
        best_in_target = in_target;
      }
    }
    if (best.score == 0) return false;
    each_start(paths, best.place, own, best_in_target, last_slack,
               [&](Path& path, int end, const Approach&, float) {
                 path.vertex = number;
                 path.vertex_place = best.place;
                 path.backwards = end == 1;
               });
    return true;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    if (team.rank() > 0) return;
    const Span<Path> paths = all.paths.slice(all.event_offsets, team.item());
    const Scales& own = scales[team.item()];
    for (int64_t i = 0; i < paths.size(); ++i) {
      Path& path = paths[i];
      path.vertex = no_vertex;
      path.backwards = path.slows + expected_way(path) < 0;
    }
    for (int number = 0; wanted && number < most_vertices && add_vertex(paths, own, number);) ++number;
  }
};

}  // namespace

void find_vertices(const Context& context, const Chamber& chamber, const Batch& batch, const Paths& paths) {
  launch_teams<Kernel::free_event>(
      context.exec, "free::find_vertices", static_cast<int>(batch.scales.size()), 0,
      FindVertices{batch.scales, paths, KnownTarget(chamber),
                   axis_to_z(chamber.down.value_or(Vec{}), chamber.axis), context.settings.free.vertices != 0,
                   chamber.target &&
                       depth_in_gas({chamber.modules.data(), static_cast<int64_t>(chamber.modules.size())}, 2,
                                    chamber.target->position) < 0});
}

}  // namespace driftline::tracker::free
