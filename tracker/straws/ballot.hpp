// A Hough transform in one dimension: a small histogram that one thread fills and whose highest bin it keeps
// track of. Each vote is spread over five bins as a parabola, so that votes on either side of a bin's edge
// still add up. The counts are integers, and a tie goes to the higher bin.
#pragma once

#include "policies/simd/lanes.hpp"

namespace driftline::tracker {

/// Finds the value that most votes lie near. The order of the votes does not matter.
template <int Bins>
class Ballot {
 public:
  /// Before the first vote.
  KOKKOS_FUNCTION void set_range(float low, float high) {
    low_ = low;
    per_unit_ = Bins / (high - low);
  }

  /// A vote counts `full` in its own bin, and less in the two bins to either side.
  static constexpr int full = 6;
  static constexpr int side_bins = 2;
  static constexpr int most_count = 255;  ///< A bin is one byte.

  KOKKOS_FORCEINLINE_FUNCTION void vote(float value) {
    const float place = (value - low_) * per_unit_;
    if (!(place >= side_bins && place < Bins - side_bins)) return;
    const int own = static_cast<int>(place);
    // The five bins lie in two words, which a GPU loads and stores far more quickly than five bytes.
    const int first = own - side_bins;
    uint32_t* words = counts_ + first / 4;
    const uint64_t both = uint64_t{words[1]} << 32 | words[0];
    const uint64_t before = both >> 8 * (first % 4);
    uint64_t gains = 0;
    DRIFTLINE_UNROLL
    for (int k = 0; k <= 2 * side_bins; ++k) {
      const float apart = place - (static_cast<float>(first + k) + 0.5F);
      const auto was = static_cast<int>(before >> 8 * k & most_count);
      const int gain = math::min(static_cast<int>(full + 0.5F - apart * apart), most_count - was);
      gains |= static_cast<uint64_t>(static_cast<uint32_t>(gain)) << 8 * k;
      best_ = math::max(best_, (was + gain) * Bins + first + k);
    }
    const uint64_t after = both + (gains << 8 * (first % 4));
    words[0] = static_cast<uint32_t>(after);
    words[1] = static_cast<uint32_t>(after >> 32);
  }

  /// How many whole votes the winner has.
  KOKKOS_FUNCTION float votes() const { return static_cast<float>(count()) / full; }
  KOKKOS_FUNCTION float winner() const {
    return low_ + (static_cast<float>(best_ % Bins) + 0.5F) / per_unit_;
  }

 private:
  KOKKOS_FUNCTION int count() const { return best_ / Bins; }

  float low_ = 0, per_unit_ = 0;
  int best_ = 0;  // The highest count x Bins + its bin.
  alignas(16) uint32_t counts_[Bins / 4]{};
};

/// One for each lane.
template <int Bins>
class Ballots {
 public:
  KOKKOS_FORCEINLINE_FUNCTION Ballots(Floats low, Floats high) {
    for (int l = 0; l < lane_count; ++l) ballots_[l].set_range(lane(low, l), lane(high, l));
  }

  KOKKOS_FORCEINLINE_FUNCTION void vote(Mask which, Floats value) {
    each_lane(which, [&](int l) { ballots_[l].vote(lane(value, l)); });
  }

  KOKKOS_FORCEINLINE_FUNCTION Floats votes() const {
    return lanes_of<float>([&](int l) { return ballots_[l].votes(); });
  }
  KOKKOS_FORCEINLINE_FUNCTION Floats winner() const {
    return lanes_of<float>([&](int l) { return ballots_[l].winner(); });
  }

 private:
  Ballot<Bins> ballots_[lane_count];
};

}  // namespace driftline::tracker
