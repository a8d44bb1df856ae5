// Digits as the cluster finder wants them: cut into tiles, each one row by 48 time bins.
#pragma once

#include "core/parallel/primitives.hpp"

namespace driftline {

/// A tile owns `tile_bins` time bins, and has copies of the digits in `tile_halo` more on either side.
/// That is the reach of the cluster finder's steps, so a tile needs nothing from its neighbours.
inline constexpr int tile_bins = 48, tile_halo = 8, tile_span = tile_bins + 2 * tile_halo;

/// A digit within its tile, in 32 bits. From the lowest: 12 of charge, 12 of pad, 7 of bin, and the peak
/// mark.
class TileDigit {
 public:
  TileDigit() = default;
  /// `bin` counts from the start of the tile's halo.
  KOKKOS_FUNCTION TileDigit(uint32_t bin, uint32_t pad, uint32_t adc) : bits_(bin << 24 | pad << 12 | adc) {}

  KOKKOS_FUNCTION int adc() const { return static_cast<int>(bits_ & 0xFFF); }
  KOKKOS_FUNCTION int pad() const { return static_cast<int>(bits_ >> 12 & 0xFFF); }
  KOKKOS_FUNCTION int bin() const { return static_cast<int>(bits_ >> 24 & 0x7F); }
  KOKKOS_FUNCTION bool owned() const { return static_cast<unsigned>(bin() - tile_halo) < tile_bins; }
  KOKKOS_FUNCTION bool is_peak() const { return bits_ >> 31 != 0; }
  KOKKOS_FUNCTION void set_adc(uint32_t adc) { bits_ = (bits_ & ~0xFFFU) | adc; }
  KOKKOS_FUNCTION void mark_peak() { bits_ |= 1U << 31; }

  /// bin x `stride` + pad for successive digits. A table of them may be read `lane_count` past its end.
  KOKKOS_FORCEINLINE_FUNCTION static Ints places(const TileDigit* digits, int stride) {
    const Ints bits = load_lanes<int32_t>(&digits->bits_);
    return (bits >> 24 & 0x7F) * stride + (bits >> 12 & 0xFFF);
  }

 private:
  uint32_t bits_;
};

/// The tiles of all rows for one sector and one block of time.
struct Slab {
  int32_t sector, block;

  /// Of the halo.
  KOKKOS_FUNCTION int64_t first_bin() const { return int64_t{block} * tile_bins - tile_halo; }
};

/// Slabs without digits of their own are left out, so empty time costs next to nothing.
struct DigitTiles {
  ConstSpan<Slab> slabs;                   ///< By sector and block.
  ConstSpan<uint32_t> sector_slabs;        ///< Where each sector starts in `slabs`.
  ConstSpan<uint64_t> offsets;             ///< Where tile (slab x rows + row) starts in `digits`.
  Span<TileDigit> digits;                  ///< In any order within a tile.
  ConstSpan<uint32_t> source;              ///< Each one's row in the digit table, if that has labels.
  ConstSpan<int32_t> particle, particle2;  ///< Those labels.

  KOKKOS_FUNCTION int n_tiles() const { return static_cast<int>(offsets.size()) - 1; }
  KOKKOS_FUNCTION Span<TileDigit> tile(int64_t index) const { return digits.slice(offsets, index); }
};

}  // namespace driftline
