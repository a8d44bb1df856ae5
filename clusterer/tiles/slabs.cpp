// Turns the sorted keys of the slabs that have digits into their table. Thread i splits key i into its sector
// and block, and finds by binary search where sector i starts.
#include "clusterer/tiles/slabs.hpp"

namespace driftline::clusterer {
namespace {

struct DescribeSlabs {
  ConstSpan<uint32_t> keys;
  int64_t n_blocks;
  Span<Slab> slabs;
  Span<uint32_t> sector_slabs;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (i < slabs.size())
      slabs[i] = {static_cast<int32_t>(keys[i] / n_blocks), static_cast<int32_t>(keys[i] % n_blocks)};
    if (i < sector_slabs.size()) {
      sector_slabs[i] = partition_point(0U, static_cast<uint32_t>(keys.size()),
                                        [&](uint32_t slab) { return keys[slab] < i * n_blocks; });
    }
  }
};

}  // namespace

DigitTiles list_slabs(const Context& context, ConstSpan<uint32_t> keys, Arena& arena) {
  const DescribeSlabs describe{keys, count_blocks(context.frame), arena.take<Slab>(keys.size()),
                               arena.take<uint32_t>(context.geometry.n_sectors() + 1)};
  launch(context.exec, "clusterer::describe_slabs", math::max(keys.size(), describe.sector_slabs.size()),
         describe);
  DigitTiles tiles;
  tiles.slabs = describe.slabs;
  tiles.sector_slabs = describe.sector_slabs;
  return tiles;
}

}  // namespace driftline::clusterer
