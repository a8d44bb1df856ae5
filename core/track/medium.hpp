// What a track moves through: the field and the gas. Matter scatters a track by Highland's formula and slows
// it by Bethe's (core/base/physics.hpp). A field map enters as a deviation from the nominal Bz that is
// constant over one step, and is taken to first order.
#pragma once

#include "core/context/context.hpp"
#include "core/track/kalman.hpp"

namespace driftline {

/// Caps on the relative change of q/pT, for each cm of gas and for a whole layer of material. The loss is
/// taken at the momentum before a step, which fails for a particle that nearly stops.
inline constexpr float most_gas_slowing = 1e-3F, most_layer_slowing = 0.3F;

/// The floor under cos^2(phi) where it divides, for a track that runs along a row.
inline constexpr float least_cos2_phi = 1e-3F;

/// A material, for each cm of it, or a whole layer.
struct Substance {
  float radiation_lengths;
  float stopping;        ///< The factor of the Bethe formula, in GeV.
  float log_excitation;  ///< ln(2 m_e / I)
};

KOKKOS_INLINE_FUNCTION Substance make_substance(float radiation_lengths, float areal_density, float z_over_a,
                                                float excitation) {
  return {radiation_lengths, static_cast<float>(bethe_constant) * z_over_a * areal_density,
          math::log(2 * static_cast<float>(electron_mass) / excitation)};
}

struct Medium {
  float bend;  ///< Curvature over q/pT, in the nominal field.
  float mass;
  float q_without_field;  ///< The |q/pT| to assume where it cannot be measured; otherwise 0.
  Substance gas;
  FieldTable field;

  /// Caps on 1/beta^2. What would be slower than the first with the usual mass is, as a rule, an electron.
  /// The second is for a particle that is known to be heavy, and is at a beta of 0.14.
  static constexpr float usual_over_beta2 = 4, heavy_over_beta2 = 50;

  KOKKOS_FUNCTION bool has_field() const { return q_without_field == 0; }

  /// The effect of a substance at a track's present momentum. The relative loss is capped at `most_slowing`.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION Material<Real> effect(const State<Real>& state, const Substance& substance,
                                                    float most_slowing) const {
    return effect(state, substance, most_slowing, Real(mass), usual_over_beta2);
  }

  /// The same for any mass.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION Material<Real> effect(const State<Real>& state, const Substance& substance,
                                                    float most_slowing, Same<Real> own_mass,
                                                    Same<Real> most_over_beta2) const {
    constexpr float least_over_p2 = 1e-6F;           // A straighter track counts as one of 1 TeV/c.
    constexpr float least_over_beta_gamma2 = 1e-4F;  // The relativistic rise ends at a beta gamma of 100.
    const Real secant2 = 1 + math::square(state.tan_lambda);
    const Real q = has_field() ? state.q_over_pt : Real(q_without_field);
    const Real over_p2 = math::max(q * q / secant2, least_over_p2);
    const Real over_beta2 = math::min(1 + own_mass * own_mass * over_p2, most_over_beta2);
    const Real path = math::sqrt(secant2);
    const Real log_beta_gamma2 = -math::rough_log(math::max(over_beta2 - 1, least_over_beta_gamma2));
    const Real loss =
        substance.stopping * bethe_bracket(over_beta2, log_beta_gamma2, substance.log_excitation);
    return {highland_constant * highland_constant * substance.radiation_lengths * over_beta2 * over_p2 * path,
            has_field() ? math::min(loss * math::sqrt(over_beta2 * over_p2) * path, most_slowing) : Real(0)};
  }

  /// Whether a mass that a refit was given is well above the usual one. Only then is a track known to be
  /// slow.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION MaskOf<Real> is_heavy(Real own_mass) const {
    constexpr float heavy_ratio = 1.5F;  // Over the pion's mass, that leaves the kaon and all above it.
    return own_mass > heavy_ratio * mass;
  }

  /// The size of the charge that goes with such a mass: 2 for those of helium, and otherwise 1.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION static Real charge_of(Real own_mass) {
    constexpr float near = 2e-4F;  // GeV/c^2. The triton is 5e-4 heavier than helium-3.
    return pick(math::fabs(own_mass - static_cast<float>(helium3_mass)) < near ||
                    math::fabs(own_mass - static_cast<float>(alpha_mass)) < near,
                Real(2), Real(1));
  }

  /// The effect for such a mass. A track measures p / z, so a nucleus of charge z is as fast, and scatters as
  /// much, as a particle of charge 1 and mass m / z. It loses z^2 times the energy, of a momentum z times as
  /// large.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION Material<Real> effect_on(Same<Real> own_mass, const State<Real>& state,
                                                       const Substance& substance, float most_slowing) const {
    const Real charge = charge_of<Real>(own_mass);
    const Material<Real> single =
        effect(state, substance, most_slowing, own_mass / charge,
               pick(is_heavy<Real>(own_mass), Real(heavy_over_beta2), Real(usual_over_beta2)));
    return {single.scattering, charge * single.slowing};
  }

  /// That of the gas.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION Material<Real> material(const State<Real>& state) const {
    return effect(state, gas, most_gas_slowing);
  }

  /// `propagate` in the true field, given its `deviation` from the nominal one in the state's frame. A
  /// component along the flight changes the bending, and one across it the dip.
  template <class Real>
  KOKKOS_FORCEINLINE_FUNCTION MaskOf<Real> propagate_in(const Vector3<Real>& deviation, State<Real>& state,
                                                        Real x, const Material<Real>& material, float max_sin,
                                                        MaskOf<Real> wanted) const {
    const Real cos = math::sqrt(math::max(1 - math::square(state.sin_phi), least_cos2_phi));
    const Real along = deviation.x * cos + deviation.y * state.sin_phi;
    const Real across = deviation.y * cos - deviation.x * state.sin_phi;
    const Real lift = bend * across * state.q_over_pt * (state.x - x) / cos;
    const MaskOf<Real> moved =
        propagate(state, x, bend * (1 + deviation.z - state.tan_lambda * along), material, max_sin, wanted);
    const Real t = state.tan_lambda;
    state.tan_lambda = pick(moved, t + lift * (1 + t * t), t);
    state.q_over_pt = pick(moved, state.q_over_pt * (1 + lift * t), state.q_over_pt);
    return moved;
  }
};

inline Medium make_medium(const Context& context) {
  constexpr float least_field = 0.01F;  // In kG. In less, tracks count as straight.
  const Gas& gas = context.detector.gas;
  const MergerSettings& settings = context.settings.merger;
  const bool field = std::fabs(context.frame.bz) >= least_field;
  return {field ? bend_of(context.frame.bz) : 0, settings.mass, field ? 0 : 1 / settings.pt_without_field,
          make_substance(1 / gas.radiation_length, gas.density, gas.z_over_a, gas.excitation),
          context.conditions.field};
}

}  // namespace driftline
