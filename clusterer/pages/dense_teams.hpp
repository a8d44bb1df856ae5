// How a GPU's team decodes many dense blocks. A thread that read a block by itself would load and store a few
// bytes at a time, far from those of its neighbours, and would mostly wait for the fullest link of its warp.
// So the threads only read the masks by themselves, in a round for each link. They list the channels of a
// round in scratch memory, and then share out its samples. Neighbouring threads then take those of one link
// in successive time bins, which go to only a few tiles.
#pragma once

#include "clusterer/pages/page_blocks.hpp"

namespace driftline::clusterer {

class DenseTeam {
 public:
  /// An entry of the list has a channel of a link, and above it the thread that listed it.
  static constexpr int channel_bits = 7, most_threads = 256;
  static_assert(most_threads << channel_bits <= 1 << 16);

  /// Where the samples of a thread's link are.
  struct Source {
    const uint8_t* samples;  ///< Those of the whole block.
    int32_t shift;           ///< From a place in the list to the number of its sample.
    uint16_t first_channel;
    uint16_t bin;
  };

  struct Scratch {
    /// Entries. A link that would start beyond it waits for the next round. It changes only the speed.
    static constexpr uint32_t capacity = 4096;

    Source sources[most_threads];
    uint16_t listed[capacity + readout::link_channels];
    uint32_t n_listed;  ///< If the list is full.
  };

  KOKKOS_FUNCTION DenseTeam(const Team& team, Scratch& scratch, ConstSpan<PadAddress> pad_map)
      : team_(team), scratch_(scratch), pad_map_(pad_map) {}

  /// Calls `visit(row, digit)` for the digits of each thread's block, which may be empty. `bin` is that of
  /// its tiles. All threads must call this together.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void decode(const Block& block, int first_link, uint32_t bin,
                                          const Visit& visit) const {
    const uint8_t* const samples = block.data + block.samples_at;
    const uint8_t* next = block.data + dense_head_bytes;
    constexpr uint32_t unfinished = 1 << 20;  // Above any round's samples, so that one sum counts both.
    DenseMask mask = block.n_samples > 0 ? DenseMask(next) : DenseMask();
    uint32_t n_read = 0;
    for (int link = first_link;; ++link) {
      const bool is_left = n_read < block.n_samples;
      const bool is_due = is_left && mask.link() <= link;
      const uint32_t n = is_due ? mask.count() : 0;
      // Its barrier also waits until all are done with the round before.
      const Team::Prefix sums = team_.prefix(is_left ? unfinished + n : 0);
      if (sums.total == 0) return;
      if (const uint32_t place = sums.before % unfinished; is_due && place < Scratch::capacity) {
        scratch_.sources[team_.rank()] = {
            samples, static_cast<int32_t>(n_read - place),
            static_cast<uint16_t>(first_channel_of(block) + mask.link() * readout::link_channels),
            static_cast<uint16_t>(bin)};
        if (place + n >= Scratch::capacity) scratch_.n_listed = place + n;
        const LinkMask channels = mask.in_full();
        n_read += n;
        next += mask.length();
        if (n_read < block.n_samples) mask = DenseMask(next);
        list(channels, scratch_.listed + place + n);
      }
      team_.barrier();
      const uint32_t total = sums.total % unfinished;
      read_listed(total < Scratch::capacity ? total : scratch_.n_listed, visit);
    }
  }

 private:
  /// Backwards, since a word's highest bit is the quickest to find.
  KOKKOS_FORCEINLINE_FUNCTION void list(const LinkMask& mask, uint16_t* end) const {
    DRIFTLINE_UNROLL
    for (int word = 2; word >= 0; --word) {
      const int first = (team_.rank() << channel_bits) + 32 * word;
      for (uint32_t bits = mask.words[word]; bits != 0;) {
        const int bit = math::highest_bit(bits);
        *--end = static_cast<uint16_t>(first + bit);
        bits ^= 1U << bit;
      }
    }
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void read_listed(uint32_t n, const Visit& visit) const {
    constexpr int at_once = 4;  // So that the loads wait together.
    const auto size = static_cast<uint32_t>(team_.size());
    for (auto i = static_cast<uint32_t>(team_.rank()); i < n; i += at_once * size) {
      int rows[at_once];
      TileDigit digits[at_once];
      DRIFTLINE_UNROLL
      for (int k = 0; k < at_once; ++k) {
        const uint32_t place = math::min(i + k * size, n - 1);
        const uint32_t entry = scratch_.listed[place];
        const Source source = scratch_.sources[entry >> channel_bits];
        const PadAddress address = pad_map_[source.first_channel + entry % (1U << channel_bits)];
        rows[k] = address.row;
        digits[k] = {source.bin, address.pad, sample_at(source.samples, 12 * (place + source.shift), 12)};
      }
      DRIFTLINE_UNROLL
      for (int k = 0; k < at_once; ++k) {
        if (i + k * size < n) visit(rows[k], digits[k]);
      }
    }
  }

  const Team& team_;
  Scratch& scratch_;
  ConstSpan<PadAddress> pad_map_;
};

}  // namespace driftline::clusterer
