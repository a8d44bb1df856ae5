// The merger's inner steps, and what they share.
#pragma once

#include "core/navigator.hpp"
#include "core/track.hpp"

namespace driftline::merger {

/// A fit only has to pass through hits that are already known, so it may go steeper than a search.
inline Navigator make_fit_navigator(const Context& context, const Hits& hits) {
  return make_navigator(context, hits, (2 + context.settings.tracker.max_sin_phi) / 3);
}

/// The tracks with, in every row, the hit that best suits all their other hits. A track that falls apart
/// has no hits left. Waits.
Span<Track> rebuild(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena);

/// Marks each track that continues an earlier leg of the same looper.
void mark_later_legs(const Context& context, const Hits& hits, Span<Track> tracks);

}  // namespace driftline::merger
