// The line through a group of points: their mean, and the axis along which they spread most.
#pragma once

#include "tracker/free/helix.hpp"

namespace driftline::tracker::free {

/// A symmetric 3 x 3 matrix.
struct Symmetric {
  float xx, yy, zz, xy, xz, yz;

  KOKKOS_FORCEINLINE_FUNCTION void add_outer(Vec a, float weight) {
    const Vec w = weight * a;
    *this = {xx + w.x * a.x, yy + w.y * a.y, zz + w.z * a.z, xy + w.x * a.y, xz + w.x * a.z, yz + w.y * a.z};
  }
  KOKKOS_FORCEINLINE_FUNCTION void add(const Symmetric& b) {
    *this = {xx + b.xx, yy + b.yy, zz + b.zz, xy + b.xy, xz + b.xz, yz + b.yz};
  }
  KOKKOS_FORCEINLINE_FUNCTION Symmetric scaled(float f) const {
    return {f * xx, f * yy, f * zz, f * xy, f * xz, f * yz};
  }
  KOKKOS_FORCEINLINE_FUNCTION Vec times(Vec a) const {
    return {xx * a.x + xy * a.y + xz * a.z, xy * a.x + yy * a.y + yz * a.z, xz * a.x + yz * a.y + zz * a.z};
  }
  KOKKOS_FORCEINLINE_FUNCTION float trace() const { return xx + yy + zz; }
  KOKKOS_FORCEINLINE_FUNCTION float along(Vec a) const { return dot(a, times(a)); }

  /// The eigenvector of the largest eigenvalue. Each squaring doubles that one's lead over the others, until
  /// every column is a multiple of it. No eigenvalue may be negative.
  KOKKOS_FUNCTION Vec principal_axis() const {
    constexpr int squarings = 4;
    if (!(trace() > 0)) return {0, 0, 1};
    Symmetric m = scaled(1 / trace());
    for (int i = 0; i < squarings; ++i) {
      const Vec x = m.times({m.xx, m.xy, m.xz});
      const Vec y = m.times({m.xy, m.yy, m.yz});
      m = {x.x, y.y, m.xz * m.xz + m.yz * m.yz + m.zz * m.zz, x.y, x.z, y.z};
    }
    return unit(m.xx >= m.yy && m.xx >= m.zz ? Vec{m.xx, m.xy, m.xz}
                : m.yy >= m.zz               ? Vec{m.xy, m.yy, m.yz}
                                             : Vec{m.xz, m.yz, m.zz});
  }
};

/// Sums over offsets from some place near the points.
struct Moments {
  float count = 0;
  Vec sum{};
  Symmetric squares{};

  KOKKOS_FORCEINLINE_FUNCTION void add(Vec offset) {
    ++count;
    sum = sum + offset;
    squares.add_outer(offset, 1);
  }
  KOKKOS_FORCEINLINE_FUNCTION void add(const Moments& other) {
    count += other.count;
    sum = sum + other.sum;
    squares.add(other.squares);
  }

  KOKKOS_FORCEINLINE_FUNCTION Vec mean() const { return (1 / count) * sum; }
  KOKKOS_FORCEINLINE_FUNCTION Symmetric covariance() const {
    Symmetric result = squares.scaled(1 / count);
    result.add_outer(mean(), -1);
    return result;
  }
};

}  // namespace driftline::tracker::free
