// The track model and the steps of the Kalman filter. They know nothing of hits, rows or memory.
//
// A track is a helix, described where it crosses a plane of constant x. The bending plane
// (y, sin phi, q/pT) and the drift direction (z, tan lambda) are filtered apart: nine covariance
// terms, and no matrix to invert.
#pragma once

#include "policies/math.hpp"

namespace driftline {

/// The curvature in 1/cm is q/pT times this.
KOKKOS_INLINE_FUNCTION constexpr float bend_of(float bz) { return -2.99792458e-4F * bz; }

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

/// What the gas does to a track, for each cm of its path as seen along z.
template <class Real>
struct Material {
  Real scattering = 0;  ///< The variance of the angle in either plane.
  Real slowing = 0;     ///< The relative rise of |q/pT|.
};

/// Moves to another x. A particle flies towards larger x, so it loses energy that way. Fails, leaving
/// the state as it was, if |sin phi| would pass `max_sin`.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION bool propagate(State<Real>& state, Real x, Real bend,
                                           const Material<Real>& material, Real max_sin) {
  const Real dx = x - state.x;
  const Real turn = bend * state.q_over_pt * dx;
  const Real s0 = state.sin_phi;
  const Real s1 = s0 + turn;
  if (!(math::max(s0 * s0, s1 * s1) < max_sin * max_sin)) return false;
  const Real c0 = math::sqrt(1 - s0 * s0);
  const Real c1 = math::sqrt(1 - s1 * s1);
  const Real inverse = 1 / (c0 * c1 * (c0 + c1));  // One division serves for all three factors.
  const Real over_sum = inverse * c0 * c1;
  const Real slope = (s0 + s1) * over_sum;
  const Real secant2 = 1 + slope * slope;
  const Real half_angle2 = Real(0.25) * turn * turn * secant2;
  const Real arc = dx * math::sqrt(secant2) * (1 + half_angle2 * (Real(1) / 6 + Real(3) / 40 * half_angle2));

  state.x = x;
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

  const Real scattering = material.scattering * math::fabs(arc);
  const Real secant2_lambda = 1 + state.tan_lambda * state.tan_lambda;
  c.sin_sin += scattering * secant2_lambda * c1 * c1;
  c.tan_tan += scattering * secant2_lambda * secant2_lambda;
  c.q_q += scattering * math::square(state.tan_lambda * state.q_over_pt);
  state.q_over_pt *= 1 + material.slowing * arc;
  return true;
}

/// Turns the frame about z by the angle with this cosine and sine. Fails, leaving the state as it was,
/// if the track would not run towards larger x there with |sin phi| below `max_sin`.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION bool rotate(State<Real>& state, Real cos, Real sin, Real max_sin) {
  const Real c0 = state.cos_phi();
  const Real c1 = c0 * cos + state.sin_phi * sin;
  const Real s1 = state.sin_phi * cos - c0 * sin;
  if (!(c0 > 0 && c1 > 0 && math::fabs(s1) < max_sin)) return false;
  const Real x = state.x;
  state.x = x * cos + state.y * sin;
  state.y = state.y * cos - x * sin;
  state.sin_phi = s1;
  const Real y_scale = c0 / c1;
  const Real sin_scale = c1 / c0;
  state.cov.y_y *= y_scale * y_scale;
  state.cov.y_q *= y_scale;
  state.cov.sin_sin *= sin_scale * sin_scale;
  state.cov.sin_q *= sin_scale;
  return true;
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
KOKKOS_FORCEINLINE_FUNCTION Real update(State<Real>& state, const Point<Real>& measured) {
  Covariance<Real>& c = state.cov;
  const Real weight_y = 1 / (c.y_y + measured.var_y);
  const Real dy = measured.y - state.y;
  const Real gain_sin = c.y_sin * weight_y;
  const Real gain_q = c.y_q * weight_y;
  state.y += c.y_y * weight_y * dy;
  state.sin_phi += gain_sin * dy;
  state.q_over_pt += gain_q * dy;
  c.sin_sin -= gain_sin * c.y_sin;
  c.sin_q -= gain_sin * c.y_q;
  c.q_q -= gain_q * c.y_q;
  const Real keep_y = measured.var_y * weight_y;
  c.y_y *= keep_y;
  c.y_sin *= keep_y;
  c.y_q *= keep_y;

  const Real weight_z = 1 / (c.z_z + measured.var_z);
  const Real dz = measured.z - state.z;
  const Real gain_tan = c.z_tan * weight_z;
  state.z += c.z_z * weight_z * dz;
  state.tan_lambda += gain_tan * dz;
  c.tan_tan -= gain_tan * c.z_tan;
  const Real keep_z = measured.var_z * weight_z;
  c.z_z *= keep_z;
  c.z_tan *= keep_z;
  return dy * dy * weight_y + dz * dz * weight_z;
}

template <class Real>
KOKKOS_FORCEINLINE_FUNCTION void scale_covariance(State<Real>& state, Real f) {
  const Covariance<Real> c = state.cov;
  state.cov = {f * c.y_y, f * c.y_sin, f * c.sin_sin, f * c.y_q,    f * c.sin_q,
               f * c.q_q, f * c.z_z,   f * c.z_tan,   f * c.tan_tan};
}

/// Prepares a fitted state for another pass over the same hits. The errors become so large that the
/// old fit has no weight in the new one, yet small enough to keep the filter near the right helix.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION void forget(State<Real>& state) {
  const Covariance<Real> old = state.cov;
  state.cov = {};
  state.cov.y_y = state.cov.z_z = 1;
  state.cov.sin_sin = math::clamp(25 * old.sin_sin, Real(0.002), Real(0.02));
  state.cov.tan_tan = math::clamp(25 * old.tan_tan, Real(0.005), Real(1));
  state.cov.q_q =
      math::clamp(25 * old.q_q, Real(0.25) + math::square(Real(0.1) * state.q_over_pt), Real(1e4));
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
using RowPoint = Point<float>;

}  // namespace driftline
