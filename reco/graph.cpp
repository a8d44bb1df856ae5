#include "reco/graph.hpp"

#include <chrono>
#include <deque>

#include "clusterer/clusterer.hpp"
#include "core/error.hpp"
#include "merger/merger.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

/// A set of tables.
using Tables = uint32_t;
namespace table {
enum : Tables {
  host_digits = 1 << 0,
  host_clusters = 1 << 1,
  digits = 1 << 2,
  tiles = 1 << 3,
  clusters = 1 << 4,
  hits = 1 << 5,
  sector_tracks = 1 << 6,
  merged_tracks = 1 << 7,
  fitted_tracks = 1 << 8,
  tracks = 1 << 9,
  clusters_out = 1 << 10,
  tracks_out = 1 << 11,
};
}

/// One frame on its way through the stages.
struct Work {
  const Context& context;
  const Frame& input;
  Frame& output;
  Digits digits{};
  DigitTiles tiles{};
  Clusters clusters{};
  Hits hits{};
  ConstSpan<SectorTrack> sector_tracks{};
  ConstSpan<Track> merged_tracks{}, fitted_tracks{};
  Tracks tracks{};
};

struct Stage {
  const char* name;
  Tables reads, writes;
  void (*run)(Work& w, Arena& arena);  ///< The arena lives until the last reader of `writes` is done.
};

template <class Table>
Table& reuse(std::optional<Table>& table) {
  return table ? *table : table.emplace();
}

/// In an order in which every table is written before it is read.
const Stage stages[] = {
    {"upload", table::host_digits, table::digits,
     [](Work& w, Arena& a) { w.digits = upload(w.context.exec, *w.input.digits, a); }},
    {"upload", table::host_clusters, table::clusters,
     [](Work& w, Arena& a) { w.clusters = upload(w.context.exec, *w.input.clusters, a); }},
    {"tiles", table::digits, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_digits(w.context, w.digits, a); }},
    // The tiles refer to the digits' labels.
    {"clusters", table::tiles | table::digits, table::clusters,
     [](Work& w, Arena& a) { w.clusters = clusterer::find_clusters(w.context, w.tiles, a); }},
    {"hits", table::clusters, table::hits,
     [](Work& w, Arena& a) { w.hits = tracker::make_hits(w.context, w.clusters, a); }},
    {"tracker", table::hits, table::sector_tracks,
     [](Work& w, Arena& a) { w.sector_tracks = tracker::find_sector_tracks(w.context, w.hits, a); }},
    {"merger", table::hits | table::sector_tracks, table::merged_tracks,
     [](Work& w, Arena& a) {
       w.merged_tracks = merger::merge_tracks(w.context, w.hits, w.sector_tracks, a);
     }},
    {"fit", table::hits | table::merged_tracks, table::fitted_tracks,
     [](Work& w, Arena& a) { w.fitted_tracks = merger::fit_tracks(w.context, w.hits, w.merged_tracks, a); }},
    {"tracks", table::clusters | table::hits | table::fitted_tracks, table::tracks,
     [](Work& w, Arena& a) {
       w.tracks = merger::write_tracks(w.context, w.clusters, w.hits, w.fitted_tracks, a);
     }},
    {"download", table::clusters, table::clusters_out,
     [](Work& w, Arena& /*a*/) { download(w.context.exec, w.clusters, reuse(w.output.clusters)); }},
    {"download", table::tracks, table::tracks_out,
     [](Work& w, Arena& /*a*/) { download(w.context.exec, w.tracks, reuse(w.output.tracks)); }},
};

/// The stages that lead from the tables at hand to those wanted.
std::vector<const Stage*> plan(Tables at_hand, Tables wanted) {
  std::vector<const Stage*> possible;
  for (const Stage& stage : stages) {
    if ((stage.reads & ~at_hand) != 0 || (stage.writes & at_hand) != 0) continue;
    possible.push_back(&stage);
    at_hand |= stage.writes;
  }
  if ((wanted & ~at_hand) != 0) throw Error("it has neither digits nor clusters");
  std::vector<const Stage*> needed;
  for (auto stage = possible.rbegin(); stage != possible.rend(); ++stage) {
    if (((*stage)->writes & wanted) == 0) continue;
    needed.insert(needed.begin(), *stage);
    wanted |= (*stage)->reads;
  }
  return needed;
}

/// Names a stage for Kokkos Tools.
struct Region {
  explicit Region(const char* name) { Kokkos::Profiling::pushRegion(name); }
  ~Region() { Kokkos::Profiling::popRegion(); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
};

}  // namespace

struct Graph::State {
  Detector detector;
  Pool constants_pool, pool;
  Arena constants{constants_pool};
  Context context;

  State(Detector described, const Settings& settings)
      : detector(std::move(described)), context{Exec(), pool, detector, {}, settings, {}} {
    context.geometry = make_geometry(context.exec, detector, constants);
  }
};

Graph::Graph(const Detector& detector, const Settings& settings)
    : state_(std::make_unique<State>(detector, settings)) {}

Graph::~Graph() = default;

std::vector<StageTime> Graph::run(const Frame& input, const Wanted& wanted, Frame& output,
                                  const Progress& progress) {
  Context& context = state_->context;
  context.frame = output.info = input.info;
  context.pool.trim();
  const Tables at_hand = input.digits     ? table::host_digits
                         : input.clusters ? table::host_clusters
                                          : Tables{0};
  const std::vector<const Stage*> todo =
      plan(at_hand, (wanted.clusters && at_hand != table::host_clusters ? table::clusters_out : Tables{0}) |
                        (wanted.tracks ? table::tracks_out : Tables{0}));

  Work work{context, input, output};
  std::deque<Arena> arenas;
  std::vector<StageTime> times;
  for (size_t i = 0; i < todo.size(); ++i) {
    const Stage& stage = *todo[i];
    if (progress) progress(stage.name, static_cast<double>(i) / static_cast<double>(todo.size()));
    const auto start = std::chrono::steady_clock::now();
    {
      const Region region(stage.name);
      stage.run(work, arenas.emplace_back(context.pool));
      context.exec.fence();
    }
    if (times.empty() || times.back().name != stage.name) times.push_back({stage.name, 0});
    times.back().ms +=
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();

    Tables still_read = 0;
    for (size_t later = i + 1; later < todo.size(); ++later) still_read |= todo[later]->reads;
    for (size_t done = 0; done <= i; ++done) {
      if ((todo[done]->writes & still_read) == 0) arenas[done].clear();
    }
  }
  return times;
}

size_t Graph::peak_bytes() const { return state_->constants_pool.peak_bytes() + state_->pool.peak_bytes(); }

int Graph::allocations() const { return state_->pool.allocations(); }

}  // namespace driftline
