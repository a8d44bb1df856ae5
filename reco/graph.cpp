#include "reco/graph.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "clusterer/clusterer.hpp"
#include "compression/compression.hpp"
#include "core/error.hpp"
#include "merger/merger.hpp"
#include "tracker/straws.hpp"
#include "tracker/tracker.hpp"

namespace driftline {
namespace {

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
  sector_tracks = 1 << 11,
  merged_tracks = 1 << 12,
  fitted_tracks = 1 << 13,
  tracks = 1 << 14,
  trails = 1 << 15,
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
  ConstSpan<SectorTrack> sector_tracks{};
  ConstSpan<Track> merged_tracks{}, fitted_tracks{};
  merger::Output tracks{};
  Matched matches{};
  Trails trails{}, protecting{};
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

template <class Table>
Table& reuse(std::optional<Table>& table) {
  return table ? *table : table.emplace();
}

/// Takes over what was sent ahead, if that is this frame.
bool arrived(Work& w, Arena& arena) {
  if (w.ahead.frame != &w.input) return false;
  w.pages = w.ahead.pages;
  w.digits = w.ahead.digits;
  arena.adopt(w.ahead.arena);
  return true;
}

void send_ahead(const Exec& copies, const Frame* next, Upload& ahead) {
  ahead.arena.clear();
  ahead.frame = nullptr;
  if (next == nullptr || (!next->pages && !next->digits)) return;
  if (next->pages) {
    ahead.pages = clusterer::upload_pages(copies, *next->pages, ahead.arena);
  } else {
    ahead.digits = upload(copies, *next->digits, ahead.arena);
  }
  ahead.frame = next;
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

void find_clusters(Work& w, Arena& arena) {
  const Settings& settings = w.context.settings;
  const bool neural = settings.clusterer.method == ClusterMethod::neural;
  if (neural && !w.network)
    throw Error("clusterer.method = \"neural\" needs a model, which only 'reco' can load");
  if (neural) check_network(w.network->description(), settings.neural);
  w.clusters = clusterer::find_clusters(w.context, w.tiles, neural ? &*w.network : nullptr,
                                        w.wanted.windows ? &reuse(w.output.windows) : nullptr, arena);
}

void match_trd(Work& w, Arena& arena) {
  const merger::TrdOutput found = merger::match_trd(
      w.context, w.hits, w.tracks.tracks, upload(w.context.exec, *w.input.trd_tracklets, arena), arena);
  w.tracks.tracks = found.tracks;
  w.matches = found.matches;
}

void refit(Work& w, Arena& arena) {
  const Exec& exec = w.context.exec;
  const bool with_trd = w.wanted.refit->with_trd && w.input.trd_matches && w.input.trd_tracklets;
  w.tracks.tracks = merger::refit_tracks(w.context, w.hits, upload(exec, *w.input.tracks, arena),
                                         with_trd ? upload(exec, *w.input.trd_tracklets, arena) : Tracklets{},
                                         with_trd ? upload(exec, *w.input.trd_matches, arena) : Matched{},
                                         w.wanted.refit->outward, arena);
}

void download_tracks(Work& w, Arena& /*arena*/) {
  download(w.copies, w.tracks.tracks, reuse(w.output.tracks));
  download(w.copies, w.tracks.collisions, reuse(w.output.collisions));
  if (!w.context.frame.continuous) w.output.collisions.reset();
}

/// In an order in which every table is written before it is read. Where two stages could write a table, the
/// first that has its input does. A download only starts its copies, which run beside the stages after it.
// clang-format off
const Stage stages[] = {
    {"upload", table::host_pages, table::pages,
     [](Work& w, Arena& a) { if (!arrived(w, a)) w.pages = clusterer::upload_pages(w.context.exec, *w.input.pages, a); }},
    {"pages", table::pages, table::blocks,
     [](Work& w, Arena& a) { w.blocks = clusterer::check_pages(w.context, w.pages, w.output.faults, a); }},
    {"tiles", table::pages | table::blocks, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_pages(w.context, w.pages, w.blocks, a); }},
    {"upload", table::host_digits, table::digits,
     [](Work& w, Arena& a) { if (!arrived(w, a)) w.digits = upload(w.context.exec, *w.input.digits, a); }},
    {"tiles", table::digits, table::tiles,
     [](Work& w, Arena& a) { w.tiles = clusterer::tile_digits(w.context, w.digits, a); }},
    {"digits", table::tiles, table::digits,
     [](Work& w, Arena& a) { w.digits = clusterer::untile_digits(w.context, w.tiles, a); }},
    {"download", table::digits, table::digits_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.digits, reuse(w.output.digits)); }},
    {"clusters", table::tiles, table::clusters,
     find_clusters},
    {"decompress", table::host_compressed, table::clusters,
     [](Work& w, Arena& a) { w.clusters = compression::decompress(w.context, *w.input.compressed, a); }},
    {"upload", table::host_clusters, table::clusters,
     [](Work& w, Arena& a) { w.clusters = upload(w.context.exec, *w.input.clusters, a); }},
    {"download", table::clusters, table::clusters_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.clusters, reuse(w.output.clusters)); }},
    {"upload", table::host_tracks, table::trails,
     [](Work& w, Arena& a) { w.trails = input_trails(w, a); }},
    {"hits", table::clusters, table::hits,
     [](Work& w, Arena& a) { w.hits = tracker::make_hits(w.context, w.clusters, a); }},
    {"refit", table::hits | table::host_stored, table::refitted, refit},
    {"download", table::refitted, table::tracks_out, download_tracks},
    {"tracker", table::hits, table::sector_tracks,
     [](Work& w, Arena& a) { w.sector_tracks = tracker::find_sector_tracks(w.context, w.hits, a); }},
    {"merger", table::hits | table::sector_tracks, table::merged_tracks,
     [](Work& w, Arena& a) { w.merged_tracks = merger::merge_tracks(w.context, w.hits, w.sector_tracks, a); }},
    {"fit", table::hits | table::merged_tracks, table::fitted_tracks,
     [](Work& w, Arena& a) { w.fitted_tracks = merger::fit_tracks(w.context, w.hits, w.merged_tracks, a); }},
    {"tracks", table::clusters | table::hits | table::fitted_tracks, table::tracks,
     [](Work& w, Arena& a) { w.tracks = merger::write_tracks(w.context, w.clusters, w.hits, w.fitted_tracks, a); }},
    {"trd", table::hits | table::tracks | table::host_tracklets, table::matches, match_trd},
    {"download", table::tracks | table::matches, table::tracks_out,
     [](Work& w, Arena& a) {
       download_tracks(w, a);
       download(w.copies, w.matches, reuse(w.output.trd_matches));
     }},
    {"download", table::tracks, table::tracks_out, download_tracks},
    {"compress", table::hits | table::fitted_tracks, table::trails,
     [](Work& w, Arena& a) {
       w.trails = merger::write_trails(w.context, w.hits, w.fitted_tracks, a);
       w.protecting = input_trails(w, a);
     }},
    {"compress", table::clusters | table::trails, table::compressed_out,
     [](Work& w, Arena& /*a*/) {
       compression::compress(w.context, w.clusters, w.trails, w.protecting,
                             {w.wanted.round, w.wanted.reject, w.wanted.only_records}, reuse(w.output.compressed));
     }},

    {"upload", table::host_straw_hits, table::straw_hits,
     [](Work& w, Arena& a) {
       w.straw_hits = {upload(w.context.exec, w.input.straw_hits->tube, a), upload(w.context.exec, w.input.straw_hits->time, a), {}};
     }},
    {"bunches", table::straw_hits, table::bunches,
     [](Work& w, Arena& a) { w.bunches = tracker::make_bunches(w.context, w.layout, w.straw_hits, a); }},
    {"triplets", table::triplet_mode | table::straw_hits | table::bunches, table::candidates,
     [](Work& w, Arena& a) { w.candidates = tracker::find_candidates(w.context, w.bunches, a); }},
    {"associate", table::straw_hits | table::bunches | table::candidates, table::associated,
     [](Work& w, Arena& a) { w.associated = tracker::associate_tubes(w.context, w.bunches, w.candidates, a); }},
    {"download", table::associated, table::associated_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.associated.table, reuse(w.output.straw_tracks)); }},
    {"skewlets", table::triplet_mode | table::straw_hits | table::bunches, table::skewlets,
     [](Work& w, Arena& a) { w.skewlets = tracker::find_skewlets(w.context, w.bunches, a); }},
    {"dips", table::straw_hits | table::bunches | table::associated | table::skewlets, table::dips,
     [](Work& w, Arena& a) { w.dips = tracker::find_dips(w.context, w.bunches, w.associated.tracks, w.skewlets, a); }},
    {"download", table::associated_out | table::dips, table::tracks_out,
     [](Work& w, Arena& /*a*/) { copy_to_host(w.copies, w.dips, w.output.straw_tracks->tan_lambda); }},
    {"helices", table::drift_mode | table::straw_hits | table::bunches, table::drift_tracks,
     [](Work& w, Arena& a) { w.drift_tracks = tracker::find_drift_tracks(w.context, w.bunches, a); }},
    {"tracks", table::straw_hits | table::bunches | table::drift_tracks, table::straw_tracks,
     [](Work& w, Arena& a) { w.straw_tracks = tracker::write_drift_tracks(w.context, w.bunches, w.drift_tracks, a); }},
    {"download", table::straw_tracks, table::tracks_out,
     [](Work& w, Arena& /*a*/) { download(w.copies, w.straw_tracks, reuse(w.output.straw_tracks)); }},
};
// clang-format on

