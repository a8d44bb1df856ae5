// A Hough transform in one dimension: a small histogram that one thread fills and whose highest bin it keeps
// track of. Each vote is spread over five bins as a parabola, so that votes on either side of a bin's edge
// still add up. The counts are integers, and a tie goes to the higher bin.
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
  static constexpr int side_bins = 2;
  static constexpr int most_count = 255;  ///< A bin is one byte.

  KOKKOS_FORCEINLINE_FUNCTION void vote(float value) {
    const float place = (value - low_) * per_unit_;
    if (!(place >= side_bins && place < Bins - side_bins)) return;
    const int own = static_cast<int>(place);
    DRIFTLINE_UNROLL
    for (int k = -side_bins; k <= side_bins; ++k) {
      const float apart = place - (static_cast<float>(own + k) + 0.5F);
      const int count =
          math::min(counts_[own + k] + static_cast<int>(full + 0.5F - apart * apart), most_count);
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
  int best_ = 0;  // The highest count x Bins + its bin.
  alignas(16) uint8_t counts_[Bins]{};
};

}  // namespace driftline::tracker
