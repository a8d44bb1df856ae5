// The track model and the steps of the Kalman filter. They know nothing of hits, rows or memory.
//
// A track is a helix, described where it crosses a plane of constant x. The bending plane
// (y, sin phi, q/pT) and the drift direction (z, tan lambda) are filtered apart: nine covariance
// terms, and no matrix to invert.
//
// `Real` is a number, or lanes of them. A step leaves the lanes in which it is not `wanted` exactly as they
// were.
#pragma once

#include "core/base/physics.hpp"
#include "policies/simd/lanes.hpp"

namespace driftline {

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
  if (!any_lane(wanted)) return;
  const Covariance<Real> old = fitted.cov;
  State<Real> state = fitted;
  state.cov = {};
  state.cov.y_y = state.cov.z_z = 1;
  state.cov.sin_sin = math::clamp(25 * old.sin_sin, Real(0.002), Real(0.02));
  state.cov.tan_tan = math::clamp(25 * old.tan_tan, Real(0.005), Real(1));
  state.cov.q_q =
      math::clamp(25 * old.q_q, Real(0.25) + math::square(Real(0.1) * state.q_over_pt), Real(1e4));
  each_term([&](Real& to, const Real& from) { to = pick(wanted, from, to); }, fitted, state);
}

/// Whether every number is finite and the covariance is positive definite.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION bool is_sound(const State<Real>& state) {
  const Covariance<Real>& c = state.cov;
  const Real sin_sin = c.sin_sin - c.y_sin * c.y_sin / c.y_y;
  const Real sin_q = c.sin_q - c.y_sin * c.y_q / c.y_y;
  const Real q_q = c.q_q - c.y_q * c.y_q / c.y_y;
  const Real size = math::fabs(state.y) + math::fabs(state.z) + math::fabs(state.tan_lambda) +
                    math::fabs(state.q_over_pt) + c.y_y + c.sin_sin + c.q_q + c.z_z + c.tan_tan;
  return size < Real(1e20) && math::fabs(state.sin_phi) < 1 && c.y_y > 0 && sin_sin > 0 &&
         sin_sin * q_q > sin_q * sin_q && c.z_z > 0 && c.z_z * c.tan_tan > c.z_tan * c.z_tan;
}

using TrackState = State<float>;

}  // namespace driftline
