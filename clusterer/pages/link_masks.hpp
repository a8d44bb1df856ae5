// The masks of the two link-based formats, which say which of a link's 80 channels have a sample.
#pragma once

#include "clusterer/clusterer.hpp"

namespace driftline::clusterer {

KOKKOS_FORCEINLINE_FUNCTION uint32_t load16(const uint8_t* bytes) {
  return bytes[0] | uint32_t{bytes[1]} << 8;
}

struct LinkMask {
  int link;
  uint32_t words[3];

  KOKKOS_FUNCTION int count() const {
    return math::popcount(words[0]) + math::popcount(words[1]) + math::popcount(words[2]);
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_channel(const Visit& visit) const {
    if constexpr (policies::device_is_host) {
      // One loop has one end for a host to guess wrong.
      uint64_t low = uint64_t{words[1]} << 32 | words[0];
      uint64_t high = words[2];
      while ((low | high) != 0) {
        const uint64_t in_high = low == 0 ? 1 : 0;
        visit(64 * static_cast<int>(in_high) + math::lowest_bit(low | (high & (0 - in_high))));
        low &= low - 1;
        high &= high - in_high;
      }
    } else {
      DRIFTLINE_UNROLL
      for (int word = 0; word < 3; ++word) {
        for (uint32_t bits = words[word]; bits != 0; bits &= bits - 1)
          visit(32 * word + math::lowest_bit(bits));
      }
    }
  }
};

/// The 16-byte header of a block of the link-based format.
KOKKOS_FORCEINLINE_FUNCTION LinkMask read_link_header(const uint8_t* bytes) {
  return {bytes[13],
          {load16(bytes) | load16(bytes + 2) << 16, load16(bytes + 4) | load16(bytes + 6) << 16,
           load16(bytes + 8)}};
}

/// The first byte or two of a mask in the dense format. They have its link, and say which of its ten bytes
/// follow. The others are 0.
struct DenseHead {
  static constexpr int n_groups = 10;  ///< Of 8 channels, with a byte each.

  int link;
  int length;       ///< In bytes.
  uint32_t stored;  ///< A bit for each group.

  KOKKOS_FORCEINLINE_FUNCTION explicit DenseHead(uint32_t bytes)
      : link(static_cast<int>(bytes & 0x1F)),
        length((bytes & 0x20) != 0 ? 1 : 2),
        stored(length == 1 ? 0x3FF : (bytes & 0xC0) << 2 | (bytes >> 8 & 0xFF)) {}
};

/// A whole such mask, read without a branch.
class DenseMask {
 public:
  static constexpr int most_bytes = 12;
  /// So many bytes from a mask's start on may be looked at.
  static constexpr int reach = 16;

  DenseMask() = default;
  /// It only starts the loads, which a GPU waits for when the mask is first used.
  KOKKOS_FORCEINLINE_FUNCTION explicit DenseMask(const uint8_t* bytes) : read_(bytes) {}

  KOKKOS_FORCEINLINE_FUNCTION int link() const { return head().link; }
  KOKKOS_FORCEINLINE_FUNCTION int length() const { return head().length + math::popcount(head().stored); }
  KOKKOS_FORCEINLINE_FUNCTION int count() const {
    const auto [low, high] = stored_bytes();
    return LinkMask{0, {static_cast<uint32_t>(low), static_cast<uint32_t>(low >> 32), high}}.count();
  }

  /// With the empty bytes put back.
  KOKKOS_FORCEINLINE_FUNCTION LinkMask in_full() const {
    const uint32_t stored = head().stored;
    const auto [low, high] = stored_bytes();
    const auto from_group = [&, low = low, high = high](int group) {
      const int skipped = 8 * math::popcount(stored & ((1U << group) - 1));
      return skipped == 64 ? high
                           : static_cast<uint32_t>(low >> skipped | uint64_t{high} << 8 << (56 - skipped));
    };
    LinkMask mask{link(), {0, 0, 0}};
    uint32_t rest = 0;
    DRIFTLINE_UNROLL
    for (int group = 0; group < DenseHead::n_groups; ++group) {
      if (group % 4 == 0) rest = from_group(group);
      if ((stored >> group & 1) == 0) continue;
      mask.words[group / 4] |= (rest & 0xFF) << 8 * (group % 4);
      rest >>= 8;
    }
    return mask;
  }

 private:
  struct Bytes {
    uint64_t first_eight;
    uint32_t last_two;
  };

  KOKKOS_FORCEINLINE_FUNCTION DenseHead head() const { return DenseHead(read_[0]); }

  /// Those after the head, and then zeros.
  KOKKOS_FORCEINLINE_FUNCTION Bytes stored_bytes() const {
    const int skipped = 8 * head().length;
    const int n_bits = 8 * math::popcount(head().stored);
    const uint64_t low = (uint64_t{read_[1]} << 32 | read_[0]) >> skipped | uint64_t{read_[2]}
                                                                                << (64 - skipped);
    return {n_bits < 64 ? low & ((uint64_t{1} << n_bits) - 1) : low,
            read_[2] >> skipped & ((1U << math::max(n_bits - 64, 0)) - 1)};
  }

  UnalignedWords<most_bytes / 4> read_;
};

}  // namespace driftline::clusterer
