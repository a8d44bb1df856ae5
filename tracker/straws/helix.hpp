// A straw track as a helix from the origin with three kinks, and its fit to drift circles.
//
// The parameters are the azimuth and curvature at the origin, the collision time, tan(lambda), and a small
// angle of scattering at each of three fixed radii. A hit measures the track's distance from a wire, which is
// linearised in them. They hold for the whole track, so a fit takes hits in any order and predicts any tube:
// it is a Kalman filter with no transport between hits, and the scattering enters as the prior variance of
// the kinks. One thread fits one track.
#pragma once

#include "tracker/straws/layout.hpp"

namespace driftline::tracker {

/// The drift distance against time, in equal steps.
struct DriftCurve {
  /// Under a nanosecond each for drift times of some hundred, so that the curve is straight within a step.
  static constexpr int steps = 1024;

  struct alignas(8) Point {
    float distance, speed;
  };
  ConstSpan<Point> points;
  float per_step, step;
  float radius, longest;  ///< The distance and the time at the tube's wall.

  /// It goes on straight at either end.
  KOKKOS_FORCEINLINE_FUNCTION Point at(float time) const {
    const int i = static_cast<int>(math::clamp(time * per_step, 0.0F, steps - 1.0F));
    const Point point = points[i];
    return {point.distance + point.speed * (time - static_cast<float>(i) * step), point.speed};
  }

  /// How far a true hit's drift time may lie outside the curve, as multiples of `longest`. They allow for the
  /// resolution and for errors in the time of arrival. Chosen on simulated frames.
  static constexpr float earliest_factor = -0.03F, latest_factor = 1.2F;

  /// The span of times that a true hit may have, after its collision.
  KOKKOS_FUNCTION float earliest() const { return earliest_factor * longest; }
  KOKKOS_FUNCTION float latest() const { return latest_factor * longest; }
};

/// Tabulates the curve of the settings, which must have been checked.
DriftCurve make_drift_curve(const Context& context, Arena& arena);

/// One for the material inside the tubes, and two for the tubes themselves.
inline constexpr int n_kinks = 3;

namespace helix {
enum Parameter { azimuth, curvature, time0, tan_lambda, first_kink, size = first_kink + n_kinks };
}

struct Helix {
  Circle circle;
  float time0;  ///< ns after the hit that it was seeded from.
  float tan_lambda;
  float kinks[n_kinks];  ///< In radians, to the left.
};

/// What the field and the material do to a particle of the assumed mass.
struct StrawMedium {
  float pt_per_radius;  ///< GeV/c per cm.
  float pt_without_field, mass;
  float kink_radii[n_kinks], kink_material[n_kinks];  ///< In cm, and in radiation lengths.

  KOKKOS_FUNCTION float pt(float curvature) const {
    constexpr float least_curvature = 1e-5F;  // 1/cm. It keeps the pT of a straight track finite.
    return pt_per_radius > 0 ? pt_per_radius / math::max(math::fabs(curvature), least_curvature)
                             : pt_without_field;
  }

  /// In ns for each cm of path across the beam.
  KOKKOS_FUNCTION float slowness(const Helix& track) const {
    constexpr float light = 29.9792F;  // cm/ns
    return math::sqrt(1 + math::square(track.tan_lambda) + math::square(mass / pt(track.circle.curvature))) /
           light;
  }

