// Checked blocks to tiles: the blocks are grouped by slab, and a team decodes a slab.
//
// Each block first sets the bit of its slab, with an atomic OR, and the set bits are listed in order. A
// counting sort groups the blocks by slab. Their headers give each slab's number of digits, so the samples
// are decoded straight into their tiles (tiles/slabs.hpp), and no digit table is ever made.
#include "clusterer/pages/dense_teams.hpp"
#include "clusterer/tiles/slabs.hpp"
#include "core/base/error.hpp"
#include "core/parallel/list_each.hpp"

namespace driftline::clusterer {
namespace {

KOKKOS_FUNCTION int sector_of(const Block& block) { return block.stream / readout::streams_per_sector; }

/// A slab has one bit, so that a frame of the greatest length needs only 6 MB of them.
struct FlagBlockSlabs {
  ConstSpan<Block> blocks;
  int64_t n_time_blocks;
  Span<uint32_t> occupied;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Block& block = blocks[i];
    if (block.n_samples == 0) return;
    // Most follow a block of the same slab, and would only queue for its word.
    if (i > 0 && blocks[i - 1].n_samples > 0 && blocks[i - 1].stream == block.stream &&
        blocks[i - 1].time / tile_bins == block.time / tile_bins)
      return;
    const int64_t key = sector_of(block) * n_time_blocks + block.time / tile_bins;
    const uint32_t bit = 1U << key % 32;
    // Nearly all find it set. A stale look only repeats the update.
    if ((occupied[key / 32] & bit) == 0) atomic::set_bits(occupied[key / 32], bit);
  }
};

/// Lists the keys of the slabs whose bits are set.
struct ListOccupied {
  static constexpr int64_t run = 8;  ///< Words for each thread. It changes only the speed.
  ConstSpan<uint32_t> occupied;

  KOKKOS_FUNCTION void operator()(int64_t item, Sink<uint32_t>& keys) const {
    for (int64_t word = item * run; word < (item + 1) * run; ++word) {
      for (uint32_t bits = occupied[word]; bits != 0; bits &= bits - 1)
        keys.add(static_cast<uint32_t>(word * 32 + math::lowest_bit(bits)));
    }
  }
};

/// A slab's blocks form three groups: those that the slab before has in its halo, those that only this one
/// needs, and those that the slab after has in its halo. With its halo it is then one run of groups.
constexpr int groups_per_slab = 3;

/// Each block's group. An empty block gets a key past the last, and so is in none.
struct KeyBlocks {
  ConstSpan<Block> blocks;
  DigitTiles tiles;
  Span<uint32_t> keys;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Block& block = blocks[i];
    if (block.n_samples == 0) {
      keys[i] = static_cast<uint32_t>(tiles.slabs.size()) * groups_per_slab;
      return;
    }
    const auto time_block = static_cast<int32_t>(block.time / tile_bins);
    const uint32_t slab =
        partition_point(tiles.sector_slabs[sector_of(block)], tiles.sector_slabs[sector_of(block) + 1],
                        [&](uint32_t s) { return tiles.slabs[s].block < time_block; });
    const uint32_t bin = block.time % tile_bins;
    keys[i] = slab * groups_per_slab + (bin < tile_halo ? 0 : bin < tile_bins - tile_halo ? 1 : 2);
  }
};

/// The blocks, grouped by slab.
struct SlabBlocks {
  ConstSpan<Block> blocks;
  ConstSpan<Slab> slabs;
  Groups groups;

  KOKKOS_FUNCTION bool touches_next(int64_t slab) const {
    return slab >= 0 && slab + 1 < slabs.size() && slabs[slab].sector == slabs[slab + 1].sector &&
           slabs[slab].block + 1 == slabs[slab + 1].block;
  }

  /// The places in `groups.members` of the blocks of a slab and its halo.
  KOKKOS_FORCEINLINE_FUNCTION Range of(int64_t slab) const {
    return {groups.offsets[slab * groups_per_slab - (touches_next(slab - 1) ? 1 : 0)],
            groups.offsets[(slab + 1) * groups_per_slab + (touches_next(slab) ? 1 : 0)]};
  }
  KOKKOS_FUNCTION const Block& operator[](uint32_t place) const { return blocks[groups.members[place]]; }

  /// Has the team visit those of its slab.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Team& team, const Visit& visit) const {
    const Range own = of(team.item());
    for (uint32_t k = own.begin + team.rank(); k < own.end; k += team.size()) visit((*this)[k]);
  }
};

