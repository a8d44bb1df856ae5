#include "reco/graph/graph.hpp"

#include <algorithm>
#include <chrono>
#include <deque>

#include "compression/compression.hpp"
#include "reco/graph/stages.hpp"

namespace driftline {
namespace {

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
  if (!input.trd_tracklets) output.trd_matches.reset();
  const std::vector<const Stage*> steps = plan_stages(input, wanted, context.settings);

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
