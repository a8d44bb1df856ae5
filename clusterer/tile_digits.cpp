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

struct FillTiles {
  Digits digits;
  ConstSpan<Slab> slabs;
  ConstSpan<uint64_t> first_digit, slab_offsets;
  int n_rows;
  Span<uint64_t> offsets;
  Span<TileDigit> tiled;
  Span<uint32_t> source;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int slab = team.item();
    const auto first = static_cast<int64_t>(first_digit[slab]);
    const auto base = static_cast<int64_t>(slab_offsets[slab]);
    const int64_t end = first + static_cast<int64_t>(slab_offsets[slab + 1]) - base;
    const auto first_bin = static_cast<uint32_t>(slabs[slab].first_bin());

    auto* next = team.scratch<uint32_t>(n_rows + 1);
    for (int row = team.rank(); row <= n_rows; row += team.size()) next[row] = 0;
    team.barrier();
    for (int64_t i = first + team.rank(); i < end; i += team.size()) Team::fetch_add(next[digits.row[i]], 1U);
    team.exclusive_scan(next, n_rows + 1);
    const int n_offsets = slab + 1 == slabs.size() ? n_rows + 1 : n_rows;
    for (int row = team.rank(); row < n_offsets; row += team.size())
      offsets[int64_t{slab} * n_rows + row] = base + next[row];
    team.barrier();  // The offsets are read before they move.

    for (int64_t i = first + team.rank(); i < end; i += team.size()) {
      const int64_t slot = base + Team::fetch_add(next[digits.row[i]], 1U);
      tiled[slot] = TileDigit(digits.time[i] - first_bin, digits.pad[i], digits.adc[i]);
      if (!source.empty()) source[slot] = static_cast<uint32_t>(i);
    }
  }
};

}  // namespace

DigitTiles tile_digits(const Context& context, const Digits& digits, Arena& arena) {
  const Exec& exec = context.exec;
  const int n_rows = context.geometry.n_rows;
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
  const int64_t n_digits = count_total(exec, slab_offsets);

  const Span<uint64_t> offsets = filled(exec, arena, n_slabs * n_rows + 1, uint64_t{0});
  const Span<uint32_t> source = arena.take<uint32_t>(digits.particle.empty() ? 0 : n_digits);
  tiles.digits = arena.take<TileDigit>(n_digits);
  launch_teams<Kernel::tile_digits>(
      exec, "clusterer::fill_tiles", static_cast<int>(n_slabs), Team::bytes<uint32_t>(n_rows + 1),
      FillTiles{digits, tiles.slabs, first_digit, slab_offsets, n_rows, offsets, tiles.digits, source});
  tiles.offsets = offsets;
  tiles.source = source;
  tiles.particle = digits.particle;
  tiles.particle2 = digits.particle2;
  return tiles;
}

}  // namespace driftline::clusterer
