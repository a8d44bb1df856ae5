// Sorted digits to tiles. The digits are in order of sector and time, so those of a slab and its halo are
// contiguous, and binary searches find them. One launch lists the slabs that have digits, and another
// measures each. One team then regroups a slab's digits by row (slabs.hpp).
#include "clusterer/clusterer.hpp"
#include "clusterer/tiles/slabs.hpp"
#include "core/parallel/list_each.hpp"

namespace driftline::clusterer {
namespace {

/// The first digit of a sector at or after a time bin.
KOKKOS_FUNCTION int64_t first_from(const Digits& digits, int sector, int64_t bin) {
  return partition_point(static_cast<int64_t>(digits.sector_offsets[sector]),
                         static_cast<int64_t>(digits.sector_offsets[sector + 1]),
                         [&](int64_t i) { return digits.time[i] < bin; });
}

/// Lists the slabs that start in a run of digits. It leaps from one to the next, so empty time costs nothing.
struct FindSlabs {
  static constexpr int64_t run = 4096;  ///< Digits for each thread. It changes only the speed.
  Digits digits;
  int64_t n_blocks;

  KOKKOS_FUNCTION void operator()(int64_t item, Sink<uint32_t>& keys) const {
    for (int64_t i = item * run; i < math::min((item + 1) * run, digits.time.size());) {
      const int sector =
          partition_point(0, static_cast<int>(digits.sector_offsets.size()),
                          [&](int s) { return static_cast<int64_t>(digits.sector_offsets[s]) <= i; }) -
          1;
      const int64_t block = digits.time[i] / tile_bins;
      if (i == static_cast<int64_t>(digits.sector_offsets[sector]) || digits.time[i - 1] / tile_bins != block)
        keys.add(static_cast<uint32_t>(sector * n_blocks + block));
      i = first_from(digits, sector, (block + 1) * tile_bins);
    }
  }
};

/// Each slab's first digit and number of digits, halo included.
struct MeasureSlabs {
  Digits digits;
  ConstSpan<Slab> slabs;
  Span<uint64_t> first_digit, size;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Slab slab = slabs[i];
    first_digit[i] = first_from(digits, slab.sector, slab.first_bin());
    size[i] = first_from(digits, slab.sector, slab.first_bin() + tile_span) - first_digit[i];
  }
};

/// The `each_digit` of `fill_tiles`, for a digit table.
struct SlabDigits {
  static constexpr bool has_origins = true;
  using Scratch = NoScratch;

  Digits digits;
  ConstSpan<Slab> slabs;
  ConstSpan<uint64_t> first_digit, slab_offsets;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, Scratch& /*none*/, const Visit& visit) const {
    const int slab = team.item();
    const auto first = static_cast<int64_t>(first_digit[slab]);
    const int64_t end = first + static_cast<int64_t>(slab_offsets[slab + 1] - slab_offsets[slab]);
    const auto first_bin = static_cast<uint32_t>(slabs[slab].first_bin());
    const auto take = [&](int64_t i) {
      visit(digits.row[i], TileDigit(digits.time[i] - first_bin, digits.pad[i], digits.adc[i]),
            static_cast<uint32_t>(i));
    };
    // Successive digits are mostly of one row, and on a host each would wait for the count that the last has
    // left. So a host takes turns between a few stretches of them.
    constexpr int n_stretches = policies::solitary_teams ? 2 : 1;
    const int64_t length = (end - first) / n_stretches;
    for (int64_t i = first + team.rank(); i < first + length; i += team.size()) {
      DRIFTLINE_UNROLL
      for (int k = 0; k < n_stretches; ++k) take(i + k * length);
    }
    for (int64_t i = first + n_stretches * length; i < end; ++i) take(i);
  }
};

}  // namespace

DigitTiles tile_digits(const Context& context, const Digits& digits, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n_blocks = count_blocks(context.frame);
  Arena scratch(context.pool);

  const Lists<uint32_t> keys = list_each<uint32_t, Kernel::streaming>(
      exec, "clusterer::find_slabs", (digits.time.size() + FindSlabs::run - 1) / FindSlabs::run,
      FindSlabs{digits, n_blocks}, scratch);
  DigitTiles tiles = list_slabs(context, keys.values, arena);
  const int64_t n_slabs = tiles.slabs.size();

  const Span<uint64_t> first_digit = scratch.take<uint64_t>(n_slabs);
  const Span<uint64_t> slab_offsets = scratch.take<uint64_t>(n_slabs + 1);
  launch(exec, "clusterer::measure_slabs", n_slabs,
         MeasureSlabs{digits, tiles.slabs, first_digit, slab_offsets});
  fill_tiles<Kernel::tile_digits>(context, "clusterer::tile_digits",
                                  SlabDigits{digits, tiles.slabs, first_digit, slab_offsets}, slab_offsets,
                                  !digits.particle.empty(), tiles, arena);
  tiles.particle = digits.particle;
  tiles.particle2 = digits.particle2;
  return tiles;
}

}  // namespace driftline::clusterer
