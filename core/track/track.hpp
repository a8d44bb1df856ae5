// Tracks as the tracker and the merger keep them: their hits by row, and their state at both ends.
#pragma once

#include "core/track/hits.hpp"

namespace driftline {

/// A track's hits, at most one in each of a run of rows.
struct Path {
  Span<HitIndex> hits;  ///< `no_hit` where a row has none.
  int first_row;

  KOKKOS_FUNCTION int last_row() const { return first_row + static_cast<int>(hits.size()) - 1; }
  KOKKOS_FUNCTION HitIndex& operator[](int row) const { return hits[row - first_row]; }
  KOKKOS_FUNCTION HitIndex at(int row) const {
    return row < first_row || row > last_row() ? no_hit : (*this)[row];
  }
  KOKKOS_FUNCTION Path rows(int first, int last) const {
    return {hits.part(first - first_row, last - first + 1), first};
  }
};

/// A track state with the frame that it is given in. Aligned so that a GPU moves it in a few wide steps.
struct alignas(16) LocalState {
  TrackState state;
  int sector;
  Ticks origin;   ///< The collision time that its z assumes.
  float off_row;  ///< How far its x lies from its row's, because of distortions.
};

/// What the tracker hands to the merger: a piece of a particle's path, on one side of the central
/// electrode, with a hit in its first and its last row.
struct Tracklet {
  Path path;
  LocalState inner, outer;  ///< Near the two ends.
  int n_hits;
  float score;  ///< The log-likelihood against chance.
};

/// A whole track, or one leg of a looper, from the merger on.
struct WorkingTrack {
  Path path;
  LocalState inner, outer;  ///< At the first and the last row.
  int n_hits;               ///< 0 once the track has been given up.
  float score;              ///< The log-likelihood against chance.
  float chi2;
  float scatter_y, scatter_z;  ///< The variances of its hits about it, over those expected: see `Scatter`.
  bool crosses_electrode;      ///< Then the origin of its local states is the measured collision time.
  bool later_leg;              ///< Whether it continues an earlier leg of a looper. Set after the final fit.
};

/// The tables that pass between the stages. Each has a type of its own, by which the stage graph tells them
/// apart.
struct Tracklets : ConstSpan<Tracklet> {};
struct MergedTracks : ConstSpan<WorkingTrack> {};
struct FittedTracks : ConstSpan<WorkingTrack> {};

}  // namespace driftline
