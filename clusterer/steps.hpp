// The steps of the cluster finder, and what they share.
#pragma once

#include <array>

#include "clusterer/tiles/digit_tiles.hpp"

namespace driftline::clusterer {

/// The full scale of the ADC.
inline constexpr int saturated_adc = 1023 * adc_scale;

/// Changes the digits in place, if there are gains.
void correct_gains(const Context& context, const DigitTiles& tiles);

struct Survey {
  /// For each ((sector x rows + row) x max_pads + pad): whether it is too noisy to hold a peak.
  ConstSpan<uint8_t> noisy;
  ConstSpan<uint8_t> has_saturated;  ///< For each tile.
};

/// Finds the noisy pads, and the tiles that have a saturated digit.
Survey survey_pads(const Context& context, const DigitTiles& tiles, Arena& arena);

/// Erases the tails of saturated signals from the digits.
void cut_tails(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> has_saturated);

/// Marks the peaks that survive noise suppression, and counts each tile's own at `output_rank`.
void find_peaks(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> noisy,
                Span<uint64_t> counts);

/// A run of rows, whose tiles one launch takes. Narrow rows need less scratch memory, so more of their teams
/// run at once if they have a launch of their own.
struct RowGroup {
  int first_row, n_rows, max_pads;

  KOKKOS_FUNCTION int slab(const Team& team) const { return team.item() / n_rows; }
  KOKKOS_FUNCTION int row(const Team& team) const { return first_row + team.item() % n_rows; }
};

/// The inner two thirds of the rows, and the rest.
inline std::array<RowGroup, 2> row_groups(const Detector& detector) {
  const int split = 2 * detector.n_rows() / 3;
  std::array<RowGroup, 2> groups{{{0, split, 0}, {split, detector.n_rows() - split, 0}}};
  for (int row = 0; row < detector.n_rows(); ++row) {
    int& most = groups[row < split ? 0 : 1].max_pads;
    most = std::max(most, detector.rows[row].n_pads);
  }
  return groups;
}

/// A tile's place in the order of the clusters: by sector, row, then time.
KOKKOS_INLINE_FUNCTION int64_t output_rank(const DigitTiles& tiles, int n_rows, int slab, int row) {
  const int sector = tiles.slabs[slab].sector;
  const int64_t first = tiles.sector_slabs[sector];
  return first * n_rows + row * (tiles.sector_slabs[sector + 1] - first) + slab - first;
}

/// A tile as a dense picture in scratch memory. Two empty pads follow each time bin, and an empty bin
/// lies at either end, so that a look at a neighbour needs no test.
template <class Cell>
class TileMap {
 public:
  KOKKOS_FUNCTION static constexpr size_t n_words(int n_pads) {
    return Team::bytes<Cell>(static_cast<size_t>(n_pads + 2) * (tile_span + 2) + 2 + lane_count) /
           sizeof(uint64_t);
  }
  static size_t bytes(int n_pads) { return n_words(n_pads) * sizeof(uint64_t); }

  /// An empty map. The team must pass a barrier before it writes to it.
  KOKKOS_FUNCTION TileMap(const Team& team, int n_pads) : stride_(n_pads + 2) {
    const auto n = static_cast<int>(n_words(n_pads));
    auto* words = team.scratch<Word>(n);
    for (int i = team.rank(); i < n; i += team.size()) words[i] = Word{};
    origin_ = reinterpret_cast<Cell*>(words) + stride_ + 2;
  }

  KOKKOS_FUNCTION int stride() const { return stride_; }
  KOKKOS_FUNCTION Cell* at(int bin, int pad) const { return origin_ + (bin * stride_ + pad); }
  KOKKOS_FUNCTION Cell* at(TileDigit digit) const { return at(digit.bin(), digit.pad()); }

 private:
  /// As many cells as one store clears.
  struct alignas(uint64_t) Word {
    Cell cells[sizeof(uint64_t) / sizeof(Cell)];
  };

  int stride_;
  Cell* origin_;
};

/// Clusters within this many bins of each other can share a digit, so peaks are marked that far into the
/// halo.
inline constexpr int sharing_bins = 4;

/// Maxima do not touch, which bounds their number.
KOKKOS_INLINE_FUNCTION constexpr int most_maxima(int n_pads, int n_bins) {
  return (n_pads + 1) / 2 * (n_bins / 2);
}

/// A charge setting in the digits' unit.
inline int quarters(float adc) { return static_cast<int>(std::lround(adc * adc_scale)); }

}  // namespace driftline::clusterer
