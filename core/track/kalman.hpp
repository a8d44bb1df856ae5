// The track model and the steps of the Kalman filter, after R. Fruehwirth, Nucl. Instrum. Meth. A 262 (1987)
// 444. They know nothing of hits, rows or memory.
//
// A track is a helix, described where it crosses a plane of constant x by five parameters and their
// covariance C. The filter alternates two steps. `propagate` moves the parameters along the helix, and C to
// F C F^T + Q, where F is the step's Jacobian and Q the scattering. `kalman_update` then weighs in a measured
// y and z. The bending plane (y, sin phi, q/pT) and the drift direction (z, tan lambda) are filtered apart:
// nine covariance terms, and no matrix to invert. docs/method.md draws the coordinates.
//
// `Real` is a number, or lanes of them. A step leaves the lanes in which it is not `wanted` exactly as they
// were.
#pragma once

#include "core/base/physics.hpp"
#include "policies/simd/lanes.hpp"

namespace driftline {

/// More than any chi2, cost or charge, yet finite. A NaN is not less than it, so `x < unbounded` tests x.
inline constexpr float unbounded = 1e30F;

/// In (c/GeV)^2: the widest variance of q/pT that a fit starts from, which is that of a pT of 10 MeV/c.
inline constexpr float widest_q_variance = 1e4F;

/// The curvature in 1/cm is q/pT times this.
KOKKOS_INLINE_FUNCTION constexpr float bend_of(float bz) { return static_cast<float>(bend_per_kg) * bz; }

template <class Real>
struct Covariance {
  Real y_y, y_sin, sin_sin, y_q, sin_q, q_q;
  Real z_z, z_tan, tan_tan;
};

template <class Real>
struct State {
  Real x, y, z, sin_phi, tan_lambda, q_over_pt;
  Covariance<Real> cov;

  KOKKOS_FUNCTION Real cos_phi() const { return math::sqrt(1 - sin_phi * sin_phi); }
};

/// Calls `visit` with the same number of each of the states, for every one of their numbers.
template <class Visit, class... States>
KOKKOS_FORCEINLINE_FUNCTION void each_term(const Visit& visit, States&... s) {
  visit(s.x...);
  visit(s.y...);
  visit(s.z...);
  visit(s.sin_phi...);
  visit(s.tan_lambda...);
  visit(s.q_over_pt...);
  visit(s.cov.y_y...);
  visit(s.cov.y_sin...);
  visit(s.cov.sin_sin...);
  visit(s.cov.y_q...);
  visit(s.cov.sin_q...);
  visit(s.cov.q_q...);
  visit(s.cov.z_z...);
  visit(s.cov.z_tan...);
  visit(s.cov.tan_tan...);
}

/// What the gas does to a track, for each cm of its path as seen along z.
template <class Real>
struct Material {
  Real scattering = 0;  ///< The variance of the angle in either plane.
  Real slowing = 0;     ///< The relative rise of |q/pT|.
};

/// Adds the effect of a path through material, which is negative against the flight.
///
/// Scattering by an angle t turns lambda by t, or phi by t / cos(lambda). So sin(phi) changes by
/// t cos(phi) / cos(lambda), tan(lambda) by t / cos^2(lambda) and, as p stays, q/pT by t tan(lambda) q/pT.
/// The correlation of the last two is left out.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION void traverse(State<Real>& state, const Material<Real>& material,
                                          Same<Real> path) {
  const Real scattering = material.scattering * math::fabs(path);
  const Real secant2_lambda = 1 + state.tan_lambda * state.tan_lambda;
  state.cov.sin_sin += scattering * secant2_lambda * (1 - state.sin_phi * state.sin_phi);
  state.cov.tan_tan += scattering * secant2_lambda * secant2_lambda;
  state.cov.q_q += scattering * math::square(state.tan_lambda * state.q_over_pt);
  state.q_over_pt *= 1 + material.slowing * path;
}

