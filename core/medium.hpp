// What a track moves through: the field and the gas.
#pragma once

#include "core/context.hpp"
#include "core/kalman.hpp"

namespace driftline {

struct Medium {
  float bend;  ///< Curvature over q/pT.
  float mass;
  float q_without_field;  ///< The |q/pT| to assume where it cannot be measured; otherwise 0.
  float inverse_radiation_length;
  float stopping;        ///< The factor of the Bethe formula, GeV/cm.
  float log_excitation;  ///< ln(2 m_e / I)

  KOKKOS_FUNCTION bool has_field() const { return q_without_field == 0; }

  /// The effect of the gas at a track's present momentum.
  KOKKOS_FUNCTION Material<float> material(const TrackState& state) const {
    const float secant2 = 1 + math::square(state.tan_lambda);
    const float q = has_field() ? state.q_over_pt : q_without_field;
    const float over_p2 = math::max(q * q / secant2, 1e-6F);
    // What would be slower than this with the assumed mass is, as a rule, an electron.
    constexpr float most_over_beta2 = 4;
    const float over_beta2 = math::min(1 + mass * mass * over_p2, most_over_beta2);
    const float path = math::sqrt(secant2);
    const float log_beta_gamma2 = -math::rough_log(math::max(over_beta2 - 1, 1e-4F));
    const float loss = stopping * (over_beta2 * (log_excitation + log_beta_gamma2) - 1);
    constexpr float highland = 0.0136F * 0.8F;  // GeV, with the logarithmic term for half a per cent of X0.
    return {math::square(highland) * over_beta2 * over_p2 * inverse_radiation_length * path,
            has_field() ? math::min(loss * math::sqrt(over_beta2 * over_p2) * path, 1e-3F) : 0};
  }
};

inline Medium make_medium(const Context& context) {
  constexpr float electron_mass = 0.511e-3F;
  constexpr float bethe_constant = 0.307075e-3F;  // GeV cm^2/mol
  constexpr float least_field = 0.01F;            // kG
  const Gas& gas = context.detector.gas;
  const MergerSettings& settings = context.settings.merger;
  const bool field = std::fabs(context.frame.bz) >= least_field;
  return {field ? bend_of(context.frame.bz) : 0,       settings.mass,
          field ? 0 : 1 / settings.pt_without_field,   1 / gas.radiation_length,
          bethe_constant * gas.z_over_a * gas.density, std::log(2 * electron_mass / gas.excitation)};
}

}  // namespace driftline
