// Seeds: short straight pieces of track. Round a hit, the free hits within a ball are fitted by a line. They
// are a seed if enough of them lie in a tube round that line, and if that tube is much longer than it is
// wide. The ball grows until it gives a seed and then while it still does, so dense and sparse tracks both
// get one. In a crowd the line is first chosen among those from the hit to some of its neighbours, by the
// hits near each.
#pragma once

#include "tracker/free/moments.hpp"
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {

/// The balls grow to at least this many times the smallest.
inline constexpr float largest_seed = 4.1F;
/// A ball with more grows no further, which bounds the work in a solid block.
inline constexpr int plenty_of_hits = 150;
/// The square of the part of a ball's radius within which hits count as tried.
inline constexpr float tried_distance2 = 0.15F;
/// In a crowd.
inline constexpr int most_line_trials = 40;
/// A narrow tube tells two close tracks apart.
inline constexpr float trial_tube_chi2 = 5;
/// This holds 99 % of a track's hits.
inline constexpr float seed_tube_chi2 = 9;
/// The variance along a seed, over that across it.
inline constexpr float least_elongation = 4;
/// The rms along a seed, over its ball's radius. A blob in a large ball has less.
inline constexpr float least_fill = 0.2F;

/// A hit whose smallest ball has this many times more claimed hits than free ones is in a known track's halo.
inline constexpr float halo_ratio = 8;

inline constexpr int32_t no_owner = -1;

/// What the search has done with a hit.
struct HitState {
  int32_t owner;  ///< A track of its event.
  int32_t visit;  ///< The last leg that took it.
  int32_t tried;  ///< The sweeps in which it needs no seeding.
};

struct Seed {
  Helix line;
  float half_length;
  float n_hits;  ///< 0 if it is no seed.
  Pair widening;
};

class Seeder {
 public:
  /// Later sweeps take seeds in ever denser surroundings.
  static constexpr int n_sweeps = 3;

  /// `near` has room for all of the event's hits.
  KOKKOS_FUNCTION Seeder(const Cloud& cloud, uint32_t event, const Scales& scales, Span<HitState> hits,
                         Span<uint32_t> near)
      : cloud_(cloud), event_(event), scales_(scales), hits_(hits), near_(near) {}

  KOKKOS_FUNCTION Seed seed_at(uint32_t hit, int sweep) {
    centre_ = cloud_.points[hit].place;
    Seed best{};
    float radius = scales_.seed_radius;
    bool hopeless = true;
    for (int size = 0; radius < math::max(scales_.max_gap, largest_seed * scales_.seed_radius);
         ++size, radius *= 2) {
      gather(radius, size == 0 ? sweep + 1 : 0);
      if (size == 0 && static_cast<float>(n_claimed_) > halo_ratio * static_cast<float>(n_near_)) break;
      if (n_near_ < least_hits) continue;
      hopeless = false;
      const Seed seed = fit(radius, sweep);
      if (seed.n_hits == 0 && best.n_hits > 0) break;
      if (seed.n_hits > 0) best = seed;
      if (n_near_ > plenty_of_hits) break;
    }
    if (hopeless) hits_[hit].tried = n_sweeps;
    return best;
  }

 private:
  static constexpr int least_hits = 5;

  /// Lists the free hits within a radius. Those near the centre would give the same seed, so they count as
  /// tried.
  KOKKOS_FUNCTION void gather(float radius, int tried) {
    n_near_ = n_claimed_ = 0;
    cloud_.each_near(event_, Box::round(centre_, {radius, radius, radius}), [&](uint32_t i) {
      const Vec off = cloud_.points[i].place - centre_;
      const float distance2 = dot(off, off) / (radius * radius);
      if (distance2 > 1) return;
      if (hits_[i].owner != no_owner) {
        ++n_claimed_;
        return;
      }
      near_[n_near_++] = i;
      if (distance2 < tried_distance2) hits_[i].tried = math::max(hits_[i].tried, tried);
    });
  }

  KOKKOS_FUNCTION Vec offset(int k) const { return cloud_.points[near_[k]].place - centre_; }

  /// Of the hits in the tube round a line, whose place is an offset from the centre.
  KOKKOS_FUNCTION Moments in_tube(const Helix& line, Pair widening, float max_chi2) const {
    const Road road(line, Across(line.direction), scales_.variances({centre_, line.direction, 0}, widening));
    Moments moments;
    for (int k = 0; k < n_near_; ++k) {
      if (road.chi2(road.offset_of(offset(k))) < max_chi2) moments.add(offset(k));
    }
    return moments;
  }

  /// The trials are lines to neighbours in the outer half of the ball.
  KOKKOS_FUNCTION Moments best_tube(float radius) const {
    const int stride = 1 + n_near_ / most_line_trials;
    Moments best;
    for (int k = 0; k < n_near_; k += stride) {
      if (dot(offset(k), offset(k)) < radius * radius / 4) continue;
      const Moments tube = in_tube({{}, unit(offset(k)), 0}, {1, 1}, trial_tube_chi2);
      if (tube.count > best.count) best = tube;
    }
    return best;
  }

  KOKKOS_FUNCTION Seed fit(float radius, int sweep) const {
    Moments moments;
    if (sweep == 0) {
      for (int k = 0; k < n_near_; ++k) moments.add(offset(k));
    } else {
      moments = best_tube(radius);
    }
    Seed seed{};
    float along = 0;
    Pair spread{};
    for (int round = 0;; ++round) {
      if (moments.count < least_hits) return {};
      const Symmetric covariance = moments.covariance();
      // Hits that are blurred more in one direction would pull the line that way, so the others are blurred
      // too.
      Symmetric even = covariance;
      const float excess = math::square(scales_.width_along) - math::square(scales_.width_across);
      even.add(excess > 0 ? Symmetric{excess, excess, 0, 0, 0, 0} : Symmetric{0, 0, -excess, 0, 0, 0});
      seed.line = {moments.mean(), even.principal_axis(), 0};
      const Across across(seed.line.direction);
      const Pair usual = scales_.variances({centre_, seed.line.direction, 0});
      along = covariance.along(seed.line.direction);
      spread = {covariance.along(across.level), covariance.along(across.steep)};
      seed.widening = {scales_.limited(spread.level / usual.level),
                       scales_.limited(spread.steep / usual.steep)};
      if (round == (sweep == 0 ? 1 : 2)) break;
      moments = in_tube(seed.line, seed.widening, seed_tube_chi2);
    }
    // What the tube must hold in each sweep. A small share of a crowd counts only if it is many hits.
    const float least_share[n_sweeps] = {0.9F, 0.6F, 0.3F};
    const float least_count[n_sweeps] = {7, 6, 10};
    if (moments.count < least_count[sweep] ||
        moments.count < least_share[sweep] * static_cast<float>(n_near_) ||
        along < least_elongation * math::max(spread.level, spread.steep) ||
        along < math::square(least_fill * radius))
      return {};
    seed.line.place = seed.line.place + centre_;
    // Outwards is away from the event's other hits, which does not depend on how the event is turned.
    if (dot(seed.line.direction, centre_ - seed.line.place) < 0) seed.line = seed.line.reversed();
    seed.half_length = math::sqrt(3 * along);
    seed.n_hits = moments.count;
    return seed;
  }

  const Cloud& cloud_;
  uint32_t event_;
  const Scales& scales_;
  Span<HitState> hits_;
  Span<uint32_t> near_;
  int n_near_ = 0, n_claimed_ = 0;
  Vec centre_{};
};

}  // namespace driftline::tracker::free
