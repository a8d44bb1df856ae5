// From pieces of tracks to the fitted tracks of the output.
#pragma once

#include "core/tables/cluster_lists.hpp"
#include "core/track/track.hpp"

namespace driftline::merger {

/// Joins the pieces of one particle: within a sector, between sectors and over the central electrode. Waits.
ConstSpan<Track> merge_tracks(const Context& context, const Hits& hits, ConstSpan<SectorTrack> pieces,
                              Arena& arena);

/// Chooses each track's hits afresh, removes the tracks that turn out to be copies, fits the rest, and marks
/// the later legs of loopers. Waits.
ConstSpan<Track> fit_tracks(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena);

struct Output {
  Tracks tracks;          ///< Without the later legs of loopers.
  Collisions collisions;  ///< Empty in a triggered frame.
};

/// Finds the collisions, measures dE/dx, and writes the tables. Waits.
Output write_tracks(const Context& context, const Clusters& clusters, const Hits& hits,
                    ConstSpan<Track> fitted, Arena& arena);

struct TrdOutput {
  Tracks tracks;  ///< It shares columns with the table that it was made of.
  Matched matches;
};

/// Matches tracks to validated tracklets. Those that match get their trigger's time, and are fitted again.
/// Waits.
TrdOutput match_trd(const Context& context, const Hits& hits, const Tracks& table, const Tracklets& tracklets,
                    Arena& arena);

struct RefittedTable {
  Tracks tracks;
  int64_t n_failed;  ///< Those stay as they were.
};

/// Fits a validated table again, with the tracklets of any matches. The result shares columns with the table.
/// Waits.
RefittedTable refit_tracks(const Context& context, const Hits& hits, const Tracks& stored,
                           const Tracklets& tracklets, const Matched& matches, bool outward, Arena& arena);

/// The clusters of all tracks and legs, for compression. Waits.
Trails write_trails(const Context& context, const Hits& hits, ConstSpan<Track> fitted, Arena& arena);

}  // namespace driftline::merger