/// The number of digits in each slab, halo included.
struct CountSamples {
  SlabBlocks slab_blocks;
  Span<uint64_t> sizes;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    uint32_t& total = *team.scratch<uint32_t>(1);
    if (team.rank() == 0) total = 0;
    team.barrier();
    uint32_t own = 0;
    slab_blocks.each(team, [&](const Block& block) { own += block.n_samples; });
    Team::fetch_add(total, own);
    team.barrier();
    if (team.rank() == 0) sizes[team.item()] = total;
  }
};

/// The `each_digit` of `fill_tiles`, for pages.
template <PageFormat Format>
struct DecodeSlab {
  static constexpr bool has_origins = false;
  static constexpr bool together = Format == PageFormat::dense && !policies::solitary_teams;
  static_assert(policies::Shape<Kernel::tile_pages>::launch.team_size <= DenseTeam::most_threads);
  using Scratch = std::conditional_t<together, DenseTeam::Scratch, NoScratch>;

  SlabBlocks slab_blocks;
  Endpoints endpoints;
  ConstSpan<PadAddress> pad_map;

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void operator()(const Team& team, Scratch& scratch, const Visit& visit) const {
    const auto first_bin = static_cast<uint32_t>(slab_blocks.slabs[team.item()].first_bin());
    if constexpr (together) {
      const Range own = slab_blocks.of(team.item());
      for (uint32_t first = own.begin; first < own.end; first += team.size()) {
        const Block block = first + team.rank() < own.end ? slab_blocks[first + team.rank()] : Block{};
        DenseTeam(team, scratch, pad_map)
            .decode(block, endpoints[block.stream].first_link, block.time - first_bin,
                    [&](int row, TileDigit digit) { visit(row, digit, 0U); });
      }
    } else {
      slab_blocks.each(team, [&](const Block block) {
        each_digit<Format>(block, endpoints[block.stream].first_row, pad_map,
                           [&](int row, uint32_t pad, uint32_t adc) {
                             visit(row, TileDigit(block.time - first_bin, pad, adc), 0U);
                           });
      });
    }
  }
};

}  // namespace

DigitTiles tile_pages(const Context& context, const Pages& pages, ConstSpan<Block> blocks, Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  if (needs_pad_map(pages.host->format) && pages.pad_map.empty())
    throw Error("its pages are link-based, and need a pad map: give `pad_map`");

  const int64_t n_time_blocks = count_blocks(context.frame);
  const int64_t n_runs = context.geometry.n_sectors() * n_time_blocks / (32 * ListOccupied::run) + 1;
  const Span<uint32_t> occupied = filled(exec, scratch, n_runs * ListOccupied::run, 0U);
  launch(exec, "clusterer::flag_block_slabs", blocks.size(), FlagBlockSlabs{blocks, n_time_blocks, occupied});
  const Lists<uint32_t> slab_keys = list_each<uint32_t, Kernel::streaming>(
      exec, "clusterer::list_occupied", n_runs, ListOccupied{occupied}, scratch);
  DigitTiles tiles = list_slabs(context, slab_keys.values, arena);
  const int64_t n_slabs = tiles.slabs.size();

  const Span<uint32_t> keys = scratch.take<uint32_t>(blocks.size());
  launch(exec, "clusterer::key_blocks", blocks.size(), KeyBlocks{blocks, tiles, keys});
  const SlabBlocks slab_blocks{blocks, tiles.slabs,
                               group_by_key(context, keys, n_slabs * groups_per_slab, scratch)};
  const Span<uint64_t> sizes = scratch.take<uint64_t>(n_slabs + 1);
  launch_teams<Kernel::tile_pages>(exec, "clusterer::count_samples", static_cast<int>(n_slabs),
                                   Team::bytes<uint32_t>(1), CountSamples{slab_blocks, sizes});

  const auto fill = [&](const auto& decode) {
    fill_tiles<Kernel::tile_pages>(context, "clusterer::tile_pages", decode, sizes, false, tiles, arena);
  };
  switch (pages.host->format) {
    case PageFormat::row10: fill(DecodeSlab<PageFormat::row10>{slab_blocks, {}, pages.pad_map}); break;
    case PageFormat::row12: fill(DecodeSlab<PageFormat::row12>{slab_blocks, {}, pages.pad_map}); break;
    case PageFormat::link: fill(DecodeSlab<PageFormat::link>{slab_blocks, {}, pages.pad_map}); break;
    case PageFormat::dense: fill(DecodeSlab<PageFormat::dense>{slab_blocks, {}, pages.pad_map}); break;
  }
  return tiles;
}

}  // namespace driftline::clusterer