/// Moves to another x. A particle flies towards larger x, so it loses energy that way. Fails, leaving
/// the state as it was, if |sin phi| would pass `max_sin`.
///
/// Write s and c for sin(phi) and cos(phi), 0 and 1 for before and after, and k = bend q/pT for the
/// curvature. Along the arc l, dphi/dl = k and dx/dl = c, so ds/dx = k. The chord runs at the mean angle
/// m = (phi0 + phi1) / 2, with tan m = (s0 + s1) / (c0 + c1). Hence
///
///   s1 = s0 + k dx,    y1 = y0 + dx tan m,    z1 = z0 + l tan(lambda),
///   l = chord asin(h) / h,    chord = dx / cos m,    h = k chord / 2,
///
/// where three terms of its series stand for asin(h) / h. None of this divides by k, which may be 0.
///
/// For the Jacobian F: dphi = ds / c at either end, so dm/ds0 = (1/c0 + 1/c1) / 2 and dm/dk = dx / (2 c1).
/// With d(tan m)/dm = 2 (1 + c0 c1 + s0 s1) / (c0 + c1)^2, the terms off its unit diagonal are
///
///   dy1/ds0          = dx (1 + c0 c1 + s0 s1) / (c0 c1 (c0 + c1))     y_by_sin
///   ds1/d(q/pT)      = bend dx                                        sin_by_q
///   dy1/d(q/pT)      = y_by_sin sin_by_q c0 / (c0 + c1)               y_by_q
///   dz1/dtan(lambda) = l                                              arc
///
/// That l depends on s0 and q/pT is left out, which keeps the two planes apart. Then C becomes F C F^T,
/// written out term by term, and `traverse` adds the noise.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION MaskOf<Real> propagate(State<Real>& state, Same<Real> x, Same<Real> bend,
                                                   const Material<Real>& material, Same<Real> max_sin,
                                                   MaskOf<Real> wanted = true) {
  const Real s0 = state.sin_phi;
  const Real full_turn = bend * state.q_over_pt * (x - state.x);
  const MaskOf<Real> able = wanted && math::max(s0 * s0, math::square(s0 + full_turn)) < max_sin * max_sin;
  if (!any_lane(able)) return able;
  const Real dx = pick(able, x - state.x, 0);
  const Real turn = pick(able, full_turn, 0);
  const Real s1 = s0 + turn;
  const Real c0 = math::sqrt(1 - s0 * s0);
  const Real c1 = math::sqrt(1 - s1 * s1);
  const Real inverse = 1 / (c0 * c1 * (c0 + c1));  // One division serves for all three factors.
  const Real over_sum = inverse * c0 * c1;
  const Real slope = (s0 + s1) * over_sum;
  const Real secant2 = 1 + slope * slope;
  const Real half_angle2 = Real(0.25) * turn * turn * secant2;
  const Real arc = dx * math::sqrt(secant2) * (1 + half_angle2 * (Real(1) / 6 + Real(3) / 40 * half_angle2));

  state.x = pick(able, x, state.x);
  state.y += dx * slope;
  state.z += arc * state.tan_lambda;
  state.sin_phi = s1;

  const Real lever = dx * (1 + c0 * c1 + s0 * s1) * inverse;
  const Real y_by_sin = lever;
  const Real sin_by_q = bend * dx;
  const Real y_by_q = lever * c0 * over_sum * sin_by_q;
  Covariance<Real>& c = state.cov;
  // These three are terms of F C, and the lines after them multiply by F^T.
  const Real y_q = c.y_q + y_by_sin * c.sin_q + y_by_q * c.q_q;
  const Real y_sin = c.y_sin + y_by_sin * c.sin_sin + y_by_q * c.sin_q;
  const Real sin_q = c.sin_q + sin_by_q * c.q_q;
  c.y_y += y_by_sin * (c.y_sin + y_sin) + y_by_q * (c.y_q + y_q);
  c.y_sin = y_sin + sin_by_q * y_q;
  c.y_q = y_q;
  c.sin_sin += sin_by_q * (c.sin_q + sin_q);
  c.sin_q = sin_q;
  const Real z_tan = c.z_tan + arc * c.tan_tan;
  c.z_z += arc * (c.z_tan + z_tan);
  c.z_tan = z_tan;

  traverse(state, material, arc);
  return able;
}

