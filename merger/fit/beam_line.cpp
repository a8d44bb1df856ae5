// Each track's state where it passes nearest the beam line. The state at the first cluster is propagated
// backwards in short steps, each towards the closest approach of its present circle (Newton's method). A step
// ends early at a cylinder of material, which adds its scattering and gives back the energy that it took.
#include "core/track/full_covariance.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// In cm. The field and the loss of energy count as constant over a step.
constexpr float longest_step = 4;

/// Ends the way of a track that never comes nearer.
constexpr int most_steps = 400;

/// The limit on sin(phi). A step starts at 0 and turns little, so a sound track stays far below it.
constexpr float beam_max_sin = 0.99F;

/// The frame is turned along the track before every step. Then x is the distance back to the closest
/// approach, as the tangent sees it, and at the end y is the impact parameter.
struct ReachBeamLine {
  Medium medium;
  Geometry geometry;
  ConstSpan<MaterialLayer> layers;
  ConstSpan<float> masses;
  TrackTable<Span> out;

  /// One step in the true field. The map is looked up in the frame of the sector that the track is in.
  KOKKOS_FUNCTION void step(TrackState& state, float phi, float x, const Material<float>& material) const {
    if (medium.field.map.empty()) {
      propagate(state, x, medium.bend, material, beam_max_sin);
      return;
    }
    const float sectors =
        (phi + math::atan2(state.y, state.x) - geometry.first_alpha) / geometry.sector_angle;
    constexpr float most_sectors = 1e4F;  // Keeps a NaN or a wild angle within an int.
    const auto turn = static_cast<int>(math::floor(math::clamp(sectors + 0.5F, -most_sectors, most_sectors)));
    const float angle = phi - geometry.first_alpha - static_cast<float>(turn) * geometry.sector_angle;
    const float cos = math::cos(angle);
    const float sin = math::sin(angle);
    const int n = geometry.sectors_per_side;
    const Vector3<Floats> b = medium.field.at((turn % n + n) % n, state.x * cos - state.y * sin,
                                              state.x * sin + state.y * cos, state.z);
    const Vector3<float> turned{lane(b.x, 0) * cos + lane(b.y, 0) * sin,
                                lane(b.y, 0) * cos - lane(b.x, 0) * sin, lane(b.z, 0)};
    medium.propagate_in(turned, state, x, material, beam_max_sin, true);
  }

  KOKKOS_FUNCTION void cross(TrackState& state, FullCovariance& errors, const MaterialLayer& layer,
                             float mass) const {
    // Every layer slows a track as its weight of aluminium would.
    constexpr float z_over_a = 0.48F;
    constexpr float excitation = 166e-9F;  // GeV
    constexpr float least_cos = 0.1F;      // Bounds the path of a track that grazes the layer.
    if (math::fabs(state.z) > layer.half_length) return;
    const Substance aluminium =
        make_substance(layer.radiation_lengths, layer.areal_density, z_over_a, excitation);
    const float slant = layer.radius / math::max(state.x, least_cos * layer.radius);
    const Material<float> material = medium.effect_on(mass, state, aluminium, most_layer_slowing / slant);
    errors.scatter(state, material.scattering * slant);
    traverse(state, material, -slant);
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr float most_turn = 0.2F;         // Of one step, in radians.
    constexpr float least_curvature = 1e-6F;  // In 1/cm. Keeps a straight track from dividing by 0.
    constexpr float arrived = 1e-3F;          // In cm from the closest approach.
    // Bounds the guess where the circle's centre is near the beam line.
    constexpr float least_divisor = 0.3F;
    TrackState state{out.x[i], out.y[i], out.z[i], out.sin_phi[i], out.tan_lambda[i], out.q_over_pt[i], {}};
    FullCovariance errors = FullCovariance::load(&out.covariance[i * covariance_terms]);
    const float mass = masses.empty() ? medium.mass : masses[i];
    float phi = out.alpha[i];
    auto next = static_cast<int>(layers.size()) - 1;
    const float reach = math::min(
        longest_step, most_turn / math::max(math::fabs(medium.bend * state.q_over_pt), least_curvature));
    for (int n = 0;; ++n) {
      phi += math::asin(state.sin_phi);
      const TrackState unturned = state;
      if (rotate(state, state.cos_phi(), state.sin_phi, beam_max_sin))
        errors.follow_turn(unturned, state, unturned.sin_phi, medium.bend);
      if (n == most_steps || math::fabs(state.x) < arrived) break;
      // The further the track's circle bends away from the beam line, the shorter the way.
      const float nearest =
          state.x - state.x / math::max(1 + medium.bend * state.q_over_pt * state.y, least_divisor);
      float x = math::clamp(nearest, state.x - reach, state.x + reach);
      const float room = next >= 0 ? math::square(layers[next].radius) - math::square(state.y) : -1;
      const bool meets = room > 0 && state.x > 0 && math::sqrt(room) >= x;
      if (meets) x = math::min(math::sqrt(room), state.x);
      const TrackState before = state;
      const Material<float> gas = next + 1 == layers.size()
                                      ? medium.effect_on(mass, state, medium.gas, most_gas_slowing)
                                      : Material<float>{};
      step(state, phi, x, gas);
      errors.follow_step(before, state, medium.bend, gas);
      if (meets) cross(state, errors, layers[next--], mass);
    }
    out.beam_d0[i] = state.y;
    out.beam_z[i] = state.z;
    out.beam_phi[i] = phi - 2 * math::pi * math::floor(phi / (2 * math::pi) + 0.5F);
    out.beam_tan_lambda[i] = state.tan_lambda;
    out.beam_q_over_pt[i] = state.q_over_pt;
    errors.store(&out.beam_covariance[i * covariance_terms]);
  }
};

}  // namespace

void reach_beam_line(const Context& context, ConstSpan<float> masses, TrackTable<Span>& tracks,
                     Arena& arena) {
  const int64_t n = tracks.x.size();
  for (Span<float>* column :
       {&tracks.beam_d0, &tracks.beam_z, &tracks.beam_phi, &tracks.beam_tan_lambda, &tracks.beam_q_over_pt})
    *column = arena.take<float>(n);
  tracks.beam_covariance = arena.take<float>(n * covariance_terms);
  launch<Kernel::walk_path>(
      context.exec, "merger::reach_beam_line", n,
      ReachBeamLine{make_medium(context), context.geometry, context.conditions.layers, masses, tracks});
}

}  // namespace driftline::merger