Tables tables_at_hand(const Frame& input, const Wanted& wanted, StrawMode mode) {
  if (input.straw_hits)
    return table::host_straw_hits | (mode == StrawMode::drift ? table::drift_mode : table::triplet_mode);
  if (wanted.refit) return table::host_clusters | table::clusters_out | table::host_stored;
  if (input.pages) return table::host_pages;
  if (input.digits) return table::host_digits | table::digits_out;
  // Rejection needs the loopers' later legs, which no file has.
  const Tables given_tracks = wanted.tracks || wanted.reject ? Tables{0} : table::host_tracks;
  if (input.compressed) return table::host_compressed | given_tracks;
  return input.clusters ? table::host_clusters | table::clusters_out | given_tracks : Tables{0};
}

Tables tables_wanted(const Frame& input, const Wanted& wanted) {
  if (input.straw_hits) return table::tracks_out;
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

/// Nothing may be freed while it is being copied, whatever ends a run.
struct WaitFor {
  explicit WaitFor(const Exec& queue) : exec(queue) {}
  ~WaitFor() { exec.space().fence(); }
  WaitFor(const WaitFor&) = delete;
  WaitFor& operator=(const WaitFor&) = delete;
  const Exec& exec;
};

}  // namespace

struct Graph::State {
  Detector detector;
  Pool constants_pool{size_t{1} << 16}, pool;
  Arena constants{constants_pool};
  Context context;
  Exec copies = Exec::for_copies();
  Upload ahead{pool};
  tracker::StrawLayout layout{};
  std::optional<clusterer::DeviceNetwork> network;
  std::vector<std::string> regions;

