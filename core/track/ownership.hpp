// The contest for hits: each belongs to the best of the tracks that pass through it. Every track raises a
// word for each of its hits to its own claim. A maximum does not depend on the order, so neither do the
// owners.
#pragma once

#include "core/parallel/claim.hpp"
#include "core/track/track.hpp"

namespace driftline {

struct Ownership {
  ConstSpan<atomic::Wide> weights;  ///< For each hit, the highest claim.

  /// The hit must be on a track.
  KOKKOS_FUNCTION uint32_t owner(HitIndex hit) const { return claimant(weights[hit]); }
};

namespace detail {

template <class AnyTrack>
struct WeighHits {
  ConstSpan<AnyTrack> tracks;
  Span<atomic::Wide> weights;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const AnyTrack& track = tracks[team.item()];
    const atomic::Wide weight = claim_of(track.score, team.item());
    prefetch_at(track.path.hits, weights);
    for (int k = team.rank(); k < track.path.hits.size(); k += team.size()) {
      if (track.path.hits[k] != no_hit) atomic::raise(weights[track.path.hits[k]], weight);
    }
  }
};

template <class AnyTrack>
struct HasHits {
  ConstSpan<AnyTrack> tracks;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return tracks[i].n_hits > 0; }
};

}  // namespace detail

/// Any kind of `AnyTrack` will do that has a `path` and a `score`. Among equal scores the lower index wins.
template <class AnyTrack>
Ownership contest_hits(const Exec& exec, ConstSpan<AnyTrack> tracks, int64_t n_hits, Arena& arena) {
  const Span<atomic::Wide> weights = filled(exec, arena, n_hits, atomic::Wide{0});
  launch_teams<Kernel::whole_path>(exec, "core::weigh_hits", static_cast<int>(tracks.size()), 0,
                                   detail::WeighHits<AnyTrack>{tracks, weights});
  return {weights};
}

/// Those that have not been given up, which an `n_hits` of 0 marks. Waits for the device, to count them.
template <class AnyTrack>
Span<AnyTrack> survivors(const Context& context, ConstSpan<AnyTrack> tracks, Arena& arena) {
  Arena scratch(context.pool);
  return gather<AnyTrack>(context.exec, tracks,
                          select(context.exec, "core::select_survivors", tracks.size(),
                                 detail::HasHits<AnyTrack>{tracks}, scratch),
                          arena);
}

}  // namespace driftline
