// From digits to clusters. All of it is integer arithmetic, so every backend gives the same clusters.
#pragma once

#include "core/digit_tiles.hpp"

namespace driftline::clusterer {

/// Cuts validated digits into tiles. The result refers to the digits' labels. Waits.
DigitTiles tile_digits(const Context& context, const Digits& digits, Arena& arena);

/// Clusters sorted by sector, row, and the time bin and pad of their peak. Marks the peaks in `tiles`. Waits.
Clusters find_clusters(const Context& context, const DigitTiles& tiles, Arena& arena);

}  // namespace driftline::clusterer
