#pragma once

#include "policies/math.hpp"

namespace driftline::tracker {

/// Finds the value that most votes lie near. The order of the votes does not matter.
template <int Bins>
class Ballot {
 public:
  KOKKOS_FUNCTION Ballot(float low, float high) : low_(low), per_unit_(Bins / (high - low)) {}

  /// A vote counts `full` in its own bin, and less in the two bins to either side.
  static constexpr int full = 6;

  KOKKOS_FORCEINLINE_FUNCTION void vote(float value) {
    const float place = (value - low_) * per_unit_;
    if (!(place >= 2 && place < Bins - 2)) return;
    const int own = static_cast<int>(place);
    DRIFTLINE_UNROLL
    for (int k = -2; k <= 2; ++k) {
      const float apart = place - (static_cast<float>(own + k) + 0.5F);
      const int count = math::min(counts_[own + k] + static_cast<int>(full + 0.5F - apart * apart), 255);
      counts_[own + k] = static_cast<uint8_t>(count);
      best_ = math::max(best_, count * Bins + own + k);
    }
  }

  /// How many whole votes the winner has.
  KOKKOS_FUNCTION float votes() const { return static_cast<float>(count()) / full; }
  KOKKOS_FUNCTION float winner() const {
    return low_ + (static_cast<float>(best_ % Bins) + 0.5F) / per_unit_;
  }

 private:
  KOKKOS_FUNCTION int count() const { return best_ / Bins; }

  float low_, per_unit_;
  int best_ = 0;
  alignas(16) uint8_t counts_[Bins]{};
};

}  // namespace driftline::tracker
