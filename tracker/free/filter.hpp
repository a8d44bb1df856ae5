// A Kalman filter in path length, which has no preferred direction. Its state is a helix. The errors are
// those of five numbers: the shifts a and c along two axes u and v across the track, the tilts alpha and beta
// towards them, and the turn k. The axes are carried round z with the track. With b = (b_u, b_v, b_t) the z
// axis in that frame, small errors grow along the path as
//
//   a' = alpha + k b_t c        alpha' =  b_v (dk - k l)
//   c' = beta  - k b_t a        beta'  = -b_u (dk - k l),   where l = k (b_v a - b_u c).
//
// The second terms on the left come from the turning of the axes. l is the rate at which a shifted track gets
// ahead, and so has turned further when it crosses the same plane. These are the curvilinear equations of
// Strandlie and Wittek (NIM A566, 2006, 687), but for axes that stay regular where a track runs along the
// field.
#pragma once

#include "tracker/free/helix.hpp"

namespace driftline::tracker::free {

/// The variances that a cm of path adds: to each tilt, and to the turn.
struct Noise {
  float tilt, turn;
};

/// How well a point agrees with a track.
struct Agreement {
  float chi2;
  float variances;  ///< The product of those of its two residuals.
};

class Filter {
 public:
  static constexpr int n = 5;
  enum Index { shift_u, shift_v, tilt_u, tilt_v, turn };

  Helix helix;

  Filter() = default;
  KOKKOS_FUNCTION Filter(const Helix& start, float shift_error, float tilt_error, float turn_error)
      : helix(start), u_(Across(start.direction).level), cov_{} {
    cov_[shift_u][shift_u] = cov_[shift_v][shift_v] = shift_error * shift_error;
    cov_[tilt_u][tilt_u] = cov_[tilt_v][tilt_v] = tilt_error * tilt_error;
    cov_[turn][turn] = turn_error * turn_error;
  }

  /// Moves by a path of either sign.
  KOKKOS_FUNCTION void advance(float path, Noise noise) {
    // The series below is good to a per cent up to this angle.
    constexpr float largest_angle = 0.4F;
    constexpr float most_steps = 16;
    const int steps =
        1 + static_cast<int>(math::clamp(math::fabs(path * helix.turn) / largest_angle, 0.0F, most_steps));
    for (int i = 0; i < steps; ++i) step(path / static_cast<float>(steps), noise);
  }

  /// Sets the turn, whose error grows by a factor.
  KOKKOS_FUNCTION void change_turn(float value, float factor) {
    helix.turn = value;
    for (auto& row : cov_) row[turn] *= factor;
    for (Real& term : cov_[turn]) term *= factor;
  }

  /// Lets the errors grow, and keeps their shape.
  KOKKOS_FUNCTION void loosen(float factor) {
    for (auto& row : cov_) {
      for (Real& term : row) term *= factor;
    }
  }

