// The contest for hits: each belongs to the best of the tracks that pass through it.
#pragma once

#include "core/track.hpp"

namespace driftline {

struct Ownership {
  /// For each hit, the highest of its tracks' scores and, below it, the complement of that track's index.
  ConstSpan<atomic::Wide> weights;

  /// The hit must be on a track.
  KOKKOS_FUNCTION uint32_t owner(HitIndex hit) const { return ~static_cast<uint32_t>(weights[hit]); }
};

namespace detail {

template <class Track>
struct WeighHits {
  ConstSpan<Track> tracks;
  Span<atomic::Wide> weights;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Track& track = tracks[team.item()];
    const atomic::Wide weight =
        atomic::Wide{math::bits_of(math::max(track.score, 0.0F))} << 32 | ~static_cast<uint32_t>(team.item());
    expect(track.path.hits, weights);
    for (int k = team.rank(); k < track.path.hits.size(); k += team.size()) {
      if (track.path.hits[k] != no_hit) atomic::raise(weights[track.path.hits[k]], weight);
    }
  }
};

}  // namespace detail

/// Any kind of `Track` will do that has a `path` and a `score`. Among equal scores the lower index wins.
template <class Track>
Ownership contest_hits(const Exec& exec, ConstSpan<Track> tracks, int64_t n_hits, Arena& arena) {
  const Span<atomic::Wide> weights = filled(exec, arena, n_hits, atomic::Wide{0});
  launch_teams<Kernel::whole_path>(exec, "core::weigh_hits", static_cast<int>(tracks.size()), 0,
                                   detail::WeighHits<Track>{tracks, weights});
  return {weights};
}

}  // namespace driftline
