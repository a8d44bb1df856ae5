// When the stages of one frame run, and on which queue. On a CPU they simply follow one another. A GPU has
// three things going at once:
//
//   - the main queue, with most stages;
//   - copies: the later groups of pages come up while the first are decoded, and results go down;
//   - helpers, which have host threads of their own. They take some of those groups, the halves of a
//     tracker's rounds, and the stages aside as soon as these have their tables.
#pragma once

#include <deque>
#include <future>

#include "clusterer/clusterer.hpp"
#include "reco/graph/graph.hpp"
#include "reco/graph/stage.hpp"
#include "tracker/workers.hpp"

namespace driftline {

/// A pool serves one queue, so each has its own.
struct Helper {
  Exec exec = Exec::with_own_queue(true);
  Pool pool;
};

struct Queues {
  Exec copies = Exec::with_own_queue(true);
  std::array<Helper, 5> helpers;

  // These may be at work at the same time.
  Helper& for_aside() { return helpers[0]; }
  Helper& for_half(int half) { return helpers[1 + half]; }
};

/// Runs `work` as a stage, and waits for its kernels.
StageTime measure_stage(const Context& context, const char* name, const std::function<void()>& work);

class Schedule {
 public:
  /// It puts the `tracker::Workers` into the store.
  Schedule(const Context& context, Queues& queues, Store& store, Delivery& delivery);
  /// Nothing may be freed while it is in use, whatever ends a run.
  ~Schedule();
  Schedule(const Schedule&) = delete;
  Schedule& operator=(const Schedule&) = delete;

  /// `pages` is null unless the steps start with their upload, and may take them in groups of sectors.
  void run(std::vector<const Stage*> steps, const RawPages* pages, const Graph::Progress& progress);

  /// They add up to the whole: work beside the main queue counts only for as long as that waited for it.
  const std::vector<StageTime>& times() const { return times_; }
  const std::vector<std::string>& regions() const { return regions_; }

 private:
  using Times = std::vector<StageTime>;
  struct GroupResult;

  void measure(const char* name, const std::function<void()>& work);
  void note(const Times& times);
  void run_step(const Stage& step, Arena& arena);

  bool may_use_helpers() const;
  std::future<Times> start_helper(Helper& helper, std::function<Times(const Context&)> work,
                                  std::launch when = std::launch::async) const;
  void join_helper(std::future<Times>& helper);
  void run_in_halves(const tracker::Workers::Work& work);

  /// Stands in for the first steps, from the upload to the clusters.
  void find_clusters_in_groups(const RawPages& pages);
  Times find_group_clusters(const Context& context, const clusterer::PageGroup& group,
                            GroupResult& result) const;

  void set_steps_aside();
  void start_aside_if_ready();

  /// Clears the arenas of the steps up to `last` whose tables are neither held nor read by a later step.
  void release_unread(size_t last);

  const Context& context_;
  Queues& queues_;
  Store& store_;
  Delivery& delivery_;
  std::vector<const Stage*> steps_, aside_steps_;
  std::deque<Arena> arenas_;     ///< One for each step that has started.
  std::deque<Arena> of_halves_;  ///< One for each helper that runs a half.
  Tables held_;                  ///< Those that are being copied, that stay, or that a stage aside reads.
  std::future<Times> aside_;
  Times times_, downloads_;
  Times in_halves_;  ///< What helpers have done for the stage at hand.
  std::vector<std::string> regions_;
};

}  // namespace driftline