  /// The variance of the azimuth that a radiation length gives, by Highland's formula.
  KOKKOS_FUNCTION float scattering(float pt, float tan_lambda) const {
    // GeV/c. The formula has 0.0136 times a logarithmic term, which is below 1 for thin material.
    constexpr float highland = 0.012F;
    const float secant2 = 1 + math::square(tan_lambda);
    return math::square(highland / pt) * (1 + math::square(mass / pt) / secant2) * math::sqrt(secant2);
  }
};

/// From the frame's field and the settings. It places the kinks among the layers.
StrawMedium make_straw_medium(const Context& context, const StrawLayout& layout);

/// A helix where it passes a wire.
struct Passage {
  float distance;  ///< Of the wire, to its left.
  float path;
  float gradient[helix::size];  ///< Of the distance.
};

/// How far the kinks have moved a helix to the left at a radius. `levers` gets the share of each.
KOKKOS_FORCEINLINE_FUNCTION float kink_shift(const Helix& track, const StrawMedium& medium, float radius,
                                             float* levers) {
  float shift = 0;
  DRIFTLINE_UNROLL
  for (int k = 0; k < n_kinks; ++k) {
    levers[k] = math::max(radius - medium.kink_radii[k], 0.0F);
    shift += track.kinks[k] * levers[k];
  }
  return shift;
}

/// The helix's distance from a wire, and how that depends on the parameters. `wire` is the wire's place at
/// the helix's z there.
KOKKOS_FORCEINLINE_FUNCTION Passage pass_wire(const Helix& track, const StrawMedium& medium, Flat wire,
                                              Flat slope = {}) {
  const Circle& circle = track.circle;
  const float offset = circle.offset(wire);
  float levers[n_kinks];
  const float shift = kink_shift(track, medium, math::sqrt(dot(wire, wire)), levers);
  const float path = circle.path_to(wire);
  return {offset * (1 + 0.5F * circle.curvature * offset) - shift,
          path,
          {-dot(circle.heading, wire), -0.5F * dot(wire, wire), 0, dot(circle.normal(wire), slope) * path,
           -levers[0], -levers[1], -levers[2]}};
}

/// A Kalman filter without transport. It gathers a correction to a helix that stays as it is until `apply`.
class HelixFit {
 public:
  /// The first parameters start from the helix, with these errors. The kinks start from 0, with the
  /// scattering of that pT.
  KOKKOS_FORCEINLINE_FUNCTION HelixFit(const Helix& track, const StrawMedium& medium, float pt,
                                       const float (&errors)[helix::first_kink]) {
    DRIFTLINE_UNROLL
    for (int i = 0; i < helix::first_kink; ++i) at(i, i) = math::square(errors[i]);
    const float scattering = medium.scattering(pt, track.tan_lambda);
    DRIFTLINE_UNROLL
    for (int k = 0; k < n_kinks; ++k) {
      at(helix::first_kink + k, helix::first_kink + k) = scattering * medium.kink_material[k];
      correction_[helix::first_kink + k] = -track.kinks[k];
    }
  }

  /// How the parameters vary with a quantity that has this gradient, and that quantity's variance.
  struct Lever {
    float covariance[helix::size];
    float variance;
  };

  /// With the covariance C and the gradient H, these are C H^T and H C H^T.
  KOKKOS_FORCEINLINE_FUNCTION Lever lever(const float (&gradient)[helix::size]) const {
    Lever result{};
    DRIFTLINE_UNROLL
    for (int i = 0; i < helix::size; ++i) {
      DRIFTLINE_UNROLL
      for (int j = 0; j < helix::size; ++j) result.covariance[i] += covariance_[index(i, j)] * gradient[j];
      result.variance += gradient[i] * result.covariance[i];
    }
    result.variance = math::max(result.variance, 0.0F);
    return result;
  }

  /// Takes a measurement that exceeds the helix's own value by `residual`.
  KOKKOS_FORCEINLINE_FUNCTION void update(const float (&gradient)[helix::size], const Lever& lever,
                                          float residual, float variance) {
    DRIFTLINE_UNROLL
    for (int i = 0; i < helix::size; ++i) residual -= gradient[i] * correction_[i];
    const float weight = 1 / (lever.variance + variance);
    DRIFTLINE_UNROLL
    for (int i = 0; i < helix::size; ++i) {
      const float gain = lever.covariance[i] * weight;
      correction_[i] += gain * residual;
      DRIFTLINE_UNROLL
      for (int j = 0; j <= i; ++j) at(i, j) -= gain * lever.covariance[j];
    }
  }

  /// Adds the gathered correction to the helix. The covariance stays, so further hits may follow.
  KOKKOS_FORCEINLINE_FUNCTION void apply(Helix& track) {
    Circle& circle = track.circle;
    circle.heading = unit(circle.heading + correction_[helix::azimuth] * left_of(circle.heading));
    circle.curvature += correction_[helix::curvature];
    track.time0 += correction_[helix::time0];
    track.tan_lambda += correction_[helix::tan_lambda];
    DRIFTLINE_UNROLL
    for (int k = 0; k < n_kinks; ++k) track.kinks[k] += correction_[helix::first_kink + k];
    DRIFTLINE_UNROLL
    for (float& each : correction_) each = 0;
  }

 private:
  KOKKOS_FORCEINLINE_FUNCTION static constexpr int index(int i, int j) {
    return i >= j ? i * (i + 1) / 2 + j : j * (j + 1) / 2 + i;
  }
  KOKKOS_FORCEINLINE_FUNCTION float& at(int i, int j) { return covariance_[index(i, j)]; }

  float correction_[helix::size]{};
  float covariance_[helix::size * (helix::size + 1) / 2]{};
};

}  // namespace driftline::tracker
