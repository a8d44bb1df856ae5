// Tiles back to a sorted digit table, which is how decoded pages reach a file. One thread takes one tile. It
// counts its own digits in each time bin, leaving out the halo's copies, and a scan of those counts in the
// table's order says where each bin's digits go. It then sorts its tile in place, and writes them there. No
// two threads share a count or a slot.
#include "clusterer/clusterer.hpp"

namespace driftline::clusterer {
namespace {

/// A line is one time bin of one tile. Lines are numbered in the digits' order: by slab, bin and row.
KOKKOS_FUNCTION int64_t line_of(int64_t tile, int n_rows, int owned_bin) {
  return (tile / n_rows * tile_bins + owned_bin) * n_rows + tile % n_rows;
}

struct CountLines {
  DigitTiles tiles;
  int n_rows;
  Span<uint64_t> counts;

  KOKKOS_FUNCTION void operator()(int64_t tile) const {
    const Span<TileDigit> digits = tiles.tile(tile);
    for (int64_t i = 0; i < digits.size(); ++i) {
      if (digits[i].owned()) ++counts[line_of(tile, n_rows, digits[i].bin() - tile_halo)];
    }
  }
};

struct WriteLines {
  DigitTiles tiles;
  int n_rows;
  ConstSpan<uint64_t> offsets;
  DigitTable<Span> out;

  KOKKOS_FUNCTION void operator()(int64_t tile) const {
    const Span<TileDigit> digits = tiles.tile(tile);
    serial_sort(digits, [](TileDigit a, TileDigit b) {
      return a.bin() != b.bin() ? a.bin() < b.bin() : a.pad() < b.pad();
    });
    int64_t slot = 0;
    for (int64_t i = 0; i < digits.size(); ++i, ++slot) {
      const TileDigit digit = digits[i];
      if (!digit.owned()) continue;
      if (i == 0 || digits[i - 1].bin() != digit.bin())
        slot = static_cast<int64_t>(offsets[line_of(tile, n_rows, digit.bin() - tile_halo)]);
      out.time[slot] = static_cast<uint32_t>(tiles.slabs[tile / n_rows].first_bin() + digit.bin());
      out.row[slot] = static_cast<uint8_t>(tile % n_rows);
      out.pad[slot] = static_cast<uint16_t>(digit.pad());
      out.adc[slot] = static_cast<uint16_t>(digit.adc());
    }
  }
};

struct SetSectorOffsets {
  DigitTiles tiles;
  int n_rows;
  ConstSpan<uint64_t> offsets;
  Span<uint64_t> sector_offsets;

  KOKKOS_FUNCTION void operator()(int64_t sector) const {
    sector_offsets[sector] = offsets[int64_t{tiles.sector_slabs[sector]} * tile_bins * n_rows];
  }
};

}  // namespace

Digits untile_digits(const Context& context, const DigitTiles& tiles, Arena& arena) {
  const Exec& exec = context.exec;
  const int n_rows = context.geometry.n_rows;
  Arena scratch(context.pool);
  const Span<uint64_t> offsets = filled(exec, scratch, int64_t{tiles.n_tiles()} * tile_bins + 1, uint64_t{0});
  launch<Kernel::walk_path>(exec, "clusterer::count_lines", tiles.n_tiles(),
                            CountLines{tiles, n_rows, offsets});
  const int64_t n = count_total(exec, offsets);
  const DigitTable<Span> out{arena.take<uint64_t>(context.geometry.n_sectors() + 1),
                             arena.take<uint32_t>(n),
                             arena.take<uint8_t>(n),
                             arena.take<uint16_t>(n),
                             arena.take<uint16_t>(n),
                             {},
                             {},
                             {}};
  launch<Kernel::walk_path>(exec, "clusterer::write_lines", tiles.n_tiles(),
                            WriteLines{tiles, n_rows, offsets, out});
  launch(exec, "clusterer::sector_offsets", out.sector_offsets.size(),
         SetSectorOffsets{tiles, n_rows, offsets, out.sector_offsets});
  return read_only(out);
}

}  // namespace driftline::clusterer
