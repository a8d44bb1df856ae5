// The tubes as kernels see them: ordered by layer and azimuth, and known by their place in that order.
#pragma once

#include "core/context/context.hpp"

namespace driftline::tracker {

/// A point, or a step, across the beam.
struct alignas(8) Flat {
  float x, y;

  friend KOKKOS_FORCEINLINE_FUNCTION Flat operator+(Flat a, Flat b) { return {a.x + b.x, a.y + b.y}; }
  friend KOKKOS_FORCEINLINE_FUNCTION Flat operator-(Flat a, Flat b) { return {a.x - b.x, a.y - b.y}; }
  friend KOKKOS_FORCEINLINE_FUNCTION Flat operator*(float k, Flat a) { return {k * a.x, k * a.y}; }
  friend KOKKOS_FORCEINLINE_FUNCTION float dot(Flat a, Flat b) { return a.x * b.x + a.y * b.y; }
  /// Positive if `b` lies to the left of `a`.
  friend KOKKOS_FORCEINLINE_FUNCTION float cross(Flat a, Flat b) { return a.x * b.y - a.y * b.x; }
  friend KOKKOS_FORCEINLINE_FUNCTION Flat left_of(Flat a) { return {-a.y, a.x}; }
  friend KOKKOS_FORCEINLINE_FUNCTION Flat unit(Flat a) { return 1 / math::sqrt(dot(a, a)) * a; }
};

/// A circle through the origin. A positive curvature turns it to the left.
struct Circle {
  Flat heading;  ///< At the origin.
  float curvature;

  /// How far a point lies to its left, to first order in that distance.
  KOKKOS_FORCEINLINE_FUNCTION float offset(Flat point) const {
    return cross(heading, point) - 0.5F * curvature * dot(point, point);
  }

  /// The gradient of that, which near the circle is its normal.
  KOKKOS_FORCEINLINE_FUNCTION Flat normal(Flat point) const { return left_of(heading) - curvature * point; }

  /// Whether a point lies near the outgoing half.
  KOKKOS_FORCEINLINE_FUNCTION bool passes(Flat point, float within) const {
    return math::fabs(offset(point)) <= within && dot(heading, point) > 0;
  }

  /// The arc from the origin to where the outgoing half passes a point.
  KOKKOS_FORCEINLINE_FUNCTION float path_to(Flat point) const {
    // The divisor is 1 + cos of the angle turned, which vanishes after half a turn.
    constexpr float least_divisor = 0.2F;
    const float half = dot(heading, point) /
                       math::max(2 - curvature * (offset(point) + cross(heading, point)), least_divisor);
    const float q = math::square(curvature * half);
    return 2 * half * (105 + 55 * q) / (105 + q * (90 + 9 * q));  // A Pade form of atan(x) / x, with q = x^2.
  }
};

KOKKOS_FORCEINLINE_FUNCTION float azimuth_of(const Circle& circle) {
  return math::atan2(circle.heading.y, circle.heading.x);
}

/// The bins of azimuth, `Bins` to a turn, in which a circle can pass points between two radii. A point at the
/// radius r and the angle a from the heading has the offset r sin(a) - curvature r^2 / 2, which bounds
/// sin(a).
template <int Bins>
struct Crossing {
  uint32_t begin = 0, end = 0;  ///< They count on past a whole turn, and are equal if it passes none.

  /// `azimuth` is that of its heading.
  KOKKOS_FORCEINLINE_FUNCTION Crossing(const Circle& circle, float azimuth, float within, float r_min,
                                       float r_max) {
    const float inner = 0.5F * circle.curvature * r_min;
    const float outer = 0.5F * circle.curvature * r_max;
    const float slack = within / r_min;
    const float low = math::min(inner, outer) - slack;
    const float high = math::max(inner, outer) + slack;
    if (!(low < 1 && high > -1)) return;
    constexpr float per_radian = Bins / (2 * math::pi);
    constexpr float margin = 0.05F;  // Of a bin, for the roughness of the arcsine.
    begin = static_cast<uint32_t>((azimuth + math::rough_asin(low)) * per_radian + (2 * Bins - margin));
    end = static_cast<uint32_t>((azimuth + math::rough_asin(high)) * per_radian + (2 * Bins + margin)) + 1;
  }

