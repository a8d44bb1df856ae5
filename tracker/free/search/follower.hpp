// Follows a track from a seed. In each step the filter predicts a road, and the free hits in it make one
// measurement: their mean. So a thick track is followed like a thin one. Steps with hits raise a score and
// empty ones lower it, and the track ends where the score was highest, which leaves off stray hits beyond a
// gap. Where an earlier track has taken the hits, a gap costs little. The first leg runs to one end and
// learns the curvature. The second turns round there, and runs the whole length.
#pragma once

#include "tracker/free/search/seeds.hpp"

namespace driftline::tracker::free {

/// Neighbouring hits share their errors, so a mean is no better than this part of one hit's variance.
inline constexpr float seed_variance_floor = 0.1F;
/// A line's tilt has sqrt(3) times the error of its middle over its half length. Curvature adds to that.
inline constexpr float seed_tilt_factor = 2.5F;
/// The second leg uses the same hits again, so it trusts the first less.
inline constexpr float turning_factor = 2;
/// This holds 99 % of a track's hits. A wider road merges close pairs.
inline constexpr float road_chi2 = 9;
/// Another track's hit this near the middle may be hiding ours.
inline constexpr float covered_chi2 = 6;
/// The track is lost when its own variance is this many times its hits'.
inline constexpr float lost_variance = 20;
/// A track goes on among others' hits until so many steps have none.
inline constexpr float hidden_steps = 2.5F;
/// With more of others' hits for each free one, the free ones are those tracks' halo.
inline constexpr float most_covered_ratio = 2;
/// What a step among others' hits counts as a gap.
inline constexpr float covered_gap_part = 0.1F;
/// What the longest gap takes from the score: one stray hit does not pay for it, and two full steps do.
inline constexpr float longest_gap_cost = 4;
/// What a step that is all others' hits adds, in variances of a hit.
inline constexpr float covered_variance = 4;
/// The width is an average over about this many hits.
inline constexpr float width_memory = 40;
/// The residuals hold about this part of the prediction's variance.
inline constexpr float predicted_part = 0.5F;
/// For a hit in the middle of the road.
inline constexpr float hit_score = 0.6F;
/// So that one blob does not outweigh a long gap.
inline constexpr float most_step_score = 3;
/// A leg ends this far below its best score.
inline constexpr float give_up_score = 6;

/// What a leg had when its score was highest.
struct Leg {
  Filter filter;
  Pair widening;
  uint32_t n_knots, n_hits;
  float n_covered;  ///< The hits in its road that were other tracks'.
  float hidden;     ///< How far beyond its end that went on.
};

class Follower {
 public:
  /// `taken` has room for all of the event's hits.
  KOKKOS_FUNCTION Follower(const Cloud& cloud, uint32_t event, const Scales& scales, Span<HitState> hits,
                           Span<uint32_t> taken)
      : cloud_(cloud), event_(event), scales_(scales), hits_(hits), taken_(taken) {}

  /// Every knot has a free hit of its own, so they need no more room than there are such hits.
  KOKKOS_FUNCTION Path follow(const Seed& seed, Span<Helix> knots, float& n_covered) {
    const Pair variance = scales_.variances(seed.line, seed.widening);
    const float error =
        math::sqrt(math::max(variance.level, variance.steep) * (1 / seed.n_hits + seed_variance_floor));
    const Filter start(seed.line, error, seed_tilt_factor * error / seed.half_length,
                       scales_.turn_error(2 * seed.half_length));
    Leg scout = run({start, seed.widening, 0, 0, 0, 0}, knots);
    Path path{};
    path.ends[0] = End(scout.filter);
    path.ends[0].hidden = scout.hidden;
    scout.filter.reverse();
    scout.filter.loosen(turning_factor);
    const Leg whole = run({scout.filter, scout.widening, 0, 0, 0, 0}, knots);
    path.event = event_;
    path.n_knots = whole.n_knots;
    path.n_hits = whole.n_hits;
    path.widening = whole.widening;
    path.ends[1] = End(whole.filter);
    path.ends[1].hidden = whole.hidden;
    path.vertex = no_vertex;
    for (uint32_t k = 1; k < path.n_knots; ++k) path.length += length_of(knots[k].place - knots[k - 1].place);
    n_covered = whole.n_covered;
    return path;
  }

