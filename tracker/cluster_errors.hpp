// How well a cluster's centre is known, from its own charge, widths and flags.
#pragma once

#include "core/context.hpp"

namespace driftline::tracker {

struct ClusterShape {
  float width_pad, width_time;  ///< In pads and time bins.
  float charge;
  uint8_t flags;
};

/// In pads^2 and time bins^2.
struct Variances {
  float pad, time;
};

KOKKOS_INLINE_FUNCTION Variances cluster_variances(const ErrorSettings& errors, const ClusterShape& shape) {
  const float counting = errors.counting / math::max(shape.charge, 1.0F);
  Variances v{math::square(errors.floor_y) + counting * math::max(math::square(shape.width_pad), 0.15F),
              math::square(errors.floor_z) + counting * math::max(math::square(shape.width_time), 0.15F)};
  if ((shape.flags & cluster_flag::split_pad) != 0) v.pad *= errors.split;
  if ((shape.flags & cluster_flag::split_time) != 0) v.time *= errors.split;
  if ((shape.flags & cluster_flag::edge) != 0) v.pad += math::square(errors.edge);
  return v;
}

}  // namespace driftline::tracker
