#include "reco/graph/graph.hpp"

#include <algorithm>

#include "compression/compression.hpp"
#include "core/context/chamber_view.hpp"
#include "core/detector/dedx_model.hpp"
#include "policies/devices.hpp"
#include "reco/graph/schedule.hpp"
#include "reco/graph/stages.hpp"
#include "tracker/straws.hpp"

namespace driftline {

struct Graph::State {
  const Detector described;
  const Chamber barrel_modules = described.is_barrel() ? modules_of_barrel(described) : Chamber();
  Detector detector;  ///< With the calibrated drift velocity.
  Pool constants_pool{size_t{1} << 16};
  std::shared_ptr<Pool> pool = std::make_shared<Pool>();  ///< Results on the device may outlive the graph.
  Arena constants{constants_pool}, conditions{constants_pool};
  Context context;
  Queues queues;
  tracker::StrawLayout layout{};
  ChamberView chamber{};
  OptionalNetwork network;
  Settings given_settings;
  Calibration errors;  ///< That part alone.
  DedxModel dedx{};
  std::vector<std::string> regions;

  State(Detector given, const Settings& settings, const Calibration& calibration, Queue queue)
      : described(std::move(given)),
        detector(described),
        context{
            queue == Queue::own ? Exec::with_own_queue(false) : Exec(), *pool, detector, {}, settings, {}},
        given_settings(settings) {
    if (detector.has_straws()) {
      layout = tracker::make_straw_layout(context.exec, detector.tubes, constants);
    } else {
      calibrate(calibration);
    }
  }

  /// If it throws, the earlier calibration still holds.
  void calibrate(const Calibration& calibration) {
    Detector changed = calibrated(described, calibration);
    Arena made(constants_pool);
    const ChamberView view = make_chamber_view(
        context.exec, described.chamber ? *described.chamber : barrel_modules, calibration, made);
    const Geometry geometry =
        described.is_barrel() ? make_geometry(context.exec, changed, made) : context.geometry;
    context.conditions = make_conditions(context.exec, changed, calibration, made);
    context.geometry = geometry;
    chamber = view;
    detector = std::move(changed);
    conditions.clear();
    conditions.adopt(made);
    errors.errors = calibration.errors;
    if (calibration.dedx) dedx = dedx_model_of(*calibration.dedx);
    context.dedx = calibration.dedx ? &dedx : nullptr;
    change_settings(given_settings);
  }

  void change_settings(const Settings& settings) {
    given_settings = settings;
    context.settings = with_errors(settings, errors, described);
  }

  std::vector<const Stage*> plan(const Frame& input, const Wanted& wanted, Store& store) const {
    store.refer_to(wanted);
    store.refer_to(layout);
    store.refer_to(network);
    store.refer_to(chamber);
    if (detector.chamber) return plan_chamber(input, store);
    return detector.has_straws() ? plan_straws(input, context, store) : plan_tpc(input, context, store);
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

Graph::Graph(const Detector& detector, const Settings& settings, const Calibration& calibration, Queue queue)
    : state_(std::make_unique<State>(detector, settings, calibration, queue)) {}

Graph::~Graph() = default;

const Detector& Graph::detector() const { return state_->detector; }
void Graph::change_settings(const Settings& settings) { state_->change_settings(settings); }
void Graph::change_calibration(const Calibration& calibration) { state_->calibrate(calibration); }
void Graph::change_tuning(const policies::Tuning& tuning) { state_->context.exec.tuning = tuning; }
void Graph::use_network(const Network& network) {
  state_->network.emplace(state_->context.exec, network, state_->constants);
}
void Graph::limit_memory(size_t bytes) { state_->pool->set_limit(bytes); }
const Context& Graph::context() const { return state_->context; }
std::shared_ptr<Pool> Graph::pool() const { return state_->pool; }
const std::vector<std::string>& Graph::regions() const { return state_->regions; }

void Graph::count_kalman_steps() {
  state_->context.kalman_steps = filled(state_->context.exec, state_->constants, 1, atomic::Wide{0}).data();
}

std::vector<StageTime> Graph::run(const Frame& input, const Wanted& wanted, Frame& output,
                                  const Progress& progress) {
  State& state = *state_;
  Context& context = state.context;
  context.frame = output.info = input.info;
  context.observer = wanted.observer;
  context.stack = input.batch ? input.batch->stack : EventStack();
  const policies::Launching launching([&] { context.exec.space().fence(); });
  context.pool.trim();
  for (Helper& helper : state.queues.helpers) helper.pool.trim();
  output.faults = input.faults;
  output.batch = input.batch;
  if (!input.trd_tracklets) output.trd_matches.reset();
  if (!wanted.tracks || wanted.refit) output.collisions.reset();
  Store store;
  const auto kept = wanted.on_device ? std::make_shared<DeviceTables>(state.pool) : nullptr;
  Delivery delivery{output, state.queues.copies, kept.get()};
  Schedule schedule(context, state.queues, store, delivery);
  const std::vector<const Stage*> steps = state.plan(input, wanted, store);
  const bool needs_all_tiles = wanted.digits || wanted.windows || wanted.observer != nullptr;
  schedule.run(steps, needs_all_tiles || !input.pages ? nullptr : &*input.pages, progress);
  state.regions = schedule.regions();
  output.on_device = kept;
  return schedule.times();
}

StageTime Graph::encode_records(Compressed& compressed) {
  return measure_stage(state_->context, "compress",
                       [&] { compression::encode_records(state_->context, compressed); });
}

size_t Graph::peak_bytes() const {
  size_t bytes = state_->constants_pool.peak_bytes() + state_->pool->peak_bytes();
  for (const Helper& helper : state_->queues.helpers) bytes += helper.pool.peak_bytes();
  return bytes;
}

int Graph::allocations() const {
  int n = state_->pool->allocations();
  for (const Helper& helper : state_->queues.helpers) n += helper.pool.allocations();
  return n;
}

}  // namespace driftline
