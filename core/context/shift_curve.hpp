// One line of a distortion map, across the pads or along the drift, and its inverse.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace driftline {

/// x, y and z, and a fourth number that lets a compiler take them in one instruction.
struct alignas(16) Shift {
  std::array<float, 4> values;

  float operator[](int axis) const { return values[axis]; }
  friend Shift operator+(Shift a, const Shift& b) {
    for (size_t i = 0; i < a.values.size(); ++i) a.values[i] += b.values[i];
    return a;
  }
  friend Shift operator*(float factor, Shift a) {
    for (float& value : a.values) value *= factor;
    return a;
  }
  friend Shift operator-(const Shift& a, const Shift& b) { return a + -1.0F * b; }
};

/// Shifts at evenly spaced knots. Between them it is a Catmull-Rom spline whose end pieces are parabolas, and
/// beyond them a straight line.
class ShiftCurve {
 public:
  /// `knot(k)` gives each of at least two.
  template <class KnotAt>
  void set(int n, const KnotAt& knot) {
    const auto end_slope = [&](int end, int inwards) {
      const Shift first = knot(end + inwards) - knot(end);
      const Shift second = n > 2 ? knot(end + 2 * inwards) - knot(end + inwards) : first;
      return static_cast<float>(inwards) * (1.5F * first - 0.5F * second);
    };
    pieces_.resize(n + 1);
    Shift slope = end_slope(0, 1);
    pieces_.front() = {knot(0) - slope, slope, {}, {}};
    for (int k = 0; k + 1 < n; ++k) {
      const Shift rise = knot(k + 1) - knot(k);
      const Shift next = k + 2 < n ? 0.5F * (knot(k + 2) - knot(k)) : end_slope(n - 1, -1);
      pieces_[k + 1] = {knot(k), slope, 3 * rise - 2 * slope - next, slope + next - 2 * rise};
      slope = next;
    }
    pieces_.back() = {knot(n - 1), slope, {}, {}};
    last_ = static_cast<float>(n);
  }

  /// The place counts in knots.
  Shift at(float place) const {
    const auto piece = static_cast<int>(std::min(std::max(place + 1, 0.0F), last_));
    const float t = place + 1 - static_cast<float>(piece);
    const std::array<Shift, 4>& c = pieces_[piece];
    return c[0] + t * c[1] + t * t * (c[2] + t * c[3]);
  }

  /// The inverse, by fixed-point iteration: for each of n true positions, the shift that leads there.
  /// `place_of(i, shift)` says where a cluster from position i seems to be, if its shift along `axis` is
  /// that. `shifts` comes with the first guesses. Returns whether all have settled.
  template <class PlaceOf>
  bool invert(int axis, const PlaceOf& place_of, Shift* shifts, int n) const {
    constexpr float tolerance = 0.003F;  // In cm, well below a cluster's error.
    constexpr int most_steps = 40;  // Each step shrinks the error by the map's slope, which must be below 1.
    const auto settles = [&](int i) {
      const float before = shifts[i][axis];
      shifts[i] = at(place_of(i, before));
      return std::fabs(shifts[i][axis] - before) < tolerance;
    };
    // The first step is made for all, so that a processor can overlap them.
    for (int i = 0; i < n; ++i) settles(i);
    for (int i = 0; i < n; ++i) {
      for (int step = 0; !settles(i); ++step) {
        if (step == most_steps) return false;
      }
    }
    return true;
  }

 private:
  std::vector<std::array<Shift, 4>> pieces_;  ///< Coefficients, from the line before the first knot on.
  float last_ = 0;
};

}  // namespace driftline
