#include "reco/engine/engine.hpp"

#include <algorithm>

#include "core/input/listed.hpp"
#include "core/input/readout.hpp"
#include "core/input/strays.hpp"
#include "core/input/validate.hpp"
#include "core/intake/intake.hpp"
#include "io/files/text.hpp"
#include "policies/devices.hpp"
#include "reco/graph/in_parts.hpp"

namespace driftline {
namespace {

/// Leaves one table to start from, and returns its name.
std::string choose_start(NamedTables& tables) {
  if (tables.count("hits") > 0 && tables.count("clusters") > 0) throw Error("it has both hits and clusters");
  for (const char* name : {"straw_hits", "hits", "points", "channel_digits", "clusters", "digits"}) {
    if (tables.count(name) == 0) continue;
    if (std::string_view(name) != "digits") tables.erase("digits");
    if (std::string_view(name) != "channel_digits") tables.erase("channel_digits");
    for (const char* result : {"cluster_positions", "residuals", "free_tracks", "free_paths"})
      tables.erase(result);
    return name;
  }
  throw Error("it has no digits, clusters, hits or straw_hits");
}

int64_t bins_of_clusters(const HostClusters& clusters) {
  return clusters.time.empty()
             ? 0
             : *std::max_element(clusters.time.begin(), clusters.time.end()) / position_scale + 1;
}

/// Enough for every digit or cluster.
int64_t count_time_bins(const Frame& frame) {
  if (frame.clusters) return bins_of_clusters(*frame.clusters);
  if (!frame.digits || frame.digits->time.empty()) return 0;
  return int64_t{*std::max_element(frame.digits->time.begin(), frame.digits->time.end())} + 1;
}

int64_t usual_time_bins(const Detector& detector, int64_t needed) {
  return !detector.is_barrel() ? 0 : std::min(std::max(drift_bins(detector), needed), max_time_bins);
}

void check_finder(Finder finder, const Detector& detector, const FrameInfo& frame) {
  if (!detector.is_barrel() && finder != (detector.chamber ? Finder::free : Finder::rows))
    throw Error("tracker.finder is for a barrel, and {} is {}", detector.name, detector.kind());
  if (detector.is_barrel() && finder != Finder::rows && frame.continuous)
    throw Error(
        "the free finder needs each cluster's z, which a continuous frame lacks; leave tracker.finder at "
        "rows");
}

}  // namespace

Engine::Engine(Setup setup)
    : setup_(std::move(setup)), graph_(setup_.detector, setup_.settings, setup_.calibration) {
  prepare(graph_);
}

void Engine::prepare(Graph& graph) const {
  graph.change_tuning(setup_.tuning);
  if (setup_.network) graph.use_network(*setup_.network);
  if (setup_.max_memory > 0) graph.limit_memory(setup_.max_memory);
  if (setup_.count_steps) graph.count_kalman_steps();
}

size_t Engine::open_lanes() {
  // Half of the card stays free for larger frames.
  const bool has_room = graph_.peak_bytes() * setup_.tuning.frames_in_flight < policies::device_bytes() / 2;
  const int wanted =
      has_room && setup_.max_memory == 0 && !policies::is_profiled() ? setup_.tuning.frames_in_flight : 1;
  while (static_cast<int>(other_lanes_.size()) + 1 < wanted)
    prepare(
        other_lanes_.emplace_back(setup_.detector, setup_.settings, setup_.calibration, Graph::Queue::own));
  if (wanted > 1) {
    // The other frames now hide an upload and fill the card. Groups and helpers would only cost launches and
    // memory.
    policies::Tuning tuning = setup_.tuning;
    tuning.group_bytes = 0;
    graph_.change_tuning(tuning);
    for (Graph& lane : other_lanes_) lane.change_tuning(tuning);
  }
  return other_lanes_.size() + 1;
}

void Engine::close_lanes() {
  other_lanes_.clear();
  graph_.change_tuning(setup_.tuning);
}

size_t Engine::peak_bytes() const {
  size_t sum = graph_.peak_bytes();
  for (const Graph& graph : other_lanes_) sum += graph.peak_bytes();
  return sum;
}

void Engine::change_settings(const Settings& settings) {
  close_lanes();
  graph_.change_settings(setup_.settings = settings);
}
void Engine::change_network(Network network) {
  close_lanes();
  graph_.use_network(setup_.network.emplace(std::move(network)));
}
void Engine::change_tuning(const policies::Tuning& tuning) {
  close_lanes();
  graph_.change_tuning(setup_.tuning = tuning);
}

void Engine::change_calibration(Calibration calibration) {
  if (setup_.detector.has_straws()) return;
  close_lanes();
  graph_.change_calibration(calibration);
  setup_.calibration = std::move(calibration);
}

void Engine::need_barrel(const std::string& what) const {
  const Detector& detector = setup_.detector;
  if (!detector.is_barrel())
    throw Error("{} is for a {}, and {} is {}", what, detector.has_straws() ? "TPC" : "barrel", detector.name,
                detector.kind());
}

float Engine::choose_field(std::optional<float> stated, const Remark& remark) const {
  if (stated) return *stated;
  const std::optional<float>& usual = setup_.detector.usual_bz;
  if (!usual) throw Error("neither it nor the detector gives the field; give `bz`, in kG");
  remark("field", fmt::format("it does not give the field, so {} kG is assumed; `bz` sets it", *usual));
  return *usual;
}

void Engine::choose_readout(Frame& frame, std::optional<Readout> stated, const Remark& remark) const {
  if (stated) need_barrel("`readout`");
  std::optional<Readout> readout = stated ? stated : setup_.detector.readout;
  const std::optional<Drift>& drift = setup_.calibration.drift;
  if (!readout && frame.digits) {
    const ReadoutGuess guess = guess_readout(*frame.digits, setup_.detector, drift);
    if (!guess.readout)
      throw Error("{}, which leaves its readout open; give `readout` triggered or `readout` continuous",
                  guess.reason);
    readout = guess.readout;
    const char* word = readout == Readout::continuous ? "continuous" : "triggered";
    if (!guess.reason.empty())
      remark(word, fmt::format("{}, and it is taken as {}; `readout` decides", guess.reason, word));
  } else if (!readout && frame.clusters &&
             static_cast<double>(bins_of_clusters(*frame.clusters) - 1) >
                 latest_triggered_bin(setup_.detector, drift)) {
    throw Error(
        "it has clusters later than a triggered event's; give `readout` triggered or `readout` continuous");
  }
  if (readout) frame.info.continuous = readout == Readout::continuous;
}

Frame Engine::copy_to_frame(const NamedTables& tables, bool drop_strays) const {
  NamedTables copied;
  for (const auto& [table, columns] : tables) {
    NamedColumns& own = copied[table];
    for (const auto& [name, column] : columns) own[name] = on_host(column);
  }
  return frame_from(copied, setup_.detector, drop_strays);
}

/// None where the host has to see the table: to name a fault, to cut it into parts, to check the tracks that
/// refer to it, or to judge late times. Hits in host memory are left to the host too, which has few to sort.
std::optional<Frame> Engine::take_in_kernels(NamedTables tables, const Stated& stated) const {
  const Detector& detector = setup_.detector;
  const std::string start = choose_start(tables);
  const NamedColumns columns = tables.extract(start).mapped();
  const bool on_device =
      std::any_of(columns.begin(), columns.end(), [](const auto& column) { return column.second.on_device; });
  if (detector.chamber || start == "points" || start == "channel_digits" || setup_.max_memory > 0 ||
      tables.count("tracks") + tables.count("straw_tracks") > 0 ||
      detector.has_straws() != (start == "straw_hits") ||
      (!on_device && start != "digits" && start != "clusters"))
    return std::nullopt;

  const std::optional<Taken> taken = take_on_device(graph_.context(), graph_.pool(), start, columns);
  if (!taken) return std::nullopt;
  if (start == "digits" && taken->n_time_bins > stated.n_time_bins.value_or(max_time_bins))
    return std::nullopt;
  if (!stated.readout && !detector.readout && !detector.has_straws() &&
      static_cast<double>(taken->n_time_bins - 1) > latest_triggered_bin(detector, setup_.calibration.drift))
    return std::nullopt;
  Frame frame = copy_to_frame(tables, false);
  frame.on_device = taken->tables;
  frame.info.n_time_bins = usual_time_bins(detector, taken->n_time_bins);
  return frame;
}

Frame Engine::take(NamedTables tables, const Stated& stated, const Remark& remark) const {
  check_names(tables);
  choose_start(tables);
  const float bz = choose_field(stated.bz, remark);
  std::optional<Frame> frame = take_in_kernels(tables, stated);
  if (!frame) {
    frame = copy_to_frame(tables, stated.drop_strays);
    frame->info.n_time_bins = usual_time_bins(setup_.detector, count_time_bins(*frame));
  }
  frame->info.bz = bz;
  if (stated.n_time_bins) frame->info.n_time_bins = *stated.n_time_bins;
  if (stated.drop_strays) drop_strays(*frame, setup_.detector);
  validate(*frame, setup_.detector);
  choose_readout(*frame, stated.readout, remark);
  remark_on_strays(*frame, remark);
  return std::move(*frame);
}

std::vector<StageTime> Engine::run(const Frame& input, const Wanted& wanted, Frame& output,
                                   const Graph::Progress& progress, size_t lane) {
  if (wanted.compressed) need_barrel("compression");
  if (wanted.refit) need_barrel("a refit");
  if (!wanted.tracks && !setup_.detector.chamber) need_barrel("stopping at clusters");
  if (wanted.positions && !setup_.detector.chamber) need_barrel("`positions`");
  if (wanted.residuals) need_barrel("`residuals`");
  if (wanted.residuals && !wanted.tracks) throw Error("`residuals` needs the tracks");
  if (wanted.tracks && !wanted.refit)
    check_finder(setup_.settings.tracker.finder, setup_.detector, input.info);
  std::vector<StageTime> times =
      run_within_memory(lane == 0 ? graph_ : other_lanes_.at(lane - 1), input, wanted, output, progress);
  for (PageFault& fault : output.faults) fault = in_file(fault, input.pages->runs);
  return times;
}

void remark_on_strays(const Frame& frame, const Remark& remark) {
  if (frame.strays.count == 0) return;
  remark("strays", fmt::format("{} dropped, the first being {}", io::counted(frame.strays.count, "stray"),
                               frame.strays.first));
}

}  // namespace driftline