  State(Detector described, const Settings& settings, const Calibration& calibration)
      : detector(calibrated(std::move(described), calibration)), context{Exec(), pool,     detector,
                                                                         {},     settings, {}} {
    if (detector.has_straws()) {
      layout = tracker::make_straw_layout(context.exec, detector.tubes, constants);
      return;
    }
    context.geometry = make_geometry(context.exec, detector, constants);
    context.conditions = make_conditions(context.exec, detector, calibration, constants);
  }

  /// Runs `work` as a stage, and waits for its kernels.
  template <class Body>
  StageTime measure(const char* name, const Body& work) {
    const Exec& exec = context.exec;
    const Span<atomic::Wide> counter(context.kalman_steps, 1);
    const auto steps = [&] {
      return counter.data() == nullptr ? 0 : static_cast<int64_t>(fetch_last(exec, counter));
    };
    const int64_t steps_before = steps();
    exec.launches = exec.waits = 0;
    const int allocations = pool.allocations();
    pool.recent_peak();
    const auto start = std::chrono::steady_clock::now();
    {
      const Region region(name);
      work();
      exec.fence();
    }
    regions.emplace_back(name);
    StageTime time{
        name,
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count(),
        exec.launches,
        exec.waits,
        pool.allocations() - allocations,
        0,
        pool.recent_peak()};
    time.kalman_steps = steps() - steps_before;
    return time;
  }
};

