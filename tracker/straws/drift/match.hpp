// What following and fitting share: the hit that suits a helix in a tube, and what that is worth.
//
// The helix says when the particle passes the tube, so each hit's time gives a drift distance. It also says
// on which side of the wire, which settles the left-right ambiguity. The hit whose drift distance is nearest
// the helix's own distance is the match. A track's score adds a gain for each match and takes off a cost for
// each live tube that it crosses without one.
#pragma once

#include "tracker/straws.hpp"

namespace driftline::tracker {

/// The best hit of one tube, if it has any in time.
struct StrawMatch {
  static constexpr uint32_t none = UINT32_MAX;
  static constexpr float no_residual = 1e9F;  ///< cm. Any hit is better, and it fails every cut.

  uint32_t hit = none;
  float residual = no_residual;  ///< The drift distance on the wire's side, less the helix's distance.
  bool busy = false;             ///< Whether another hit may have left the tube dead.
};

struct StrawMatcher {
  StrawMedium medium;
  DriftCurve curve;
  float variance;  ///< Of a drift distance.
  float dead_time;

  /// Log-likelihoods against chance: of a hit that lies exactly on a well-known track, and of no hit in a
  /// live tube.
  static constexpr float hit_gain = 4, miss_cost = 3;

  /// The tube's hit with the least residual. `arrival` is when the particle passes. It sets the passage's
  /// gradient in time for the hit that it takes.
  KOKKOS_FORCEINLINE_FUNCTION StrawMatch match(const Surroundings& near, int tube, float arrival,
                                               Passage& passage) const {
    StrawMatch best;
    const float side = passage.distance < 0 ? -1.0F : 1.0F;
    near.each_hit(tube, arrival - dead_time, arrival + curve.latest(), [&](uint32_t hit, float time) {
      best.busy = true;
      if (time < arrival + curve.earliest()) return;
      const DriftCurve::Point drift = curve.at(time - arrival);
      const float residual = side * drift.distance - passage.distance;
      if (math::fabs(residual) >= math::fabs(best.residual)) return;
      best.hit = hit;
      best.residual = residual;
      passage.gradient[helix::time0] = side * drift.speed;
    });
    return best;
  }

  /// Calls `visit(distance)` with the drift distance of each of a tube's hits that is in time.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_distance(const Surroundings& near, int tube, float arrival,
                                                 const Visit& visit) const {
    near.each_hit(
        tube, arrival + curve.earliest(), arrival + curve.latest(),
        [&](uint32_t /*hit*/, float time) { visit(math::max(curve.at(time - arrival).distance, 0.0F)); });
  }

  /// A circle that runs with a helix through a layer, kinks included.
  KOKKOS_FORCEINLINE_FUNCTION Circle circle_in(const StrawLayer& layer, const Helix& track) const {
    const float radius = (layer.r_min + layer.r_max) / 2;
    float levers[n_kinks];
    return {track.circle.heading,
            track.circle.curvature + 2 * kink_shift(track, medium, radius, levers) / math::square(radius)};
  }
};

inline StrawMatcher make_straw_matcher(const Context& context, const Bunches& bunches,
                                       const DriftCurve& curve) {
  const StrawSettings& settings = context.settings.straws;
  return {make_straw_medium(context, bunches.layout), curve, math::square(settings.resolution),
          math::max(settings.dead_time, -curve.earliest())};
}

}  // namespace driftline::tracker
