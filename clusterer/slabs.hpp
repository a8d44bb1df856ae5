#pragma once

#include "core/digit_tiles.hpp"

namespace driftline::clusterer {

/// The blocks of `tile_bins` that cover the frame.
inline int64_t count_blocks(const FrameInfo& frame) {
  return (frame.n_time_bins + tile_bins - 1) / tile_bins;
}

/// Fills in `slabs` and `sector_slabs`, given a flag for each (sector x blocks + block). Waits.
DigitTiles list_slabs(const Context& context, ConstSpan<uint8_t> occupied, Arena& arena);

}  // namespace driftline::clusterer
