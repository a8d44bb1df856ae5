// How a track moves through the TRD, and what a TRD tracklet says of it (docs/trd.md). The Kalman filter's
// state goes from plane to plane, and the material of each scatters and slows it. A TRD tracklet is compared
// with it in y, in slope and by its pad row. The pads are tilted, so its y is first corrected by the track's
// z.
#pragma once

#include "core/track/medium.hpp"
#include "core/track/track.hpp"
#include "merger/fit/track_row.hpp"

namespace driftline::merger {

/// A tracklet less the track, with the variances of those differences.
struct TrackletResidual {
  float y, z, slope;
  float var_y, var_slope;
  float own_var_y;  ///< The tracklet's part of `var_y`.
  float chi2;
};

/// Its planes are the layers and, before them, the wall. The material of each lies just behind it.
struct TrdModel {
  static constexpr int wall = -1;
  static constexpr float max_sin = 0.85F;  ///< A steeper track is not followed.

  Trd trd;
  TrdTracklets tracklets;
  Geometry geometry;
  Medium medium;
  ErrorWidening widened;
  Substance wall_substance, layer_substance;
  float lorentz;  ///< The sin(phi) at which a tracklet is sharpest.

  /// Into the frame of a sector, which is counted round the ring.
  KOKKOS_FUNCTION bool turn_to(LocalState& local, int turn) const {
    const int apart = turn - geometry.turn(local.sector);
    const Rotation by = geometry.rotations[apart + geometry.sectors_per_side];
    if (apart != 0 && !rotate(local.state, by.cos, by.sin, max_sin)) return false;
    local.sector += apart;
    return true;
  }

  KOKKOS_FUNCTION bool move_within(LocalState& local, int plane, float mass) const {
    TrackState& state = local.state;
    const float x = plane == wall ? trd.wall_x : trd.layers[plane].x;
    const Material<float> gas = medium.effect_on(mass, state, medium.gas, most_gas_slowing);
    if (medium.field.map.empty()) return propagate(state, x, medium.bend, gas, max_sin);
    const Vector3<Floats> b =
        medium.field.at(geometry.turn(local.sector), 0.5F * (state.x + x), state.y, state.z);
    return medium.propagate_in({lane(b.x, 0), lane(b.y, 0), lane(b.z, 0)}, state, x, gas, max_sin, true);
  }

  /// To a plane, in whichever sector the track meets it.
  KOKKOS_FUNCTION bool move(LocalState& local, int plane, float mass) const {
    if (!move_within(local, plane, mass)) return false;
    if (math::fabs(local.state.y) <= local.state.x * geometry.tan_half_sector) return true;
    return turn_to(local, geometry.turn(geometry.neighbour(local.sector, local.state.y > 0 ? 1 : -1))) &&
           move_within(local, plane, mass);
  }

  /// Through the material of a plane, outwards (step 1) or inwards (step -1).
  KOKKOS_FUNCTION void cross(TrackState& state, int plane, int step, float mass) const {
    constexpr float least_cos = 0.3F;  // Bounds the path through the material.
    const float slant = 1 / math::max(state.cos_phi(), least_cos);
    traverse(state,
             medium.effect_on(mass, state, plane == wall ? wall_substance : layer_substance,
                              most_layer_slowing / slant),
             static_cast<float>(step) * slant);
  }

  /// From the TPC to just behind the wall. The two detectors may be shifted and turned against each other.
  KOKKOS_FUNCTION bool leave_tpc(LocalState& local, float mass) const {
    if (!move(local, wall, mass)) return false;
    cross(local.state, wall, 1, mass);
    misalign(local.state);
    return true;
  }

  KOKKOS_FUNCTION void misalign(TrackState& state) const {
    constexpr float lever = 100;  // In cm: a shift over this length is taken as the error in angle.
    state.cov.y_y += math::square(trd.misalignment);
    state.cov.z_z += math::square(trd.misalignment);
    state.cov.sin_sin += math::square(trd.misalignment / lever);
  }