void add_times(const std::vector<StageTime>& added, std::vector<StageTime>& sums) {
  for (const StageTime& stage : added) {
    const auto sum = std::find_if(sums.begin(), sums.end(),
                                  [&](const StageTime& time) { return time.name == stage.name; });
    if (sum == sums.end()) {
      sums.push_back(stage);
      continue;
    }
    sum->ms += stage.ms;
    sum->launches += stage.launches;
    sum->waits += stage.waits;
    sum->allocations += stage.allocations;
    sum->kalman_steps += stage.kalman_steps;
    sum->peak_bytes = std::max(sum->peak_bytes, stage.peak_bytes);
  }
}

Graph::Graph(const Detector& detector, const Settings& settings, const Calibration& calibration)
    : state_(std::make_unique<State>(detector, settings, calibration)) {}

Graph::~Graph() = default;

const Detector& Graph::detector() const { return state_->detector; }
void Graph::change_settings(const Settings& settings) { state_->context.settings = settings; }
void Graph::change_tuning(const policies::Tuning& tuning) { state_->context.exec.tuning = tuning; }
void Graph::use_network(const Network& network) {
  state_->network.emplace(state_->context.exec, network, state_->constants);
}
void Graph::limit_memory(size_t bytes) { state_->pool.set_limit(bytes); }
const std::vector<std::string>& Graph::regions() const { return state_->regions; }

void Graph::count_kalman_steps() {
  state_->context.kalman_steps = filled(state_->context.exec, state_->constants, 1, atomic::Wide{0}).data();
}

std::vector<StageTime> Graph::run(const Frame& input, const Wanted& wanted, Frame& output,
                                  const Progress& progress, const Frame* next) {
  State& state = *state_;
  Context& context = state.context;
  context.frame = output.info = input.info;
  context.pool.trim();
  state.regions.clear();
  output.faults = input.faults;
  const bool matching =
      input.trd_tracklets && context.settings.trd.match != 0 && wanted.tracks && !wanted.refit;
  if (!matching) output.trd_matches.reset();
  const std::vector<const Stage*> steps = plan(tables_at_hand(input, wanted, context.settings.straws.mode) |
                                                   (matching ? table::host_tracklets : Tables{0}),
                                               tables_wanted(input, wanted));

  Work work{context, input, wanted, output, state.copies, state.ahead, state.layout, state.network};
  std::deque<Arena> arenas;
  const WaitFor copies(state.copies);
  std::vector<StageTime> times;
  std::vector<StageTime> downloads;
  Tables in_flight = 0;
  for (size_t i = 0; i < steps.size(); ++i) {
    const Stage& stage = *steps[i];
    const bool download = std::string_view(stage.name) == "download";
    if (progress) progress(stage.name, static_cast<double>(i) / static_cast<double>(steps.size()));
    add_times({state.measure(stage.name, [&] { stage.run(work, arenas.emplace_back(context.pool)); })},
              download ? downloads : times);
    if (i == 0) send_ahead(state.copies, next, state.ahead);
    if (download && !policies::device_is_host) in_flight |= stage.reads;

    Tables still_read = in_flight;
    for (size_t later = i + 1; later < steps.size(); ++later) still_read |= steps[later]->reads;
    if ((still_read & table::tiles) != 0) still_read |= table::digits;  // Tiles refer to the digits' labels.
    for (size_t done = 0; done <= i; ++done) {
      if ((steps[done]->writes & still_read) == 0) arenas[done].clear();
    }
  }
  if (!downloads.empty()) downloads.push_back(state.measure("download", [&] { state.copies.fence(); }));
  add_times(downloads, times);
  return times;
}

StageTime Graph::encode_records(Compressed& compressed) {
  return state_->measure("compress", [&] { compression::encode_records(state_->context, compressed); });
}

size_t Graph::peak_bytes() const { return state_->constants_pool.peak_bytes() + state_->pool.peak_bytes(); }

int Graph::allocations() const { return state_->pool.allocations(); }

}  // namespace driftline
