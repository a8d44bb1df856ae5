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
  /// For each (((event x sectors + sector) x rows + row) x max_pads + pad): whether it is too noisy to hold a
  /// peak.
  ConstSpan<uint8_t> noisy;
  ConstSpan<uint8_t> has_saturated;  ///< For each tile.
};

/// One row of one sector in one event, whose tiles a team goes through in order of time.
struct RowHistory {
  int sector, row;
  uint32_t first_slab, end_slab;

  static_assert(EventStack::spacing_unit % tile_bins == 0);
  static int count(const Context& context) {
    return context.stack.n_events * context.geometry.n_sector_rows();
  }

  KOKKOS_FUNCTION RowHistory(const Geometry& geometry, const EventStack& stack, const DigitTiles& tiles,
                             int item)
      : sector(item / geometry.n_rows % geometry.n_sectors()),
        row(item % geometry.n_rows),
        first_slab(tiles.sector_slabs[sector]),
        end_slab(tiles.sector_slabs[sector + 1]) {
    if (!stack.has_several()) return;
    const auto first_of = [&](int event) {
      return partition_point(first_slab, end_slab, [&](uint32_t slab) {
        return int64_t{tiles.slabs[slab].block} * tile_bins < stack.first_bin(event);
      });
    };
    first_slab = first_of(item / geometry.n_sector_rows());
    end_slab = first_of(item / geometry.n_sector_rows() + 1);
  }
};

/// Finds the noisy pads, and the tiles that have a saturated digit.
Survey survey_pads(const Context& context, const DigitTiles& tiles, Arena& arena);

/// Erases the tails of saturated signals from the digits.
void cut_tails(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> has_saturated);

/// Marks the peaks that survive noise suppression, and counts each tile's own at `output_rank`, from 0.
void find_peaks(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> noisy,
                Span<uint64_t> counts);

/// A run of rows, whose tiles one launch takes. Narrow rows need less scratch memory, so more of their teams
/// run at once if they have a launch of their own.
struct RowGroup {
  int first_row, n_rows, max_pads;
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

/// What a team needs to know of a tile.
struct TileTask {
  Span<TileDigit> digits;
  Slab slab;
  int64_t rank;                        ///< Its `output_rank`.
  uint64_t first_cluster, n_clusters;  ///< If they are known.
};

/// A team takes a few successive tiles of one row. It then sets itself up only once for them, and fetches one
/// tile while it works on another.
struct TileRuns {
  DigitTiles tiles;
  int n_rows;
  RowGroup group;
  ConstSpan<uint64_t>
      first_clusters;  ///< By `output_rank`. With these, a tile without clusters is passed over.

  int length = usual_length(tiles);

  /// Most tiles of a sparse frame are passed over, so a team then takes more.
  static int usual_length(const DigitTiles& tiles) {
    constexpr int sparse_digits = 32;
    return tiles.digits.size() < int64_t{sparse_digits} * tiles.n_tiles() ? 64 : 8;
  }
  size_t scratch_bytes() const { return Team::bytes<TileTask>(length); }
  int n_teams() const { return static_cast<int>((tiles.slabs.size() + length - 1) / length) * group.n_rows; }
  KOKKOS_FUNCTION int row(const Team& team) const { return group.first_row + team.item() % group.n_rows; }

  /// Calls `visit(task)` for those of the team's tiles whose digits are `wanted`, with a barrier before each.
  template <class Wanted, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Team& team, const Wanted& wanted, const Visit& visit) const {
    auto* tasks = team.scratch<TileTask>(length);
    const int first_slab = team.item() / group.n_rows * length;
    const int n = math::min(static_cast<int>(tiles.slabs.size()) - first_slab, length);
    for (int k = team.rank(); k < n; k += team.size()) {
      tasks[k] = task_of(first_slab + k, row(team));
      if (!wanted(tasks[k].digits)) tasks[k].digits = {};
    }
    team.barrier();
    for (int k = 0; k < n; ++k) {
      if (tasks[k].digits.empty()) continue;
      team.barrier();
      constexpr int line_digits = 16;  // In a cache line of 64 bytes.
      const Span<TileDigit> next = k + 1 < n ? tasks[k + 1].digits : Span<TileDigit>();
      for (int i = team.rank() * line_digits; i < next.size(); i += team.size() * line_digits)
        prefetch_anywhere(&next[i]);
      visit(tasks[k]);
    }
  }

 private:
  KOKKOS_FUNCTION TileTask task_of(int slab, int row) const {
    TileTask task{tiles.tile(int64_t{slab} * n_rows + row), tiles.slabs[slab], 0, 0, 0};
    if (task.digits.empty()) return task;
    task.rank = output_rank(tiles, n_rows, slab, row);
    if (first_clusters.empty()) return task;
    task.first_cluster = first_clusters[task.rank];
    task.n_clusters = first_clusters[task.rank + 1] - task.first_cluster;
    if (task.n_clusters == 0) task.digits = {};
    return task;
  }
};

/// A tile as a dense picture in scratch memory. Two empty pads follow each time bin, and an empty bin
/// lies at either end, so that a look at a neighbour needs no test.
template <class Cell>
class TileMap {
 public:
  /// One more is for their alignment.
  static size_t bytes(int n_pads) { return (n_words(n_pads) + 1) * sizeof(Word); }

  /// It is not yet cleared.
  KOKKOS_FUNCTION TileMap(const Team& team, int n_pads) : stride_(n_pads + 2) {
    char* room = team.scratch<char>((n_words(n_pads) + 1) * sizeof(Word));
    room += (0 - reinterpret_cast<uintptr_t>(room)) % alignof(Word);
    words_ = {reinterpret_cast<Word*>(room), n_words(n_pads)};
    origin_ = reinterpret_cast<Cell*>(room) + stride_ + 2;
  }

  /// The team must pass a barrier before it writes to the map.
  KOKKOS_FORCEINLINE_FUNCTION void clear(const Team& team) const {
    const auto n = static_cast<int>(words_.size());
    for (int i = team.rank(); i < n; i += team.size()) words_[i] = Word{};
  }

  /// Whether so many cells are more quickly cleared one by one.
  KOKKOS_FUNCTION bool is_sparse(int n_cells) const {
    constexpr int words_for_a_cell = 8;
    return n_cells * words_for_a_cell < words_.size();
  }

  KOKKOS_FUNCTION int stride() const { return stride_; }
  KOKKOS_FUNCTION Cell* at(int bin, int pad) const { return origin_ + (bin * stride_ + pad); }
  KOKKOS_FUNCTION Cell* at(TileDigit digit) const { return at(digit.bin(), digit.pad()); }

  /// How far their cells lie from `at(0, 0)`.
  KOKKOS_FORCEINLINE_FUNCTION Ints places(DigitLanes digits) const {
    return digits.bin() * stride_ + digits.pad();
  }

  KOKKOS_FORCEINLINE_FUNCTION void set(DigitLanes digits, Ints values) const {
    const Apart<int32_t> place(places(digits));
    const Apart<int32_t> value(values);
    for (int l = 0; l < lane_count; ++l) origin_[place[l]] = static_cast<Cell>(value[l]);
  }

 private:
  /// As many cells as one store clears.
  struct alignas(16) Word {
    static constexpr int size = 16 / sizeof(Cell);
    Cell cells[size];
  };

  KOKKOS_FUNCTION static constexpr int n_words(int n_pads) {
    return ((n_pads + 2) * (tile_span + 2) + 2 + lane_count) / Word::size + 1;
  }

  int stride_;
  Span<Word> words_;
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
