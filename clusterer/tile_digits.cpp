// Sorted digits to tiles. A slab's digits are contiguous, so one team regroups them by row.
#include "clusterer/clusterer.hpp"
#include "clusterer/slabs.hpp"

namespace driftline::clusterer {
namespace {

/// The first digit of a sector at or after a time bin.
KOKKOS_FUNCTION int64_t first_from(const Digits& digits, int sector, int64_t bin) {
  return partition_point(static_cast<int64_t>(digits.sector_offsets[sector]),
                         static_cast<int64_t>(digits.sector_offsets[sector + 1]),
                         [&](int64_t i) { return digits.time[i] < bin; });
}

struct FlagSlabs {
  Digits digits;
  int64_t n_blocks;
  Span<uint8_t> occupied;

  KOKKOS_FUNCTION void operator()(int64_t key) const {
    const auto sector = static_cast<int>(key / n_blocks);
    const int64_t bin = key % n_blocks * tile_bins;
    const int64_t first = first_from(digits, sector, bin);
    occupied[key] = first < static_cast<int64_t>(digits.sector_offsets[sector + 1]) &&
                    digits.time[first] < bin + tile_bins;
  }
};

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

struct SlabDigits {
  Digits digits;
  ConstSpan<Slab> slabs;
  ConstSpan<uint64_t> first_digit, slab_offsets;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, const Visit& visit) const {
    const int slab = team.item();
    const auto first = static_cast<int64_t>(first_digit[slab]);
    const int64_t end = first + static_cast<int64_t>(slab_offsets[slab + 1] - slab_offsets[slab]);
    const auto first_bin = static_cast<uint32_t>(slabs[slab].first_bin());
    for (int64_t i = first + team.rank(); i < end; i += team.size()) {
      visit(digits.row[i], TileDigit(digits.time[i] - first_bin, digits.pad[i], digits.adc[i]),
            static_cast<uint32_t>(i));
    }
  }
};

}  // namespace

DigitTiles tile_digits(const Context& context, const Digits& digits, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n_blocks = count_blocks(context.frame);
  Arena scratch(context.pool);

  const Span<uint8_t> occupied = scratch.take<uint8_t>(context.geometry.n_sectors() * n_blocks);
  launch(exec, "clusterer::flag_slabs", occupied.size(), FlagSlabs{digits, n_blocks, occupied});
  DigitTiles tiles = list_slabs(context, occupied, arena);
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
