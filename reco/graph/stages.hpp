// The stages, each with the tables that it reads and the one that it writes.
#pragma once

#include "clusterer/clusterer.hpp"
#include "merger/merger.hpp"
#include "reco/graph/graph.hpp"
#include "tracker/straws.hpp"

namespace driftline {

/// A set of tables.
using Tables = uint64_t;
namespace table {
enum : Tables {
  host_pages = 1 << 0,
  host_digits = 1 << 1,
  host_compressed = 1 << 2,
  host_clusters = 1 << 3,
  host_tracks = 1 << 4,  ///< Which may be none.
  pages = 1 << 5,
  blocks = 1 << 6,
  digits = 1 << 7,
  tiles = 1 << 8,
  clusters = 1 << 9,
  hits = 1 << 10,
  tracklets = 1 << 11,
  merged_tracks = 1 << 12,
  fitted_tracks = 1 << 13,
  tracks = 1 << 14,
  cluster_lists = 1 << 15,
  digits_out = 1 << 16,
  clusters_out = 1 << 17,
  tracks_out = 1 << 18,
  compressed_out = 1 << 19,
  host_straw_hits = 1 << 20,
  triplet_mode = 1 << 21,  ///< No tables, but one of these two is at hand to choose the stages.
  drift_mode = 1 << 22,
  straw_hits = 1 << 23,
  bunches = 1 << 24,
  candidates = 1 << 25,
  skewlets = 1 << 26,
  drift_tracks = 1 << 27,
  straw_tracks = 1 << 28,
  associated = 1 << 29,
  associated_out = 1 << 30,
  dips = Tables{1} << 31,
  host_tracklets = Tables{1} << 32,
  matches = Tables{1} << 33,
  host_stored = Tables{1} << 34,  ///< Tracks that are to be fitted again.
  refitted = Tables{1} << 35,
};
}

/// A frame's input on the device.
struct Upload {
  explicit Upload(Pool& pool) : arena(pool) {}

  Arena arena;
  const Frame* frame = nullptr;
  clusterer::Pages pages{};
  Digits digits{};
};

/// One frame on its way through the stages.
struct Work {
  const Context& context;
  const Frame& input;
  const Wanted& wanted;
  Frame& output;
  const Exec& copies;
  Upload& ahead;  ///< Of this frame, if that was sent ahead; then of the next.
  const tracker::StrawLayout& layout;
  const std::optional<clusterer::DeviceNetwork>& network;
  clusterer::Pages pages{};
  ConstSpan<clusterer::Block> blocks{};
  Digits digits{};
  DigitTiles tiles{};
  Clusters clusters{};
  Hits hits{};
  ConstSpan<Tracklet> tracklets{};
  ConstSpan<WorkingTrack> merged_tracks{}, fitted_tracks{};
  merger::Output tracks{};
  TrdMatches matches{};
  TrackClusterLists cluster_lists{}, protecting{};
  StrawHits straw_hits{};
  tracker::Bunches bunches{};
  ConstSpan<tracker::StrawCandidate> candidates{};
  tracker::Associated associated{};
  tracker::Skewlets skewlets{};
  ConstSpan<float> dips{};
  ConstSpan<tracker::DriftTrack> drift_tracks{};
  StrawTracks straw_tracks{};
};

struct Stage {
  const char* name;
  Tables reads, writes;
  void (*run)(Work& w, Arena& arena);  ///< The arena lives until the last reader of `writes` is done.
};

/// The stages that lead from a frame's tables to those wanted, in order.
std::vector<const Stage*> plan_stages(const Frame& input, const Wanted& wanted, const Settings& settings);

}  // namespace driftline
