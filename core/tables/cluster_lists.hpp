#pragma once

#include "core/memory/span.hpp"

namespace driftline {

/// What compression needs of tracks: their clusters, in the order of their rows, and their worth.
struct TrackClusterLists {
  ConstSpan<uint64_t> offsets;  ///< Where each starts in `clusters`, and the end. Empty if there are none.
  ConstSpan<uint32_t> clusters;
  ConstSpan<float> q_over_pt;
  ConstSpan<uint8_t> later_leg;  ///< Empty if none is a looper's later leg.

  KOKKOS_FUNCTION int size() const { return static_cast<int>(q_over_pt.size()); }
  KOKKOS_FUNCTION ConstSpan<uint32_t> of(int64_t track) const { return clusters.slice(offsets, track); }
};

}  // namespace driftline
