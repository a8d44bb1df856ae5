// How the digits of a page's blocks are read, in each of the formats (docs/alice-files.md). A block is one
// time bin, and one thread reads it from start to end. Its numbers are little-endian.
//
// Row-based: a 16-bit mask of rows, and an offset for each row but the first. Each row has its number of runs
// of pads; for each run, its first pad and the count of samples up to its end; and the samples, packed in 10
// or 12 bits.
//
// Link-based: a 16-byte header with a mask of one link's 80 channels, then the samples, five of 12 bits in
// each 64. A pad map says which pad a channel is.
//
// Dense: 16 bits with the number of links and the bunch crossing; a mask for each link, which may leave out
// its empty bytes; then the samples of all links, packed in 12 bits.
#pragma once

#include "clusterer/pages/link_masks.hpp"

namespace driftline::clusterer {

/// `readout::endpoint` for kernels.
struct Endpoints {
  readout::Endpoint of[readout::streams_per_sector];

  Endpoints() : of() {
    for (int stream = 0; stream < readout::streams_per_sector; ++stream)
      of[stream] = readout::endpoint(stream);
  }
  KOKKOS_FUNCTION readout::Endpoint operator[](int stream) const {
    return of[stream % readout::streams_per_sector];
  }
};

/// The sample that starts at a bit. With 10 or 12 bits it always lies in exactly two bytes.
KOKKOS_FORCEINLINE_FUNCTION uint32_t sample_at(const uint8_t* bytes, uint32_t bit, uint32_t width) {
  return load16(bytes + bit / 8) >> bit % 8 & ((1U << width) - 1);
}

/// Those of a dense block before its first mask.
inline constexpr int dense_head_bytes = 2;

/// Where the channels of a block's region start in the pad map.
KOKKOS_FORCEINLINE_FUNCTION int first_channel_of(const Block& block) {
  return block.stream % readout::streams_per_sector / 2 * readout::most_links * readout::link_channels;
}

/// The channels of a dense block that have samples, as (link x 80 + channel). A link has only a few, and a
/// host would guess the end of each wrong. So it first lists the masks' bytes and then their bits, with a
/// loop for each that has no other branch.
class DenseChannels {
 public:
  KOKKOS_FORCEINLINE_FUNCTION explicit DenseChannels(const Block& block) {
    // The first channel, above the byte's offset.
    int32_t groups[readout::most_links * DenseHead::n_groups + lane_count];
    int n_groups = 0;
    for (int at = dense_head_bytes; at < block.samples_at;) {
      const DenseHead head(load16(block.data + at));
      at += head.length;
      const int first = head.link * readout::link_channels;
      each_few_bits(head.stored, DenseHead::n_groups, [&](Ints group, int n) {
        store_lanes(groups + n_groups, (first + 8 * group) << 16 | counting_from(at));
        n_groups += n;
        at += n;
      });
    }
    int size = 0;
    for (int k = 0; k < n_groups; ++k) {
      each_few_bits(block.data[groups[k] & 0xFFFF], 8, [&](Ints bit, int n) {
        store_lanes(channels_ + size, (groups[k] >> 16) + bit);
        size += n;
      });
    }
  }

  KOKKOS_FUNCTION int operator[](int sample) const { return channels_[sample]; }

 private:
  /// Calls `visit(positions, n)` for each `lane_count` bits: the first n lanes have those that are set.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION static void each_few_bits(uint32_t bits, int n_bits, const Visit& visit) {
    DRIFTLINE_UNROLL
    for (int low = 0; low < n_bits; low += lane_count) {
      const uint32_t few = bits >> low & ((1U << lane_count) - 1);
      visit(lanes_in(few) + low, math::popcount(few));
    }
  }

  int32_t channels_[readout::most_links * readout::link_channels + lane_count];
};

/// Calls `visit(row, pad, adc)` for each digit of a block. A GPU has dense_teams.hpp for dense ones.
template <PageFormat Format, class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_digit(const Block& block, int first_row, ConstSpan<PadAddress> pad_map,
                                            const Visit& visit) {
  const uint8_t* bytes = block.data;
  const int first_channel = first_channel_of(block);
  if constexpr (Format == PageFormat::dense) {
    const DenseChannels channels(block);
    for (uint32_t n = 0; n < block.n_samples; ++n) {
      const PadAddress address = pad_map[first_channel + channels[static_cast<int>(n)]];
      visit(address.row, address.pad, sample_at(bytes + block.samples_at, 12 * n, 12));
    }
  } else if constexpr (Format == PageFormat::link) {
    const LinkMask mask = read_link_header(bytes);
    uint32_t n = 0;
    mask.each_channel([&](int channel) {
      const PadAddress address = pad_map[first_channel + mask.link * readout::link_channels + channel];
      visit(address.row, address.pad, sample_at(bytes + 16, 64 * (n / 5) + 12 * (n % 5), 12));
      ++n;
    });
  } else {
    constexpr uint32_t width = Format == PageFormat::row10 ? 10 : 12;
    uint32_t rows = load16(bytes) & 0x7FFF;
    for (bytes += 2 * math::popcount(rows); rows != 0; rows &= rows - 1) {
      const int n_runs = bytes[0];
      const uint8_t* samples = bytes + 1 + 2 * n_runs;
      uint32_t n = 0;
      for (int run = 0; run < n_runs; ++run) {
        for (uint32_t pad = bytes[1 + 2 * run]; n < bytes[2 + 2 * run]; ++n, ++pad) {
          visit(first_row + math::lowest_bit(rows), pad,
                sample_at(samples, width * n, width) << (12 - width));
        }
      }
      bytes = samples + (width * n + 7) / 8;
    }
  }
}

}  // namespace driftline::clusterer