/// How far in x from `centre` a track runs outwards through a circle round (`centre`, 0). `meets` becomes
/// false in the lanes in which it never does.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real x_on_circle(const State<Real>& state, Same<Real> bend, Same<Real> centre,
                                             float radius, MaskOf<Real>& meets) {
  // Two circles cross on a line: the points whose product with `normal` is `height`.
  const Real curvature = bend * state.q_over_pt;
  const Real x = state.x - centre;
  const Real normal_x = curvature * x - state.sin_phi;
  const Real normal_y = curvature * state.y + state.cos_phi();
  const Real norm = normal_x * normal_x + normal_y * normal_y;
  const Real height = Real(0.5) * curvature * (radius * radius - x * x - state.y * state.y) + x * normal_x +
                      state.y * normal_y;
  const Real room = radius * radius * norm - height * height;
  meets = meets && room > 0;
  return pick(meets, (height * normal_x + math::sqrt(math::max(room, Real(0))) * normal_y) / norm, x);
}

/// Turns the frame about z by the angle with this cosine and sine. Fails, leaving the state as it was,
/// if the track would not run towards larger x there with |sin phi| below `max_sin`.
///
/// Only the frame's phi changes, from phi0 to phi1, so ds1/ds0 = c1 / c0. A track that is off by dy in the
/// old plane is off by c0 dy across its flight, and so by dy c0 / c1 in the new plane. The two factors cancel
/// in `y_sin`. What sin(phi) and z do on the short way from one plane to the other is left out.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION MaskOf<Real> rotate(State<Real>& state, Same<Real> cos, Same<Real> sin,
                                                Same<Real> max_sin, MaskOf<Real> wanted = true) {
  const Real c0 = state.cos_phi();
  const Real c1 = c0 * cos + state.sin_phi * sin;
  const Real s1 = state.sin_phi * cos - c0 * sin;
  const MaskOf<Real> able = wanted && c0 > 0 && c1 > 0 && math::fabs(s1) < max_sin;
  const Real x = state.x;
  state.x = pick(able, x * cos + state.y * sin, x);
  state.y = pick(able, state.y * cos - x * sin, state.y);
  state.sin_phi = pick(able, s1, state.sin_phi);
  const Real y_scale = pick(able, c0 / c1, 1);
  const Real sin_scale = pick(able, c1 / c0, 1);
  state.cov.y_y *= y_scale * y_scale;
  state.cov.y_q *= y_scale;
  state.cov.sin_sin *= sin_scale * sin_scale;
  state.cov.sin_q *= sin_scale;
  return able;
}

/// A position in a row, measured or expected.
template <class Real>
struct Point {
  Real y, z, var_y, var_z;
};

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Point<Real> position(const State<Real>& state) {
  return {state.y, state.z, state.cov.y_y, state.cov.z_z};
}

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real chi2_between(const Point<Real>& a, const Point<Real>& b) {
  return math::square(a.y - b.y) / (a.var_y + b.var_y) + math::square(a.z - b.z) / (a.var_z + b.var_z);
}

/// The weighted mean of two independent estimates.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Point<Real> combine(const Point<Real>& a, const Point<Real>& b) {
  const Real to_b_y = a.var_y / (a.var_y + b.var_y);
  const Real to_b_z = a.var_z / (a.var_z + b.var_z);
  return {a.y + to_b_y * (b.y - a.y), a.z + to_b_z * (b.z - a.z), to_b_y * b.var_y, to_b_z * b.var_z};
}

