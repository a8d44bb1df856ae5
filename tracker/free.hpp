// The free finder: tracks of any shape and direction in a cloud of points (docs/any-tpc.md). Its kernels run
// over all the events of a batch, and no event's tracks depend on the others.
#pragma once

#include "core/context/chamber_view.hpp"
#include "core/tables/transfer.hpp"

namespace driftline::tracker {

struct FreeOutput {
  FreeTracks tracks;
  FreePaths paths;
  ConstSpan<uint32_t> track_offsets, path_offsets;  ///< Where each event's start, and the end.
};

/// The points must be validated. Waits.
FreeOutput find_free_tracks(const Context& context, const ChamberView& chamber,
                            const InEvents<PointColumns>& points, Arena& arena);

}  // namespace driftline::tracker
