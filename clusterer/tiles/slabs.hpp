// What digits and pages share on their way into tiles: a counting sort of each slab by row.
//
// One team takes one slab. It counts the digits of each row, scans the counts, and goes through the digits
// again to place them. Threads take a tile's slots by atomic addition, so its digits come in any order. That
// is harmless: every later step goes by a digit's pad and bin, and none by its place in the tile.
#pragma once

#include "clusterer/tiles/digit_tiles.hpp"

namespace driftline::clusterer {

/// The blocks of `tile_bins` that cover the frame.
inline int64_t count_blocks(const FrameInfo& frame) {
  return (frame.n_time_bins + tile_bins - 1) / tile_bins;
}

/// Fills in `slabs` and `sector_slabs`, given each slab's (sector x blocks + block) in order.
DigitTiles list_slabs(const Context& context, ConstSpan<uint32_t> keys, Arena& arena);

struct RowDigit {
  int row;
  TileDigit digit;
};

/// For a source of digits that needs none.
struct NoScratch {};

/// One team counts a slab's digits by row, then puts them in their tiles.
template <class EachDigit>
struct FillTiles {
  EachDigit each_digit;
  ConstSpan<uint64_t> slab_offsets;
  int n_rows;
  int kept;  ///< A slab of up to this many digits is kept in scratch memory, so as not to be read twice.
  Span<uint64_t> offsets;
  Span<TileDigit> tiled;
  Span<uint32_t> source;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int slab = team.item();
    const auto base = static_cast<int64_t>(slab_offsets[slab]);
    auto* next = team.scratch<uint32_t>(n_rows + 1);
    for (int row = team.rank(); row <= n_rows; row += team.size()) next[row] = 0;
    team.barrier();
    const auto size = static_cast<int64_t>(slab_offsets[slab + 1]) - base;
    const bool keeps = policies::solitary_teams && size <= kept;
    auto* const digits = team.scratch<RowDigit>(kept);
    auto& scratch = *team.scratch<typename EachDigit::Scratch>(1);
    int64_t n_seen = 0;
    const TileDigit* const room = tiled.data() + base;
    const auto count = [&](int row, TileDigit /*digit*/, uint32_t /*origin*/) {
      Team::fetch_add(next[row], 1U);
      prefetch(room + n_seen++);  // A host fetches the tiles' memory meanwhile.
    };
    if (keeps) {
      each_digit(team, scratch, [&](int row, TileDigit digit, uint32_t origin) {
        digits[n_seen] = {row, digit};
        count(row, digit, origin);
      });
    } else {
      each_digit(team, scratch, count);
    }
    team.exclusive_scan(next, n_rows + 1);
    const int n_offsets = slab + 2 == slab_offsets.size() ? n_rows + 1 : n_rows;
    for (int row = team.rank(); row < n_offsets; row += team.size())
      offsets[int64_t{slab} * n_rows + row] = base + next[row];
    team.barrier();  // The offsets are read before they move.

    if (keeps) {
      for (int64_t i = 0; i < size; ++i) tiled[base + next[digits[i].row]++] = digits[i].digit;
      return;
    }
    const Span<TileDigit> own = tiled.part(base, size);
    each_digit(team, scratch, [&](int row, TileDigit digit, uint32_t origin) {
      const uint32_t slot = Team::fetch_add(next[row], 1U);
      own[slot] = digit;
      if (EachDigit::has_origins && !source.empty()) source[base + slot] = origin;
    });
  }
};

/// Completes tiles that have their slabs. `each_digit(team, scratch, visit)` has the team call `visit(row,
/// digit, origin)` for every digit of its slab, halo included. `sizes` has their number for each slab, and
/// becomes offsets. Waits.
template <Kernel K, class EachDigit>
void fill_tiles(const Context& context, const char* label, const EachDigit& each_digit, Span<uint64_t> sizes,
                bool keep_origins, DigitTiles& tiles, Arena& arena) {
  const int n_rows = context.geometry.n_rows;
  const int64_t n_digits = count_total(context.exec, sizes);
  // Pages cost more to decode twice than to keep, and only a host has the scratch memory: 2 MB for these.
  constexpr int most_kept = 1 << 18;
  const int kept = policies::solitary_teams && K == Kernel::tile_pages ? most_kept : 0;
  const FillTiles<EachDigit> fill{each_digit,
                                  sizes,
                                  n_rows,
                                  kept,
                                  filled(context.exec, arena, tiles.slabs.size() * n_rows + 1, uint64_t{0}),
                                  arena.take<TileDigit>(n_digits + lane_count).part(0, n_digits),
                                  arena.take<uint32_t>(keep_origins ? n_digits : 0)};
  launch_teams<K>(context.exec, label, static_cast<int>(tiles.slabs.size()),
                  Team::bytes<uint32_t>(n_rows + 1) + Team::bytes<RowDigit>(kept) +
                      Team::bytes<typename EachDigit::Scratch>(1),
                  fill);
  tiles.offsets = fill.offsets;
  tiles.digits = fill.tiled;
  tiles.source = fill.source;
}

}  // namespace driftline::clusterer
