// From digits to clusters. But for the network it is integer arithmetic, so every backend gives the same
// clusters.
//
// A digit is the charge on one pad in one time bin. Digits, or raw pages (pages/), are first cut into tiles
// of one row and a few dozen bins, which a team can hold in scratch memory (tiles/). Gains, noisy pads and
// saturated tails are dealt with there. Each local maximum that is no mere ripple then becomes a cluster,
// from the moments of the charge round it (peaks/), and a network may revise that (neural/).
#pragma once

#include "clusterer/neural/dense.hpp"
#include "clusterer/tiles/digit_tiles.hpp"

namespace driftline::clusterer {

/// A frame's raw pages on the device.
struct Pages {
  const RawPages* host;
  ConstSpan<uint8_t> bytes;
  ConstSpan<PageEntry> entries;
  ConstSpan<uint32_t> stream_entries;
  ConstSpan<PadAddress> pad_map;
  Range streams;  ///< Those that are to be decoded.
};

/// The pages' bytes and their index, where kernels can read them.
Pages upload_pages(const Exec& exec, const RawPages& pages, Arena& arena);

/// The pages of some sectors, which are on the device once a queue has come to the mark.
struct PageGroup {
  Pages pages;
  Exec::Mark arrival;
};

/// Whether the pages are worth uploading in groups.
bool has_page_groups(const Exec& exec, const RawPages& pages);

/// Queues the copies of all groups. A group is early only as far as its sectors come early in the bytes.
std::vector<PageGroup> upload_page_groups(const Exec& copies, size_t group_bytes, const RawPages& pages,
                                          Arena& arena);

/// The tables of such groups as one.
Clusters join_sectors(const Context& context, const std::vector<Clusters>& groups, Arena& arena);

/// One time bin of a stream or of a link. It has been checked, so reading it needs no tests.
struct Block {
  const uint8_t* data;
  uint32_t time;
  uint16_t stream;
  uint16_t n_samples;   ///< 0 if it is empty, damaged or not wanted.
  uint16_t samples_at;  ///< In the dense format, where its masks end.
};

/// Checks every page, and adds the damaged ones to `faults`. The blocks refer to the pages' bytes, and to the
/// arena. Waits.
ConstSpan<Block> check_pages(const Context& context, const Pages& pages, std::vector<PageFault>& faults,
                             Arena& arena);

/// The events of `context.stack`, which have the same columns, as one table. Waits.
Digits stack_digits(const Context& context, const std::vector<const HostDigits*>& events, Arena& arena);

/// Cuts validated digits into tiles. The result refers to the digits' labels. Waits.
DigitTiles tile_digits(const Context& context, const Digits& digits, Arena& arena);

/// Decodes blocks straight into tiles. Waits.
DigitTiles tile_pages(const Context& context, const Pages& pages, ConstSpan<Block> blocks, Arena& arena);

/// The digit table of some tiles, without labels. Waits.
Digits untile_digits(const Context& context, const DigitTiles& tiles, Arena& arena);

/// Clusters in the standard order. It corrects the digits of `tiles` in place, and marks their peaks. A
/// network has the last word on each peak, and `windows` is given what it sees; either may be null. Waits.
Clusters find_clusters(const Context& context, const DigitTiles& tiles, const DeviceNetwork* network,
                       Windows* windows, Arena& arena);

}  // namespace driftline::clusterer
