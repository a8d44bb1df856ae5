// Clusters to bytes and back (docs/compression.md). All of it is integer arithmetic, so any backend decodes
// what any other wrote.
#pragma once

#include "core/parallel/cluster_rows.hpp"
#include "core/tables/cluster_lists.hpp"

namespace driftline::compression {

struct Options {
  bool round;   ///< Keep 4 significant bits of the charges and 3 of the widths.
  bool reject;  ///< Leave out the clusters that lie only on loopers' later legs and on soft tracks.
  /// Stop short of coding the records, so that those of several parts can be strung together.
  bool only_records = false;
};

/// Fills in `compressed`. Clusters on `tracks` are coded along them; there need not be any. `protecting` are
/// further tracks, which only count for rejection. Throws an Error if the clusters lack a column. Waits for
/// the device.
void compress(const Context& context, const Clusters& clusters, const TrackClusterLists& tracks,
              const TrackClusterLists& protecting, const Options& options, Compressed& compressed);

/// Codes the `records`, a share at a time that fits in the pool. Waits.
void encode_records(const Context& context, Compressed& compressed);

/// The clusters, in the standard order. Throws an Error if the data do not decode to valid ones. Waits.
Clusters decompress(const Context& context, const Compressed& compressed, Arena& arena);

}  // namespace driftline::compression
