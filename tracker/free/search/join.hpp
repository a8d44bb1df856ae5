// Joins the pieces of a track that the follower lost: over a long gap, or where a spiral tightens. Each end
// looks among the owners of the hits near it for the end that continues it best. Two ends that choose each
// other are linked, and the knots of each chain of pieces are then copied into one list.
#pragma once

#include "tracker/free/search/seeds.hpp"

namespace driftline::tracker::free {

/// Two pieces may run past each other by this much.
inline constexpr float overlap_steps = 4;
/// A quick test of their directions.
inline constexpr float least_join_cosine = 0.7F;
/// Radians. A piece ends where it was lost, so its last direction is worse than the filter thinks.
inline constexpr float join_tilt_floor = 0.03F;
/// Two ends tell far more than one, so they bridge this many of the follower's longest gaps.
inline constexpr float join_gaps = 2.5F;
/// A spiral tightens between two pieces by about this part of its turn.
inline constexpr float join_turn_part = 0.3F;
/// For five terms.
inline constexpr float most_join_chi2 = 16;

/// The end that one has chosen, as 2 x path + end.
using Link = int32_t;

class Joiner {
 public:
  KOKKOS_FUNCTION Joiner(const Cloud& cloud, uint32_t event, const Scales& scales, ConstSpan<HitState> hits,
                         Span<Path> paths, Span<Link> links)
      : cloud_(cloud), event_(event), scales_(scales), hits_(hits), paths_(paths), links_(links) {}

  /// Writes from `next` on. A piece that has joined another is left without knots.
  KOKKOS_FUNCTION void join(ConstSpan<Helix> knots, Span<Helix> joined, uint32_t next) const {
    for (Link end = 0; end < links_.size(); ++end) links_[end] = choose(end);
    // A chain starts at an end without a partner. Pieces that form a ring have none, and are cut open.
    for (const bool rings : {false, true}) {
      for (Link start = 0; start < links_.size(); ++start) {
        if (links_[start] == done || (!rings && partner(start) != none)) continue;
        Path whole = paths_[start / 2];
        whole.ends[0] = end_of(start);
        whole.first_knot = next;
        whole.n_hits = 0;
        whole.length = 0;
        for (Link entry = start; entry != none && links_[entry] != done;) {
          Path& piece = paths_[entry / 2];
          for (uint32_t k = 0; k < piece.n_knots; ++k)
            joined[next++] = entry % 2 == 0 ? knots[piece.first_knot + k]
                                            : knots[piece.first_knot + piece.n_knots - 1 - k].reversed();
          whole.n_hits += piece.n_hits;
          whole.length += piece.length;
          whole.ends[1] = end_of(entry ^ 1);
          piece.n_knots = 0;
          const Link onward = partner(entry ^ 1);
          links_[entry] = links_[entry ^ 1] = done;
          entry = onward;
        }
        whole.n_knots = next - whole.first_knot;
        paths_[start / 2] = whole;
      }
    }
  }

 private:
  static constexpr Link none = -1, done = -2;

  KOKKOS_FUNCTION const End& end_of(Link end) const { return paths_[end / 2].ends[end % 2]; }

  KOKKOS_FUNCTION Link partner(Link end) const {
    return links_[end] >= 0 && links_[links_[end]] == end ? links_[end] : none;
  }

  /// The chi2 of two ends, carried to the middle between them.
  KOKKOS_FUNCTION float mismatch(const End& a, const End& b) const {
    const Vec middle = 0.5F * (a.helix.place + b.helix.place);
    const float path_a = a.helix.path_to(middle);
    const float path_b = b.helix.path_to(middle);
    const float gap = path_a + path_b;
    if (!(gap > -overlap_steps * scales_.step && gap < reach())) return INFINITY;
    const Helix from_a = a.helix.at(path_a);
    const Helix from_b = b.helix.at(path_b).reversed();
    if (dot(from_a.direction, from_b.direction) < least_join_cosine) return INFINITY;
    const Across across(unit(from_a.direction + from_b.direction));
    const Vec shift = from_a.place - from_b.place;
    const Vec tilt = from_a.direction - from_b.direction;
    const Pair width = scales_.variances(from_a);
    const Pair error_a = a.variances_at(path_a);
    const Pair error_b = b.variances_at(path_b);
    const float turn = math::max(math::fabs(a.helix.turn), math::fabs(b.helix.turn));
    const float slack = math::square(join_tilt_floor) + scales_.noise(turn).tilt * math::fabs(gap) +
                        math::square(turn * scales_.step);
    const auto term = [](float difference, float variance) { return difference * difference / variance; };
    return term(dot(shift, across.level), width.level + error_a.level + error_b.level) +
           term(dot(shift, across.steep), width.steep + error_a.steep + error_b.steep) +
           term(dot(tilt, across.level), slack + math::square(a.tilt.level + path_a * a.turn) +
                                             math::square(b.tilt.level + path_b * b.turn)) +
           term(dot(tilt, across.steep), slack + math::square(a.tilt.steep) + math::square(b.tilt.steep)) +
           (scales_.has_field ? term(from_a.turn - from_b.turn,
                                     a.turn * a.turn + b.turn * b.turn + math::square(join_turn_part * turn))
                              : 0);
  }

  KOKKOS_FUNCTION float reach() const { return join_gaps * scales_.max_gap; }

  KOKKOS_FUNCTION Link choose(Link end) const {
    const End& own = end_of(end);
    Link best = none;
    float least = most_join_chi2;
    // Hits of one track come in runs, so a few recent owners spare most of the repeated tests.
    constexpr int remembered = 64;
    int32_t seen[remembered];
    for (int32_t& owner : seen) owner = no_owner;
    const float half = reach() / 2 + overlap_steps * scales_.step;
    const Vec ahead = own.helix.at(reach() / 2).place;
    cloud_.each_near(event_, Box::round(ahead, {half, half, half}), [&](uint32_t i) {
      const int32_t owner = hits_[i].owner;
      if (owner == no_owner || owner == end / 2 || seen[owner % remembered] == owner) return;
      seen[owner % remembered] = owner;
      for (const Link other : {2 * owner, 2 * owner + 1}) {
        const float chi2 = mismatch(own, end_of(other));
        if (chi2 < least) {
          least = chi2;
          best = other;
        }
      }
    });
    return best;
  }

  const Cloud& cloud_;
  uint32_t event_;
  const Scales& scales_;
  ConstSpan<HitState> hits_;
  Span<Path> paths_;
  Span<Link> links_;
};

}  // namespace driftline::tracker::free
