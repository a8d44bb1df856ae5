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
  KOKKOS_FUNCTION void mark_peak(bool is_peak) { bits_ |= static_cast<uint32_t>(is_peak) << 31; }

 private:
  friend class DigitLanes;
  uint32_t bits_;
};

/// One in each lane.
class DigitLanes {
 public:
  /// Those from `first` on. The lanes that are not `real` repeat the first. A table of digits may be read
  /// `lane_count` past its end.
  KOKKOS_FORCEINLINE_FUNCTION DigitLanes(const TileDigit& first, Mask real)
      : bits_(convert<int32_t>(pick(real, load_lanes<uint32_t>(&first.bits_), first.bits_))) {}

  KOKKOS_FORCEINLINE_FUNCTION DigitLanes(ConstSpan<TileDigit> digits, const Apart<uint32_t>& index)
      : bits_(lanes_of<int32_t>([&](int l) { return digits[index[l]].bits_; })) {}

  KOKKOS_FORCEINLINE_FUNCTION Ints adc() const { return bits_ & 0xFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Ints pad() const { return bits_ >> 12 & 0xFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Ints bin() const { return bits_ >> 24 & 0x7F; }
  KOKKOS_FORCEINLINE_FUNCTION Mask is_peak() const { return bits_ < 0; }
  /// Whether it lies in the tile's own bins, or at most `reach` beyond.
  KOKKOS_FORCEINLINE_FUNCTION Mask owned(int reach = 0) const {
    return bin() >= tile_halo - reach && bin() < tile_halo + tile_bins + reach;
  }

 private:
  Ints bits_;
};

/// A tile's digits, for a team to go through. A GPU's thread loads a few of them at once, while it works on
/// the few before. It keeps its first few, so a small tile is loaded only once however often it is gone
/// through.
class TeamDigits {
 public:
  KOKKOS_FORCEINLINE_FUNCTION TeamDigits(const Team& team, ConstSpan<TileDigit> digits)
      : team_(team), digits_(digits), size_(static_cast<int>(digits.size())) {
    if constexpr (!policies::solitary_teams) first_ = load(team.rank());
  }

  /// Calls `visit(first, some, real)` for all of them, in lanes. It need not see what has changed since.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Visit& visit) const {
    if constexpr (policies::solitary_teams) {
      team_.in_lanes(size_,
                     [&](int first, Mask real) { visit(first, DigitLanes(digits_[first], real), real); });
    } else {
      Few now = first_;
      for (int first = team_.rank(); first < size_; first += Few::size * team_.size()) {
        const Few next = load(first + Few::size * team_.size());
        DRIFTLINE_UNROLL
        for (int k = 0; k < Few::size; ++k) {
          const int i = first + k * team_.size();
          if (i < size_) visit(i, DigitLanes(now.digits[k], true), true);
        }
        now = next;
      }
    }
  }

 private:
  struct Few {
    static constexpr int size = 4;
    TileDigit digits[size];
  };

  KOKKOS_FORCEINLINE_FUNCTION Few load(int first) const {
    Few few{};
    DRIFTLINE_UNROLL
    for (int k = 0; k < Few::size; ++k) {
      const int i = first + k * team_.size();
      if (i < size_) few.digits[k] = digits_[i];
    }
    return few;
  }

  const Team& team_;
  ConstSpan<TileDigit> digits_;
  int size_;
  Few first_{};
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