  /// Whether it runs over the azimuth 0.
  KOKKOS_FORCEINLINE_FUNCTION bool wraps() const { return begin / Bins != end / Bins; }
};

/// A wire's tilt and its extent along the beam.
struct alignas(16) Slant {
  Flat slope;  ///< Of the wire, per cm of z.
  float z_min, z_max;
};

/// A layer's run of tubes, and the radii between which their wires lie.
struct alignas(16) StrawLayer {
  uint16_t first, size;
  float r_min, r_max;
  float swing;  ///< How far a wire moves between the middle and its end. It is 0 only in an axial layer.

  KOKKOS_FUNCTION bool skewed() const { return swing > 0; }
};

/// The columns are indexed by a tube's place in that order; `place_of_number` leads there from a hit's tube.
struct StrawLayout {
  /// To a turn. A bin should be narrower than a tube, so that a search tests few tubes in vain.
  static constexpr int azimuth_bins = 1024;

  ConstSpan<Flat> wires;  ///< At `middle_z`.
  ConstSpan<Slant> slants;
  ConstSpan<uint8_t> layer_of, sector_of;
  ConstSpan<StrawLayer> layers;
  ConstSpan<uint16_t> place_of_number;
  ConstSpan<uint16_t> before_azimuth;  ///< For each layer and bin, how many of its wires lie before that bin.
  ConstSpan<uint32_t> neighbour_offsets;
  ConstSpan<uint16_t> neighbours;  ///< The parallel tubes that touch each.
  float middle_z, pitch;
  float r_min, r_max, swing;  ///< Over all layers.
  uint64_t skewed_layers;     ///< A bit for each.

  KOKKOS_FUNCTION int n_tubes() const { return static_cast<int>(wires.size()); }
  KOKKOS_FUNCTION int n_layers() const { return static_cast<int>(layers.size()); }
  KOKKOS_FUNCTION bool is_skewed(int layer) const { return (skewed_layers >> layer & 1) != 0; }
  KOKKOS_FUNCTION bool is_axial(int layer) const {
    return layer >= 0 && layer < n_layers() && !is_skewed(layer);
  }

  /// Calls `visit(tube, wire)`, in the tubes' order, for those of a layer whose wire a circle passes.
  /// `azimuth` is that of its heading. Only the few tubes at the crossing are tested.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_tube_near(int layer, const Circle& circle, float azimuth,
                                                  float within, const Visit& visit) const {
    const StrawLayer tubes = layers[layer];
    const Crossing<azimuth_bins> bins(circle, azimuth, within, tubes.r_min, tubes.r_max);
    const int begin = before_azimuth[layer * azimuth_bins + bins.begin % azimuth_bins];
    const int end = before_azimuth[layer * azimuth_bins + bins.end % azimuth_bins];
    // A window over the azimuth 0 is the layer's first tubes, and then its last.
    const int wrapped = bins.wraps() ? end : -1;
    const int n = end - begin + (wrapped < 0 ? 0 : tubes.size);
    for (int k = 0; k < n; ++k) {
      const int tube = tubes.first + (k < wrapped ? k : begin + k - math::max(wrapped, 0));
      const Flat wire = wires[tube];
      if (circle.passes(wire, within)) visit(tube, wire);
    }
  }
};

/// Sorts the tubes, which must have been checked, and puts their tables on the device. Waits for the copies.
StrawLayout make_straw_layout(const Exec& exec, const Tubes& tubes, Arena& arena);

}  // namespace driftline::tracker
