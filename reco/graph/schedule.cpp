#include "reco/graph/schedule.hpp"

#include <algorithm>
#include <chrono>

#include "policies/crowding.hpp"
#include "policies/devices.hpp"

namespace driftline {
namespace {

/// The upload of pages, `pages`, `tiles` and `clusters`.
constexpr size_t n_steps_to_clusters = 4;

/// Names a stage for Kokkos Tools.
struct Region {
  explicit Region(const char* name) { Kokkos::Profiling::pushRegion(name); }
  ~Region() { Kokkos::Profiling::popRegion(); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
};

bool is_download(const char* name) { return std::string_view(name) == "download"; }

double elapsed_ms(std::chrono::steady_clock::time_point start) {
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

StageTime measure_stage(const Context& context, const char* name, const std::function<void()>& work) {
  policies::heed_other_jobs();
  const Exec& exec = context.exec;
  const Span<atomic::Wide> counter(context.kalman_steps, 1);
  const auto steps = [&] {
    return counter.data() == nullptr ? 0 : static_cast<int64_t>(fetch_last(exec, counter));
  };
  const int64_t steps_before = steps();
  exec.launches = exec.waits = 0;
  const int allocations = context.pool.allocations();
  context.pool.recent_peak();
  const auto start = std::chrono::steady_clock::now();
  {
    const Region region(name);
    work();
    exec.fence();
  }
  StageTime time{
      name, elapsed_ms(start),         exec.launches, exec.waits, context.pool.allocations() - allocations,
      0,    context.pool.recent_peak()};
  time.kalman_steps = steps() - steps_before;
  return time;
}

Schedule::Schedule(const Context& context, Queues& queues, Store& store, Delivery& delivery)
    : context_(context), queues_(queues), store_(store), delivery_(delivery) {
  tracker::Workers workers;
  // A helper counts no Kalman steps.
  if (may_use_helpers() && context.kalman_steps == nullptr) {
    for (int half = 0; half < tracker::Workers::n_halves; ++half)
      of_halves_.emplace_back(queues.for_half(half).pool);
    workers.run = [this](const auto& work) { run_in_halves(work); };
  }
  store.put(workers);
}

Schedule::~Schedule() {
  if (aside_.valid()) aside_.wait();
  for (const Helper& helper : queues_.helpers) helper.exec.space().fence();
  queues_.copies.space().fence();
}

void Schedule::measure(const char* name, const std::function<void()>& work) {
  Times times{measure_stage(context_, name, work)};
  for (StageTime& halves : std::exchange(in_halves_, {})) {
    halves.name = name;
    halves.ms = 0;
    times.push_back(halves);
  }
  add_times(times, is_download(name) ? downloads_ : times_);
  regions_.emplace_back(name);
}

void Schedule::run_step(const Stage& step, Arena& arena) {
  measure(step.name, [&] { step.run(store_, {context_, arena, delivery_}); });
}

/// A frame that is not to be taken in groups does without helpers too. A limit of memory is for one pool,
/// and a profiler expects one stage at a time.
bool Schedule::may_use_helpers() const {
  return !policies::device_is_host && context_.exec.tuning.group_bytes > 0 &&
         context_.pool.limit() == SIZE_MAX && !policies::is_profiled();
}

std::future<Schedule::Times> Schedule::start_helper(Helper& helper, std::function<Times(const Context&)> work,
                                                    std::launch when) const {
  helper.exec.tuning = context_.exec.tuning;
  const Context own{helper.exec,       helper.pool,    context_.detector,  context_.geometry,
                    context_.settings, context_.frame, context_.conditions};
  return std::async(when, [own, work = std::move(work)] {
    policies::use_own_device();
    return work(own);
  });
}

void Schedule::note(const Times& times) {
  for (const StageTime& time : times) regions_.push_back(time.name);
  add_times(times, times_);
}

void Schedule::join_helper(std::future<Times>& helper) {
  const auto start = std::chrono::steady_clock::now();
  Times times = helper.get();
  for (StageTime& time : times) time.ms = 0;
  times.back().ms = elapsed_ms(start);
  note(times);
}

void Schedule::run_in_halves(const tracker::Workers::Work& work) {
  context_.exec.fence();
  std::vector<std::future<Times>> helpers;  // They wait when they are destroyed.
  for (int half = 0; half < tracker::Workers::n_halves; ++half) {
    const auto run = [&, half](const Context& own) {
      return Times{measure_stage(own, "", [&] { work(half, own, of_halves_[half]); })};
    };
    // This thread would only wait, so it stands in for the first helper's.
    helpers.push_back(
        start_helper(queues_.for_half(half), run, half == 0 ? std::launch::deferred : std::launch::async));
  }
  for (std::future<Times>& helper : helpers) add_times(helper.get(), in_halves_);
}

/// What has become of a group of pages.
struct Schedule::GroupResult {
  Frame output;  ///< It has only the faults.
  std::optional<Arena> arena;
  Clusters clusters;
};

Schedule::Times Schedule::find_group_clusters(const Context& context, const clusterer::PageGroup& group,
                                              GroupResult& result) const {
  Times times{measure_stage(context, "upload", [&] { context.exec.queue_behind(group.arrival); })};
  Store store = store_;
  store.put(group.pages);
  Delivery delivery{result.output, delivery_.copies, nullptr};
  const auto run = [&](const Stage& step, Arena& arena) {
    times.push_back(measure_stage(context, step.name, [&] { step.run(store, {context, arena, delivery}); }));
  };
  Arena of_blocks(context.pool);
  Arena of_tiles(context.pool);
  run(*steps_[1], of_blocks);
  run(*steps_[2], of_tiles);
  of_blocks.clear();
  run(*steps_[3], result.arena.emplace(context.pool));
  result.clusters = store.get<Clusters>();
  return times;
}

/// Much of a small group's time goes on kernels that cannot fill the card, so the helpers take turns at them.
void Schedule::find_clusters_in_groups(const RawPages& pages) {
  for (size_t step = 0; step < n_steps_to_clusters; ++step) arenas_.emplace_back(context_.pool);
  std::vector<clusterer::PageGroup> groups;
  measure("upload", [&] {
    groups =
        clusterer::upload_page_groups(queues_.copies, context_.exec.tuning.group_bytes, pages, arenas_[0]);
  });
  std::vector<GroupResult> results(groups.size());
  const size_t n_workers = may_use_helpers() ? std::min(queues_.helpers.size() + 1, groups.size()) : 1;
  const auto work = [&](size_t worker, const Context& context) {
    Times times;
    for (size_t i = worker; i < groups.size(); i += n_workers) {
      const Times of_group = find_group_clusters(context, groups[i], results[i]);
      times.insert(times.end(), of_group.begin(), of_group.end());
    }
    return times;
  };
  std::vector<std::future<Times>> helpers;  // They wait when they are destroyed.
  for (size_t worker = 1; worker < n_workers; ++worker)
    helpers.push_back(start_helper(queues_.helpers[worker - 1],
                                   [&, worker](const Context& own) { return work(worker, own); }));
  note(work(0, context_));
  for (std::future<Times>& helper : helpers) join_helper(helper);
  arenas_[0].clear();

  std::vector<Clusters> parts;
  std::vector<PageFault>& faults = delivery_.output.faults;
  for (const GroupResult& result : results) {
    parts.push_back(result.clusters);
    faults.insert(faults.end(), result.output.faults.begin(), result.output.faults.end());
  }
  measure("clusters", [&] { store_.put(clusterer::join_sectors(context_, parts, arenas_.back())); });
}

void Schedule::set_steps_aside() {
  if (!may_use_helpers()) return;
  const auto first =
      std::stable_partition(steps_.begin(), steps_.end(), [](const Stage* step) { return !step->aside; });
  aside_steps_.assign(first, steps_.end());
  steps_.erase(first, steps_.end());
  for (const Stage* step : aside_steps_) held_ |= step->reads;
}

void Schedule::start_aside_if_ready() {
  if (aside_steps_.empty() || aside_.valid()) return;
  Tables at_hand = store_.at_hand();
  for (const Stage* step : aside_steps_) {
    if ((step->reads & ~at_hand).any()) return;
    at_hand |= step->writes;
  }
  // A second pool adds about half as much again, for which a large frame may leave no room.
  if (context_.pool.peak_bytes() > policies::device_bytes() / 3) {
    steps_.insert(steps_.end(), aside_steps_.begin(), aside_steps_.end());
    aside_steps_.clear();
    return;
  }
  aside_ = start_helper(queues_.for_aside(), [this, store = store_](const Context& own) mutable {
    Arena arena(own.pool);
    Times times;
    for (const Stage* step : aside_steps_)
      times.push_back(measure_stage(own, step->name, [&] { step->run(store, {own, arena, delivery_}); }));
    return times;
  });
}

void Schedule::release_unread(size_t last) {
  Tables needed = held_;
  for (size_t later = last + 1; later < steps_.size(); ++later) needed |= steps_[later]->reads;
  for (size_t done = last + 1; done-- > 0;) {
    if ((steps_[done]->writes & needed).any()) {
      needed |= steps_[done]->borrows;
    } else {
      arenas_[done].clear();
    }
  }
}

void Schedule::run(std::vector<const Stage*> steps, const RawPages* pages, const Graph::Progress& progress) {
  steps_ = std::move(steps);
  set_steps_aside();
  const auto announce = [&](size_t i) {
    if (progress) progress(steps_[i]->name, static_cast<double>(i) / static_cast<double>(steps_.size()));
  };
  if (pages != nullptr && clusterer::has_page_groups(context_.exec, *pages) &&
      steps_.size() >= n_steps_to_clusters && steps_[n_steps_to_clusters - 1]->writes[table_id<Clusters>()]) {
    announce(0);
    find_clusters_in_groups(*pages);
  }
  start_aside_if_ready();
  for (size_t i = arenas_.size(); i < steps_.size(); ++i) {
    const Stage& step = *steps_[i];
    announce(i);
    run_step(step, arenas_.emplace_back(context_.pool));
    if (is_download(step.name) && (delivery_.kept != nullptr || !policies::device_is_host))
      held_ |= step.reads;
    release_unread(i);
    start_aside_if_ready();
  }
  if (aside_.valid()) join_helper(aside_);
  if (delivery_.kept != nullptr) {
    for (Arena& arena : arenas_) delivery_.kept->arena.adopt(arena);
  }
  if (!downloads_.empty()) measure("download", [&] { queues_.copies.fence(); });
  add_times(downloads_, times_);
}

}  // namespace driftline
