// The tracking data: clusters as compact hits, with a grid for each row to find them by.
#pragma once

#include "core/kalman.hpp"
#include "core/primitives.hpp"

namespace driftline {

using HitIndex = uint32_t;
inline constexpr HitIndex no_hit = 0xFFFFFFFF;

/// All that a search needs of a cluster, in one load.
struct alignas(8) Hit {
  uint32_t time;             ///< Ticks.
  int16_t y;                 ///< In `Hits::cm_per_y`.
  uint8_t error_y, error_z;  ///< In `Hits::cm_per_error`, for a track at right angles to the row.
};

struct HitLanes {
  Words time;
  Floats y, error_y, error_z;
};

KOKKOS_FORCEINLINE_FUNCTION HitLanes unpack_hits(const WordPairs& words) {
  const Ints errors = convert<int32_t>(words.high >> 16);
  return {words.low, low_half(words.high), convert<float>(errors & 0xFF), convert<float>(errors >> 8)};
}

/// Hits sorted by sector, row and time. A row's grid has cells in time alone: a search window then holds
/// only a few hits across the whole row, and one contiguous run of them is quicker to scan than the
/// several runs that cells in y would give. `hit` and `off_row` may be read `lane_count` past their ends.
struct Hits {
  ConstSpan<Hit> hit;
  ConstSpan<uint32_t> cluster;   ///< Each hit's row in the cluster table.
  ConstSpan<float> off_row;      ///< Each hit's x less its row's. Empty if all lie on their rows.
  ConstSpan<uint8_t> occupancy;  ///< The occupancy map, sampled at each hit: see `log_density`.
  ConstSpan<uint32_t> cells;     ///< Where ((sector x rows + row) x n_cells + cell) starts in `hit`.
  ConstSpan<Range> sectors;      ///< Each one's hits.
  int n_rows, n_cells, cell_shift;
  Ticks first_time;    ///< Where cell 0 starts: a whole time bin.
  Ticks trigger_time;  ///< The collision time of a triggered frame.
  float cm_per_y, cm_per_error;

  KOKKOS_FUNCTION int64_t size() const { return hit.size(); }
  KOKKOS_FUNCTION float y(const Hit& h) const { return static_cast<float>(h.y) * cm_per_y; }

  /// The logarithm of the hits per cm^2 round a hit in its row.
  KOKKOS_FUNCTION float log_density(HitIndex h) const {
    return static_cast<float>(occupancy[h]) / occupancy_steps + least_log_density;
  }
  KOKKOS_FORCEINLINE_FUNCTION Floats log_densities(Words h) const {
    const Words safe = pick(h != no_hit, h, 0U);
    return convert<float>(lanes_of<int32_t>([&](int l) { return occupancy[lane(safe, l)]; })) * (1 / occupancy_steps) + least_log_density;
  }
  static constexpr float occupancy_steps = 16, least_log_density = -12;

  KOKKOS_FUNCTION int64_t first_cell(int sector, int row) const {
    return int64_t{sector * n_rows + row} * n_cells;
  }
  KOKKOS_FUNCTION int cell(Ticks time) const {
    return static_cast<int>(math::clamp<Ticks>((time - first_time) >> cell_shift, 0, n_cells - 1));
  }

  KOKKOS_FUNCTION Range in_row(int sector, int row) const {
    return {cells[first_cell(sector, row)], cells[first_cell(sector, row + 1)]};
  }

  /// An uneven frame can have crowded cells. This cuts a long range down to the times from `from` to `to`.
  KOKKOS_FORCEINLINE_FUNCTION Range narrowed(Range range, Ticks from, Ticks to) const {
    if (range.end - range.begin > 64) {
      range.begin = partition_point(range.begin, range.end, [&](HitIndex h) { return hit[h].time < from; });
      range.end = partition_point(range.begin, range.end, [&](HitIndex h) { return hit[h].time <= to; });
    }
    return range;
  }

  /// The hits of a row from time `from` to `to`, and perhaps a few beyond.
  KOKKOS_FORCEINLINE_FUNCTION Range in_window(int sector, int row, Ticks from, Ticks to) const {
    const int64_t first = first_cell(sector, row);
    return narrowed({cells[first + cell(from)], cells[first + cell(to) + 1]}, from, to);
  }

  /// For lanes: the entry of `cells` that has a time bin.
  KOKKOS_FORCEINLINE_FUNCTION Ints cell_of_bin(Ints sector, int row, Ints bin) const {
    const Ints offset = (bin - static_cast<int32_t>(first_time >> tick_bits)) >> (cell_shift - tick_bits);
    return (sector * n_rows + row) * n_cells + math::clamp(offset, 0, n_cells - 1);
  }

  KOKKOS_FUNCTION int sector_of(HitIndex h) const {
    return partition_point(0, static_cast<int>(sectors.size()), [&](int sector) { return sectors[sector].end <= h; });
  }
};

/// A track's hits, at most one in each of a run of rows.
struct Path {
  Span<HitIndex> hits;  ///< `no_hit` where a row has none.
  int first_row;

  KOKKOS_FUNCTION int last_row() const { return first_row + static_cast<int>(hits.size()) - 1; }
  KOKKOS_FUNCTION HitIndex& operator[](int row) const { return hits[row - first_row]; }
  KOKKOS_FUNCTION HitIndex at(int row) const {
    return row < first_row || row > last_row() ? no_hit : (*this)[row];
  }
  KOKKOS_FUNCTION Path rows(int first, int last) const {
    return {hits.part(first - first_row, last - first + 1), first};
  }
};

/// A track state with the frame that it is given in.
struct Pose {
  TrackState state;
  int sector;
  Ticks origin;  ///< The collision time that its z assumes.
  float off_row;  ///< How far its x lies from its row's, because of distortions.
};

/// What the tracker hands to the merger: a piece of a particle's path, on one side of the central
/// electrode, with a hit in its first and its last row.
struct SectorTrack {
  Path path;
  Pose inner, outer;  ///< Near the two ends.
  int n_hits;
  float score;  ///< The log-likelihood against chance.
};

}  // namespace driftline
