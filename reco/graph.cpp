#include "reco/graph.hpp"

#include <chrono>
#include <deque>

#include "clusterer/clusterer.hpp"
#include "compression/compression.hpp"
#include "core/error.hpp"
#include "merger/merger.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

/// A set of tables.
using Tables = uint32_t;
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
  sector_tracks = 1 << 11,
  merged_tracks = 1 << 12,
  fitted_tracks = 1 << 13,
  tracks = 1 << 14,
  trails = 1 << 15,
  digits_out = 1 << 16,
  clusters_out = 1 << 17,
  tracks_out = 1 << 18,
  compressed_out = 1 << 19,
};
}

/// One frame on its way through the stages.
struct Work {
  const Context& context;
  const Frame& input;
  const Wanted& wanted;
  Frame& output;
  clusterer::Pages pages{};
  ConstSpan<clusterer::Block> blocks{};
  Digits digits{};
  DigitTiles tiles{};
  Clusters clusters{};
  Hits hits{};
  ConstSpan<SectorTrack> sector_tracks{};
  ConstSpan<Track> merged_tracks{}, fitted_tracks{};
  merger::Output tracks{};
  Trails trails{}, protecting{};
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

Trails input_trails(const Work& w, Arena& arena) {
  if (!w.input.tracks || w.input.digits || w.input.pages) return {};
  const Exec& exec = w.context.exec;
  const HostTracks& tracks = *w.input.tracks;
  return {upload(exec, tracks.cluster_offsets, arena),
          upload(exec, tracks.cluster_index, arena),
          upload(exec, tracks.q_over_pt, arena),
          {}};
}

/// In an order in which every table is written before it is read. Where two stages could write a table, the
/// first that has its input does.
// clang-format off
const Stage stages[] = {
    {"upload", table::host_pages, table::pages,
     [](Work& w, Arena& a) { w.pages = clusterer::upload_pages(w.context, *w.input.pages, a); }},
    {"pages", table::pages, table::blocks,
     [](Work& w, Arena& a) { w.blocks = clusterer::check_pages(w.context, w.pages, w.output.faults, a); }},
    {"tiles", table::pages | table::blocks, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_pages(w.context, w.pages, w.blocks, a); }},
    {"upload", table::host_digits, table::digits,
     [](Work& w, Arena& a) { w.digits = upload(w.context.exec, *w.input.digits, a); }},
    {"tiles", table::digits, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_digits(w.context, w.digits, a); }},
    {"digits", table::tiles, table::digits,
     [](Work& w, Arena& a) { w.digits = clusterer::untile_digits(w.context, w.tiles, a); }},
    {"clusters", table::tiles, table::clusters,
     [](Work& w, Arena& a) { w.clusters = clusterer::find_clusters(w.context, w.tiles, a); }},
    {"decompress", table::host_compressed, table::clusters,
     [](Work& w, Arena& a) { w.clusters = compression::decompress(w.context, *w.input.compressed, a); }},
    {"upload", table::host_clusters, table::clusters,
     [](Work& w, Arena& a) { w.clusters = upload(w.context.exec, *w.input.clusters, a); }},
    {"upload", table::host_tracks, table::trails,
     [](Work& w, Arena& a) { w.trails = input_trails(w, a); }},
    {"hits", table::clusters, table::hits,
     [](Work& w, Arena& a) { w.hits = tracker::make_hits(w.context, w.clusters, a); }},
    {"tracker", table::hits, table::sector_tracks,
     [](Work& w, Arena& a) { w.sector_tracks = tracker::find_sector_tracks(w.context, w.hits, a); }},
    {"merger", table::hits | table::sector_tracks, table::merged_tracks,
     [](Work& w, Arena& a) { w.merged_tracks = merger::merge_tracks(w.context, w.hits, w.sector_tracks, a); }},
    {"fit", table::hits | table::merged_tracks, table::fitted_tracks,
     [](Work& w, Arena& a) { w.fitted_tracks = merger::fit_tracks(w.context, w.hits, w.merged_tracks, a); }},
    {"tracks", table::clusters | table::hits | table::fitted_tracks, table::tracks,
     [](Work& w, Arena& a) { w.tracks = merger::write_tracks(w.context, w.clusters, w.hits, w.fitted_tracks, a); }},
    {"compress", table::hits | table::fitted_tracks, table::trails,
     [](Work& w, Arena& a) {
       w.trails = merger::write_trails(w.context, w.hits, w.fitted_tracks, a);
       w.protecting = input_trails(w, a);
     }},
    {"compress", table::clusters | table::trails, table::compressed_out,
     [](Work& w, Arena& /*a*/) {
       compression::compress(w.context, w.clusters, w.trails, w.protecting, {w.wanted.round, w.wanted.reject},
                             reuse(w.output.compressed));
     }},
    {"download", table::digits, table::digits_out,
     [](Work& w, Arena& /*a*/) { download(w.context.exec, w.digits, reuse(w.output.digits)); }},
    {"download", table::clusters, table::clusters_out,
     [](Work& w, Arena& /*a*/) { download(w.context.exec, w.clusters, reuse(w.output.clusters)); }},
    {"download", table::tracks, table::tracks_out,
     [](Work& w, Arena& /*a*/) {
       download(w.context.exec, w.tracks.tracks, reuse(w.output.tracks));
       download(w.context.exec, w.tracks.collisions, reuse(w.output.collisions));
       if (!w.context.frame.continuous) w.output.collisions.reset();
     }},
};
// clang-format on

