// Finds the tracks with an end that lies in a given sector and span of time.
#pragma once

#include "core/track.hpp"

namespace driftline::merger {

KOKKOS_INLINE_FUNCTION Ticks time_at(const Geometry& geometry, const Pose& pose) {
  return geometry.time_of(pose.sector, pose.state.z, pose.origin);
}

struct EndGrid {
  /// A cell is as long as this many of the hits', which gives it a few tracks.
  static constexpr int coarser = 8;

  Hits hits;
  int n_cells;
  Groups groups;

  KOKKOS_FUNCTION uint32_t key(int sector, Ticks time) const {
    return sector * n_cells + hits.cell(time) / coarser;
  }

  /// Calls `visit(track)`, in no fixed order, for those in the span and some just outside it.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(int sector, Ticks from, Ticks to, const Visit& visit) const {
    const uint32_t end = groups.offsets[key(sector, to) + 1];
    for (uint32_t k = groups.offsets[key(sector, from)]; k < end; ++k) visit(groups.members[k]);
  }
};

namespace detail {

struct KeyEnds {
  ConstSpan<Track> tracks;
  bool outer;
  Geometry geometry;
  EndGrid grid;
  Span<uint32_t> keys;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pose& pose = outer ? tracks[i].outer : tracks[i].inner;
    keys[i] = grid.key(pose.sector, time_at(geometry, pose));
  }
};

}  // namespace detail

/// Of the tracks' outer ends, or else of their inner ones.
inline EndGrid make_end_grid(const Context& context, const Hits& hits, ConstSpan<Track> tracks, bool outer,
                             Arena& arena) {
  EndGrid grid{hits, hits.n_cells / EndGrid::coarser + 1, {}};
  const Span<uint32_t> keys = arena.take<uint32_t>(tracks.size());
  launch(context.exec, "merger::key_ends", tracks.size(),
         detail::KeyEnds{tracks, outer, context.geometry, grid, keys});
  grid.groups = group_by_key(context, keys, int64_t{context.geometry.n_sectors()} * grid.n_cells, arena);
  return grid;
}

}  // namespace driftline::merger