  /// Those of the last track come first, and then those that it passed after its end.
  KOKKOS_FUNCTION uint32_t hit(uint32_t k) const { return taken_[k]; }

 private:
  struct Catch {
    float weight = 0;
    Pair mean{}, squares{};
    int n_hits = 0, n_covered = 0;
  };

  /// A hit counts less the nearer it lies to the road's edge.
  KOKKOS_FUNCTION Catch take_hits(const Road& road) {
    const float gate = road_chi2;
    const float half = scales_.step / 2;
    Catch found;
    // An update turns the slab a little, so hits just behind it may still be waiting.
    cloud_.each_near(event_, road.box(1.5F * half, gate), [&](uint32_t i) {
      const Road::Offset off = road.offset_of(cloud_.points[i].place);
      const float chi2 = road.chi2(off);
      if (!(chi2 < gate && off.along <= half && off.along > -1.5F * half)) return;
      HitState& hit = hits_[i];
      if (hit.owner != no_owner) {
        found.n_covered += off.along > -half && chi2 < covered_chi2 ? 1 : 0;
      } else if (hit.visit != leg_) {
        hit.visit = leg_;
        taken_[n_taken_++] = i;
        const float weight = 1 - chi2 / gate;
        ++found.n_hits;
        found.weight += weight;
        found.mean = {found.mean.level + weight * off.level, found.mean.steep + weight * off.steep};
        found.squares = {found.squares.level + off.level * off.level,
                         found.squares.steep + off.steep * off.steep};
      }
    });
    if (found.n_hits > 0) found.mean = {found.mean.level / found.weight, found.mean.steep / found.weight};
    return found;
  }

  KOKKOS_FUNCTION Leg run(Leg leg, Span<Helix> knots) {
    ++leg_;
    n_taken_ = 0;
    Leg best = leg;
    Filter& filter = leg.filter;
    float score = 0;
    float best_score = 0;
    float gap = 0;
    float beyond = 0;
    for (; gap <= scales_.max_gap; filter.advance(scales_.step, scales_.noise(filter.helix.turn))) {
      const Across across(filter.helix.direction);
      const Pair usual = scales_.variances(filter.helix);
      const Pair width{usual.level * leg.widening.level, usual.steep * leg.widening.steep};
      const Pair error = filter.variances(across);
      if (!(error.level + error.steep < lost_variance * (width.level + width.steep))) break;
      const Catch found =
          take_hits(Road(filter.helix, across, {width.level + error.level, width.steep + error.steep}));
      const auto n = static_cast<float>(found.n_hits);
      const auto covered = static_cast<float>(found.n_covered);
      leg.n_covered += covered;
      if (covered > 0 && beyond < best.hidden + hidden_steps * scales_.step) best.hidden = beyond;
      beyond += scales_.step;
      if (found.n_hits == 0 || covered > most_covered_ratio * n) {
        const float missed = scales_.step * (covered > 0 ? covered_gap_part : 1);
        gap += missed;
        score -= longest_gap_cost * missed / scales_.max_gap;
        continue;
      }
      // Beside another track only the outer hits are free, and their mean is off to that side.
      const float part = 1 / n + seed_variance_floor + covered_variance * covered / (n + covered);
      filter.update(across, found.mean, {part * width.level, part * width.steep}, road_chi2);
      if (covered == 0) {
        const float rate = n / (n + width_memory);
        const auto learn = [&](float widening, float squares, float usual_variance, float predicted) {
          return scales_.limited(
              widening +
              rate * (math::max(squares / n - predicted_part * predicted, 0.0F) / usual_variance - widening));
        };
        leg.widening = {learn(leg.widening.level, found.squares.level, usual.level, error.level),
                        learn(leg.widening.steep, found.squares.steep, usual.steep, error.steep)};
      }
      knots[leg.n_knots++] = filter.helix;
      leg.n_hits = n_taken_;
      gap = 0;
      score += math::min(hit_score * found.weight, most_step_score);
      if (score >= best_score) {
        best_score = score;
        best = leg;
        beyond = scales_.step;
      }
      if (score < best_score - give_up_score) break;
    }
    return best;
  }

  const Cloud& cloud_;
  uint32_t event_;
  const Scales& scales_;
  Span<HitState> hits_;
  Span<uint32_t> taken_;
  uint32_t n_taken_ = 0;
  int32_t leg_ = 0;
};

}  // namespace driftline::tracker::free