/// Takes in a measurement at the state's x, and returns its chi2.
///
/// In each plane the measurement is the first parameter itself, H = (1, 0, ...), with a variance V. So the
/// gain K = C H^T / (H C H^T + V) is the first column of C over a number. For y, and any parameters a and b:
///
///   r = y_measured - y,    w = 1 / (C_yy + V),    K_a = C_ya w,
///   a += K_a r,    C_ab -= K_a C_yb,    chi2 = r^2 w.
///
/// Where a is y, the difference C_yb - C_yy w C_yb equals C_yb V w. It is taken as that product, which loses
/// no digits when C_yy is far above V, as it is at a fit's first hits. The same holds for z.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real kalman_update(State<Real>& state, const Point<Real>& measured,
                                               MaskOf<Real> wanted = true) {
  Covariance<Real>& c = state.cov;
  const Real weight_y = pick(wanted, 1 / (c.y_y + measured.var_y), 0);
  const Real dy = pick(wanted, measured.y - state.y, 0);
  const Real gain_sin = c.y_sin * weight_y;
  const Real gain_q = c.y_q * weight_y;
  state.y += c.y_y * weight_y * dy;
  state.sin_phi += gain_sin * dy;
  state.q_over_pt += gain_q * dy;
  c.sin_sin -= gain_sin * c.y_sin;
  c.sin_q -= gain_sin * c.y_q;
  c.q_q -= gain_q * c.y_q;
  const Real keep_y = pick(wanted, measured.var_y * weight_y, 1);
  c.y_y *= keep_y;
  c.y_sin *= keep_y;
  c.y_q *= keep_y;

  const Real weight_z = pick(wanted, 1 / (c.z_z + measured.var_z), 0);
  const Real dz = pick(wanted, measured.z - state.z, 0);
  const Real gain_tan = c.z_tan * weight_z;
  state.z += c.z_z * weight_z * dz;
  state.tan_lambda += gain_tan * dz;
  c.tan_tan -= gain_tan * c.z_tan;
  const Real keep_z = pick(wanted, measured.var_z * weight_z, 1);
  c.z_z *= keep_z;
  c.z_tan *= keep_z;
  return dy * dy * weight_y + dz * dz * weight_z;
}

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION void scale_covariance(State<Real>& state, Same<Real> f) {
  const Covariance<Real> c = state.cov;
  state.cov = {f * c.y_y, f * c.y_sin, f * c.sin_sin, f * c.y_q,    f * c.sin_q,
               f * c.q_q, f * c.z_z,   f * c.z_tan,   f * c.tan_tan};
}

/// Prepares a fitted state for another pass over the same hits. The errors become so large that the
/// old fit has no weight in the new one, yet small enough to keep the filter near the right helix.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION void reset_covariance(State<Real>& fitted, MaskOf<Real> wanted = true) {
  // The old errors are taken five times as wide, within these bounds. All were chosen on simulated frames.
  constexpr int inflation = 25;
  constexpr int position_variance = 1;  // cm^2
  constexpr double least_sin_sin = 0.002;
  constexpr double most_sin_sin = 0.02;
  constexpr double least_tan_tan = 0.005;
  constexpr int most_tan_tan = 1;
  constexpr double least_q_q = 0.25;        // (c/GeV)^2
  constexpr double least_relative_q = 0.1;  // An error, which adds to that in quadrature.
  if (!any_lane(wanted)) return;
  const Covariance<Real> old = fitted.cov;
  State<Real> state = fitted;
  state.cov = {};
  state.cov.y_y = state.cov.z_z = position_variance;
  state.cov.sin_sin = math::clamp(inflation * old.sin_sin, Real(least_sin_sin), Real(most_sin_sin));
  state.cov.tan_tan = math::clamp(inflation * old.tan_tan, Real(least_tan_tan), Real(most_tan_tan));
  state.cov.q_q = math::clamp(inflation * old.q_q,
                              Real(least_q_q) + math::square(Real(least_relative_q) * state.q_over_pt),
                              Real(widest_q_variance));
  each_term([&](Real& to, const Real& from) { to = pick(wanted, from, to); }, fitted, state);
}

/// Whether every number is finite and the covariance is positive definite.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION bool is_sound(const State<Real>& state) {
  constexpr double most_size = 1e20;  // Far above any track's. An infinity or a NaN is not below it.
  const Covariance<Real>& c = state.cov;
  const Real sin_sin = c.sin_sin - c.y_sin * c.y_sin / c.y_y;
  const Real sin_q = c.sin_q - c.y_sin * c.y_q / c.y_y;
  const Real q_q = c.q_q - c.y_q * c.y_q / c.y_y;
  const Real size = math::fabs(state.y) + math::fabs(state.z) + math::fabs(state.tan_lambda) +
                    math::fabs(state.q_over_pt) + c.y_y + c.sin_sin + c.q_q + c.z_z + c.tan_tan;
  return size < Real(most_size) && math::fabs(state.sin_phi) < 1 && c.y_y > 0 && sin_sin > 0 &&
         sin_sin * q_q > sin_q * sin_q && c.z_z > 0 && c.z_z * c.tan_tan > c.z_tan * c.z_tan;
}

using TrackState = State<float>;

}  // namespace driftline
