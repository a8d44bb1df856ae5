// How well a cluster's centre is known, from its own charge, widths and flags. Its variance is a sum: a
// floor, counting statistics that fall with the charge, and terms for a cluster that is wide, split, at a
// row's end or beside a dead pad. The coefficients are the `errors` settings.
#pragma once

#include "core/detector/settings.hpp"
#include "core/tables/tables.hpp"
#include "policies/math.hpp"

namespace driftline {

struct ClusterShape {
  float width_pad, width_time;  ///< In pads and time bins.
  float charge;
  float nearness_to_edge;
  uint8_t flags;
  bool beside_dead;
};

/// In pads^2 and time bins^2.
struct Variances {
  float pad, time;
};

/// For a position in 1/64 pad.
KOKKOS_INLINE_FUNCTION int nearest_pad(int position, int n_pads) {
  return math::min((position + position_scale / 2) / position_scale, n_pads - 1);
}

/// 1 on the centre of the last pad, falling to 0 a little further in.
KOKKOS_INLINE_FUNCTION float nearness_to_edge(float pad, int n_pads) {
  constexpr float edge_reach = 0.75F;  // In pads. Chosen on simulated frames.
  return math::clamp(1 - math::min(pad, static_cast<float>(n_pads - 1) - pad) / edge_reach, 0.0F, 1.0F);
}

/// A centre of gravity cannot lie past the last pad, though the track can. This undoes the mean pull.
KOKKOS_INLINE_FUNCTION float unbiased_pad(float pad, int n_pads) {
  constexpr float edge_pull = 0.5F;  // In pads, on the last pad's centre. Chosen on simulated frames.
  const float shift = edge_pull * nearness_to_edge(pad, n_pads);
  return 2 * pad < static_cast<float>(n_pads) ? pad - shift : pad + shift;
}

KOKKOS_INLINE_FUNCTION Variances cluster_variances(const ErrorSettings& errors, const ClusterShape& shape) {
  const float over_charge = 1 / math::max(shape.charge, 1.0F);
  const float pad3 = shape.width_pad * math::square(shape.width_pad);
  const float time3 = shape.width_time * math::square(shape.width_time);
  return {math::square(errors.floor) + errors.counting_y * over_charge + errors.wide_y * pad3 * pad3 +
              ((shape.flags & cluster_flag::split_pad) != 0 ? errors.split_y : 0) +
              math::square(errors.edge) * shape.nearness_to_edge +
              (shape.beside_dead ? math::square(errors.dead) : 0),
          math::square(errors.floor) + errors.counting_z * over_charge + errors.wide_z * time3 * time3 +
              ((shape.flags & cluster_flag::split_time) != 0 ? errors.split_z : 0)};
}

}  // namespace driftline
