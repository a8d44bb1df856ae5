// A piece of track in path length. In this folder the drift and the field are along z.
#pragma once

#include "core/base/vector3.hpp"
#include "policies/math.hpp"

namespace driftline::tracker::free {

/// A vector turned about z.
KOKKOS_FORCEINLINE_FUNCTION Vec turned(Vec a, float cos, float sin) {
  return {cos * a.x - sin * a.y, sin * a.x + cos * a.y, a.z};
}

/// The functions of an angle that a step along a helix needs. Small angles take their series, which is
/// quicker, and has no trouble with a straight track.
struct Arc {
  float cos, sin;
  float forwards, sideways;  ///< sin / angle and (1 - cos) / angle

  KOKKOS_FORCEINLINE_FUNCTION explicit Arc(float angle) {
    const float a2 = angle * angle;
    if (a2 < 0.25F) {
      forwards = 1 - a2 * (1.0F / 6) * (1 - a2 * (1.0F / 20) * (1 - a2 * (1.0F / 42)));
      sideways = angle * 0.5F * (1 - a2 * (1.0F / 12) * (1 - a2 * (1.0F / 30)));
    } else {
      forwards = math::sin(angle) / angle;
      sideways = (1 - math::cos(angle)) / angle;
    }
    cos = 1 - angle * sideways;
    sin = angle * forwards;
  }
};

/// Two directions across a track. `level` is at right angles to the drift, and `steep` is as near it as can
/// be. A hit's errors in the two are independent.
struct Across {
  Vec level, steep;

  KOKKOS_FORCEINLINE_FUNCTION explicit Across(Vec direction) {
    const float flat = direction.x * direction.x + direction.y * direction.y;
    level = flat > 1e-12F ? (1 / math::sqrt(flat)) * Vec{-direction.y, direction.x, 0} : Vec{1, 0, 0};
    steep = cross(direction, level);
  }
};

/// A value for each of those.
struct Pair {
  float level, steep;
};

struct Helix {
  Vec place, direction;
  float turn;  ///< The angle by which the direction turns about z in a cm of path. It is Bz c q / p.

  KOKKOS_FORCEINLINE_FUNCTION Helix at(float path) const { return at(path, Arc(turn * path)); }
  KOKKOS_FORCEINLINE_FUNCTION Helix at(float path, const Arc& arc) const {
    return {place + path * turned(direction, arc.forwards, arc.sideways), turned(direction, arc.cos, arc.sin),
            turn};
  }

  KOKKOS_FORCEINLINE_FUNCTION Helix reversed() const { return {place, -direction, -turn}; }

  /// The path to where it passes nearest a point, which must lie within about a third of a turn.
  KOKKOS_FORCEINLINE_FUNCTION float path_to(Vec point) const {
    constexpr int most_rounds = 6;
    constexpr float straight = 0.1F;  // Over a smaller angle the projection is good to a per cent.
    float path = 0;
    float step = dot(point - place, direction);
    for (int round = 0; round < most_rounds && math::fabs(turn * step) > straight; ++round) {
      path += step;
      const Helix there = at(path);
      step = dot(point - there.place, there.direction);
    }
    return path + step;
  }
};

}  // namespace driftline::tracker::free
