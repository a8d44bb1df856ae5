// How rivals contest a hit without locks: each raises the hit's word to its own claim, and the highest stays.
#pragma once

#include "policies/atomics.hpp"
#include "policies/math.hpp"

namespace driftline {

/// The higher score has the higher claim, and of two equals the lower index. A negative score counts as 0.
KOKKOS_FORCEINLINE_FUNCTION atomic::Wide claim_of(float score, int64_t index) {
  return atomic::Wide{math::bits_of(math::max(score, 0.0F))} << 32 | ~static_cast<uint32_t>(index);
}

KOKKOS_FORCEINLINE_FUNCTION uint32_t claimant(atomic::Wide claim) { return ~static_cast<uint32_t>(claim); }

}  // namespace driftline