  /// Turns round. u stays and v changes its sign, and so do the tilt towards u and the turn.
  KOKKOS_FUNCTION void reverse() {
    helix = helix.reversed();
    const auto sign = [](int i) { return i == shift_u || i == tilt_v ? 1 : -1; };
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < n; ++j) cov_[i][j] *= sign(i) * sign(j);
    }
  }

  /// The variances of the shifts, or with `tilt_u` of the tilts.
  KOKKOS_FUNCTION Pair variances(const Across& across, Index first = shift_u) const {
    const Real c = dot(across.level, u_);
    const Real s = dot(across.level, v());
    const Real uu = cov_[first][first];
    const Real vv = cov_[first + 1][first + 1];
    const Real level = c * c * uu + 2 * c * s * cov_[first][first + 1] + s * s * vv;
    return {static_cast<float>(level), static_cast<float>(uu + vv - level)};
  }
  KOKKOS_FUNCTION float turn_variance() const { return static_cast<float>(cov_[turn][turn]); }

  /// Takes in a point that lies off the track by those residuals. One beyond `outlier_chi2` has its variance
  /// raised until it is not, so that it pulls no harder than that.
  KOKKOS_FUNCTION Agreement update(const Across& across, Pair residual, Pair variance, float outlier_chi2) {
    const Vec v = this->v();
    const Real c = dot(across.level, u_);
    const Real s = dot(across.level, v);
    Real change[n] = {};
    Agreement agreement{0, 1};
    update(c, s, residual.level, variance.level, outlier_chi2, change, agreement);
    update(-s, c, residual.steep, variance.steep, outlier_chi2, change, agreement);
    const auto part = [&](Index i) { return static_cast<float>(change[i]); };
    helix.place = helix.place + part(shift_u) * u_ + part(shift_v) * v;
    helix.direction = unit(helix.direction + part(tilt_u) * u_ + part(tilt_v) * v);
    helix.turn += part(turn);
    u_ = unit(u_ - dot(u_, helix.direction) * helix.direction);
    return agreement;
  }

  /// The same for a point beside the track's place.
  KOKKOS_FUNCTION Agreement update(Vec point, Pair variance, float outlier_chi2) {
    const Across across(helix.direction);
    const Vec off = point - helix.place;
    return update(across, {dot(off, across.level), dot(off, across.steep)}, variance, outlier_chi2);
  }

  /// The lower triangle, by rows, with the axes of `Across` for u and v, and the turn times a factor.
  KOKKOS_FUNCTION void write_covariance(float turn_factor, float* terms) const {
    const Vec level = Across(helix.direction).level;
    const Real c = dot(level, u_);
    const Real s = dot(level, v());
    const Real rows[n][n] = {
        {c, s, 0, 0, 0}, {-s, c, 0, 0, 0}, {0, 0, c, s, 0}, {0, 0, -s, c, 0}, {0, 0, 0, 0, turn_factor}};
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j <= i; ++j) {
        Real sum = 0;
        for (int k = 0; k < n * n; ++k) sum += rows[i][k / n] * cov_[k / n][k % n] * rows[j][k % n];
        *terms++ = static_cast<float>(sum);
      }
    }
  }

 private:
  /// A long straight track shrinks the variance of its turn by more than a float's seven digits.
  using Real = double;

  KOKKOS_FORCEINLINE_FUNCTION Vec v() const { return cross(helix.direction, u_); }

  /// The equations at the top, over one step.
  struct Growth {
    Real h, k_bt, bu, bv, k2;

    /// The tilts change first by half, then the shifts, and then the tilts by the rest: the leapfrog method.
    KOKKOS_FORCEINLINE_FUNCTION void apply(Real& a, Real& c, Real& alpha, Real& beta, Real dk) const {
      const auto kick = [&] {
        const Real bending = h / 2 * (dk - k2 * (bv * a - bu * c));
        alpha += bv * bending;
        beta -= bu * bending;
      };
      kick();
      const Real middle_a = a + h / 2 * (alpha + k_bt * c);
      const Real middle_c = c + h / 2 * (beta - k_bt * a);
      a += h * (alpha + k_bt * middle_c);
      c += h * (beta - k_bt * middle_a);
      kick();
    }
  };

  KOKKOS_FORCEINLINE_FUNCTION void step(float path, Noise noise) {
    const Growth growth{path, helix.turn * helix.direction.z, u_.z, v().z, helix.turn * helix.turn};
    // F C, and then F (F C)^T. The last row of F is that of the unit matrix.
    for (int j = 0; j < n; ++j) growth.apply(cov_[0][j], cov_[1][j], cov_[2][j], cov_[3][j], cov_[turn][j]);
    for (int i = 0; i < n; ++i) {
      for (int j = 0; j < i; ++j) {
        const Real lower = cov_[i][j];
        cov_[i][j] = cov_[j][i];
        cov_[j][i] = lower;
      }
    }
    for (int j = 0; j < turn; ++j)
      growth.apply(cov_[0][j], cov_[1][j], cov_[2][j], cov_[3][j], cov_[turn][j]);
    for (int i = 0; i < turn; ++i) cov_[i][turn] = cov_[turn][i];

    const Real scattered = noise.tilt * math::fabs(path);
    for (int shift = shift_u; shift <= shift_v; ++shift) {
      const int tilt = shift + tilt_u;
      cov_[shift][shift] += scattered * path * path / 3;
      cov_[shift][tilt] += scattered * path / 2;
      cov_[tilt][shift] += scattered * path / 2;
      cov_[tilt][tilt] += scattered;
    }
    cov_[turn][turn] += noise.turn * math::fabs(path);

    const Arc arc(helix.turn * path);
    helix = helix.at(path, arc);
    u_ = turned(u_, arc.cos, arc.sin);
  }

  /// For one residual, along c u + s v.
  KOKKOS_FORCEINLINE_FUNCTION void update(Real c, Real s, Real residual, Real variance, Real outlier_chi2,
                                          Real (&change)[n], Agreement& agreement) {
    Real gain[n];
    for (int i = 0; i < n; ++i) gain[i] = c * cov_[shift_u][i] + s * cov_[shift_v][i];
    residual -= c * change[shift_u] + s * change[shift_v];
    const Real total =
        math::max(variance + c * gain[shift_u] + s * gain[shift_v], residual * residual / outlier_chi2);
    const Real weight = 1 / total;
    for (int i = 0; i < n; ++i) {
      change[i] += gain[i] * weight * residual;
      for (int j = 0; j < n; ++j) cov_[i][j] -= gain[i] * weight * gain[j];
    }
    agreement.chi2 += static_cast<float>(residual * residual * weight);
    agreement.variances *= static_cast<float>(total);
  }

  Vec u_;
  Real cov_[n][n];
};

}  // namespace driftline::tracker::free
