// From tracklets to the fitted tracks of the output.
#pragma once

#include "core/context/chamber_view.hpp"
#include "core/tables/cluster_lists.hpp"
#include "core/track/found_tracks.hpp"
#include "core/track/observer.hpp"

namespace driftline::merger {

/// Joins the tracklets of one particle: within a sector, between sectors and over the central electrode.
/// Waits.
MergedTracks merge_tracks(const Context& context, const Hits& hits, const Tracklets& tracklets, Arena& arena);

/// Tracks with their final hits and states. It is not yet known which are later legs of loopers.
struct FittedLegs {
  Span<WorkingTrack> tracks;
  Collisions collisions;  ///< Rough ones, with only a time and a z.
};

/// Chooses each track's hits afresh, removes the tracks that turn out to be copies, and fits the rest. Waits.
FittedLegs fit_tracks(const Context& context, const Hits& hits, const MergedTracks& merged, Arena& arena);

/// Marks each track that continues an earlier leg of the same looper. It changes only `later_leg`, in place.
FittedTracks mark_later_legs(const Context& context, const Hits& hits, const FittedLegs& legs);

/// Measures dE/dx and writes the table, without the later legs of loopers. It has no collisions yet. Waits.
FoundTracks write_tracks(const Context& context, const Clusters& clusters, const Hits& hits,
                         const FittedTracks& fitted, Arena& arena);

/// Clusters of a triggered frame as one event of points, for the free finder.
struct LooseClusters {
  InEvents<PointColumns> points;
  ConstSpan<uint32_t> cluster_of_point;
};

/// All but those that are `claimed`. Waits.
LooseClusters loose_clusters(const Context& context, const Clusters& clusters, ConstSpan<uint32_t> claimed,
                             Arena& arena);

/// A copy of a table, which may have no columns, with the tracks that were found among such points at its
/// end.
TrackColumns append_free_tracks(const Context& context, const TrackColumns& table, const FreeTracks& found,
                                const LooseClusters& loose, Arena& arena);

struct TrdOutput {
  FoundTracks found;  ///< It shares columns with the table that it was made of.
  TrdMatches matches;
};

/// Matches tracks to validated tracklets. Those that match get their trigger's time, and are fitted again.
/// Waits.
TrdOutput match_trd(const Context& context, const Hits& hits, const FoundTracks& found,
                    const TrdTracklets& tracklets, Arena& arena);

/// Fits some rows again, each with its mass. `masses` has one for every row, and becomes a column.
FoundTracks fit_with_masses(const Context& context, const Hits& hits, FoundTracks found,
                            ConstSpan<uint32_t> rows, ConstSpan<float> masses, Arena& arena);

struct RefittedTable {
  FoundTracks found;
  int64_t n_failed;  ///< Those stay as they were.
};

/// Fits a validated table again, with the tracklets of any matches. The result shares columns with the table.
/// Waits.
RefittedTable refit_tracks(const Context& context, const Hits& hits, const FoundTracks& stored,
                           const TrdTracklets& tracklets, const TrdMatches& matches, bool outward,
                           Arena& arena);

/// Each cluster's global position. The tracks give the times of their clusters' collisions.
ClusterPositions place_clusters(const Context& context, const Clusters& clusters, const TrackColumns& tracks,
                                Arena& arena);

/// Fits a table's tracks through their hits both ways, for what the other hits say of each one.
TracedTracks trace_tracks(const Context& context, const Hits& hits, const TrackColumns& table, Arena& arena);

/// Waits.
Residuals list_residuals(const Context& context, const Hits& hits, const TracedTracks& traced, Arena& arena);

/// The clusters of all tracks and legs, for compression. It does not look at `later_leg`. Waits.
TrackClusterLists list_clusters(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> fitted,
                                Arena& arena);

/// That column of the lists.
ConstSpan<uint8_t> list_later_legs(const Context& context, const FittedTracks& fitted, Arena& arena);

}  // namespace driftline::merger
