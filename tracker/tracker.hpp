// Pattern recognition: from clusters to tracklets.
#pragma once

#include "core/track/track.hpp"
#include "tracker/workers.hpp"

namespace driftline::tracker {

/// The tracking data of validated clusters, in any order within their rows. Waits.
Hits make_hits(const Context& context, const Clusters& clusters, Arena& arena);

/// Seeds, follows and selects. No hit is the property of two of the resulting tracks, though one may
/// pass through a few of another's. Waits.
Tracklets find_tracklets(const Context& context, const Hits& hits, const Workers& workers, Arena& arena);

}  // namespace driftline::tracker
