// The tracking data: clusters as compact hits, with a grid for each row to find them by.
#pragma once

#include "core/parallel/primitives.hpp"
#include "core/track/kalman.hpp"

namespace driftline {

using HitIndex = uint32_t;
inline constexpr HitIndex no_hit = 0xFFFFFFFF;

/// All that a search needs of a cluster, in one load.
struct alignas(8) Hit {
  uint32_t time;             ///< Ticks.
  int16_t y;                 ///< In `Hits::cm_per_y`.
  uint8_t error_y, error_z;  ///< In `Hits::cm_per_error`, for a track at right angles to the row.

  /// Of one in each lane, whose low word is its time.
  KOKKOS_FORCEINLINE_FUNCTION static Ints y_of(const WordPairs& hit) {
    return convert<int32_t>(hit.high << 16) >> 16;
  }
};

/// Hits sorted by sector, row and time. A row's grid has cells in time alone: a search window then holds
/// only a few hits across the whole row, and one contiguous run of them is quicker to scan than the
/// several runs that cells in y would give. See windows.hpp.
struct Hits {
  /// `hit` and `ys` may be read so far past their ends.
  static constexpr int spare = 32;

  ConstSpan<Hit> hit;
  ConstSpan<int16_t> ys;         ///< Each one's y once more, for a host's scans. A GPU has none.
  ConstSpan<uint32_t> cluster;   ///< Each hit's row in the cluster table.
  ConstSpan<float> off_row;      ///< Each hit's level less its row's. Empty if all lie on their rows.
  ConstSpan<uint8_t> occupancy;  ///< The occupancy map, sampled at each hit: see `log_density`.
  ConstSpan<uint32_t> cells;     ///< Where ((sector x rows + row) x n_cells + cell) starts in `hit`.
  ConstSpan<Range> sectors;      ///< Each one's hits.
  int n_rows, n_cells, cell_shift;
  Ticks first_time;    ///< Where cell 0 starts: a whole time bin.
  Ticks trigger_time;  ///< The collision time of a triggered frame.
  float cm_per_y, cm_per_error;
  EventStack stack;

  /// That of the event which a hit's time, or a track's origin, lies in.
  KOKKOS_FUNCTION Ticks trigger_near(Ticks time) const {
    return trigger_time + stack.first_bin(stack.event_at_ticks(time)) * position_scale;
  }

  KOKKOS_FUNCTION int64_t size() const { return hit.size(); }
  KOKKOS_FUNCTION float y(const Hit& h) const { return static_cast<float>(h.y) * cm_per_y; }

  /// The logarithm of the hits per cm^2 round a hit in its row.
  KOKKOS_FUNCTION float log_density(HitIndex h) const { return log_density_of(int{occupancy[h]}); }
  KOKKOS_FORCEINLINE_FUNCTION Floats log_densities(Words h) const {
    return log_density_of(look_up<int32_t>(occupancy, pick(h != no_hit, h, 0U)));
  }
  template <class Whole>
  KOKKOS_FORCEINLINE_FUNCTION static auto log_density_of(Whole byte) -> decltype(convert<float>(byte)) {
    return convert<float>(byte) * (1 / occupancy_steps) + least_log_density;
  }
  /// The map's byte counts up from this logarithm, in this many steps for each factor of e.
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

  /// Has a host fetch what a window that starts at a hit will need.
  KOKKOS_FORCEINLINE_FUNCTION void prefetch_from(HitIndex first) const {
    constexpr int line_hits = 8;  // In a cache line of 64 bytes.
    prefetch(hit.data() + first);
    prefetch(hit.data() + first + line_hits);
    prefetch(occupancy.data() + first);
    prefetch(ys.data() + first);
    prefetch(ys.data() + first + spare);
  }

  /// For lanes: the entry of `cells` that has a time bin.
  KOKKOS_FORCEINLINE_FUNCTION Ints cell_of_bin(Ints sector, int row, Ints bin) const {
    const Ints offset = (bin - static_cast<int32_t>(first_time >> tick_bits)) >> (cell_shift - tick_bits);
    return (sector * n_rows + row) * n_cells + math::clamp(offset, 0, n_cells - 1);
  }

  KOKKOS_FUNCTION int sector_of(HitIndex h) const {
    return partition_point(0, static_cast<int>(sectors.size()),
                           [&](int sector) { return sectors[sector].end <= h; });
  }
};

}  // namespace driftline