  KOKKOS_FUNCTION float half_length(int layer) const {
    return 0.5F * (trd.middle_length + static_cast<float>(trd.n_stacks - 1) * trd.layers[layer].length);
  }
  KOKKOS_FUNCTION float pad_length(int layer, float z) const {
    return math::fabs(z) < 0.5F * trd.middle_length ? trd.middle_pad_length : trd.layers[layer].pad_length;
  }
  KOKKOS_FUNCTION bool in_chamber(const TrackState& state, int layer) const {
    return math::fabs(state.y) < 0.5F * trd.layers[layer].width && math::fabs(state.z) < half_length(layer);
  }

  /// The track is in the tracklet's layer and sector.
  KOKKOS_FUNCTION TrackletResidual compare(const TrackState& state, uint32_t i) const {
    // Both were chosen on simulated frames.
    constexpr float chamber_share = 0.1F;  // The part of the misalignment that each chamber has of its own.
    constexpr float row_edge_variance = 0.1F;  // In cm^2: how sharply a pad row ends, for a flat track.
    const int layer = tracklets.layer[i];
    const float tilt = trd.layers[layer].tilt;
    const float secant = 1 / state.cos_phi();
    const float beyond = (tracklets.x[i] - state.x) * secant;
    const float half_pad = 0.5F * pad_length(layer, tracklets.z[i]);
    const float aslant = math::square(state.sin_phi - lorentz);
    TrackletResidual r{};
    r.z = tracklets.z[i] - state.z - beyond * state.tan_lambda;
    r.y = tracklets.y[i] + tilt * math::clamp(r.z, -half_pad, half_pad) - state.y - beyond * state.sin_phi;
    r.slope = tracklets.slope[i] - (state.sin_phi + tilt * state.tan_lambda) * secant;
    r.own_var_y = math::square(trd.resolution) + math::square(trd.angular) * aslant +
                  math::square(chamber_share * trd.misalignment);
    r.var_y = r.own_var_y + state.cov.y_y + tilt * tilt * state.cov.z_z;
    r.var_slope =
        math::square(trd.slope_resolution) + math::square(trd.slope_angular) * aslant + state.cov.sin_sin;
    // A steep track may leave its charge in the next pad row.
    const float past_pad = math::max(math::fabs(r.z) - half_pad, 0.0F);
    r.chi2 = r.y * r.y / r.var_y + r.slope * r.slope / r.var_slope +
             past_pad * past_pad / (state.cov.z_z + row_edge_variance + math::square(state.tan_lambda));
    return r;
  }

  /// Only y is taken in: beside what the TPC knows, a pad row and a slope tell nothing. Returns its chi2.
  KOKKOS_FUNCTION static float filter(TrackState& state, const TrackletResidual& r) {
    constexpr float unmeasured = 1e12F;    // A variance, in cm^2, that leaves z as it is.
    constexpr float just_inside = 0.999F;  // At `max_sin` itself the next step would fail.
    const float chi2 = kalman_update(state, Point<float>{state.y + r.y, state.z, r.own_var_y, unmeasured});
    state.sin_phi = math::clamp(state.sin_phi, -just_inside * max_sin, just_inside * max_sin);
    return chi2;
  }
};

inline TrdModel make_trd_model(const Context& context, const TrdTracklets& tracklets) {
  const Trd& trd = context.detector.trd;
  // The material is taken to be of light elements, such as those of plastics and carbon fibre.
  constexpr float z_over_a = 0.5F;
  constexpr float excitation = 100e-9F;  // GeV
  const auto light = [&](float lengths) {
    return make_substance(lengths, lengths * trd.grams_per_length, z_over_a, excitation);
  };
  return {trd,
          tracklets,
          context.geometry,
          make_medium(context),
          ErrorWidening(context.settings.errors),
          light(trd.wall_material),
          light(trd.layer_material),
          trd.lorentz * context.frame.bz};
}

}  // namespace driftline::merger