Tables tables_at_hand(const Frame& input, const Wanted& wanted) {
  if (input.pages) return table::host_pages;
  if (input.digits) return table::host_digits | table::digits_out;
  // Rejection needs the loopers' later legs, which no file has.
  const Tables given_tracks = wanted.tracks || wanted.reject ? Tables{0} : table::host_tracks;
  if (input.compressed) return table::host_compressed | given_tracks;
  return input.clusters ? table::host_clusters | table::clusters_out | given_tracks : Tables{0};
}

Tables tables_wanted(const Frame& input, const Wanted& wanted) {
  const auto only_if = [](bool condition, Tables tables) { return condition ? tables : Tables{0}; };
  return only_if(input.pages.has_value(), table::blocks) | only_if(wanted.digits, table::digits_out) |
         only_if(wanted.clusters, table::clusters_out) | only_if(wanted.tracks, table::tracks_out) |
         only_if(wanted.compressed, table::compressed_out);
}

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

  State(Detector described, const Settings& settings, const Calibration& calibration)
      : detector(calibrated(std::move(described), calibration)), context{Exec(), pool, detector, {}, settings, {}} {
    context.geometry = make_geometry(context.exec, detector, constants);
    context.conditions = make_conditions(context.exec, detector, calibration, constants);
  }
};

Graph::Graph(const Detector& detector, const Settings& settings, const Calibration& calibration)
    : state_(std::make_unique<State>(detector, settings, calibration)) {}

Graph::~Graph() = default;

void Graph::change_settings(const Settings& settings) { state_->context.settings = settings; }

std::vector<StageTime> Graph::run(const Frame& input, const Wanted& wanted, Frame& output,
                                  const Progress& progress) {
  Context& context = state_->context;
  context.frame = output.info = input.info;
  context.pool.trim();
  output.faults = input.faults;
  const std::vector<const Stage*> steps = plan(tables_at_hand(input, wanted), tables_wanted(input, wanted));

  Work work{context, input, wanted, output};
  std::deque<Arena> arenas;
  std::vector<StageTime> times;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Stage& stage = *steps[i];
    if (progress) progress(stage.name, static_cast<double>(i) / static_cast<double>(steps.size()));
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
    for (size_t later = i + 1; later < steps.size(); ++later) still_read |= steps[later]->reads;
    if ((still_read & table::tiles) != 0) still_read |= table::digits;  // Tiles refer to the digits' labels.
    for (size_t done = 0; done <= i; ++done) {
      if ((steps[done]->writes & still_read) == 0) arenas[done].clear();
    }
  }
  return times;
}

size_t Graph::peak_bytes() const { return state_->constants_pool.peak_bytes() + state_->pool.peak_bytes(); }

int Graph::allocations() const { return state_->pool.allocations(); }

}  // namespace driftline
