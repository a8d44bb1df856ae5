#include "reco/production/pipeline.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <future>
#include <set>

#include "io/files/text.hpp"
#include "policies/devices.hpp"
#include "reco/job/fit_health.hpp"
#include "reco/production/loads.hpp"
#include "reco/production/signals.hpp"

namespace driftline {
namespace {

/// A bar on standard error.
class ProgressBar {
 public:
  ProgressBar(bool shown, size_t frame, size_t n_frames)
      : shown_(shown), frame_(frame), n_frames_(n_frames) {}
  ~ProgressBar() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(const char* activity, double done) const {
    if (!shown_) return;
    constexpr int width = 30;
    const auto filled =
        static_cast<size_t>(width * (static_cast<double>(frame_) + done) / static_cast<double>(n_frames_));
    fmt::print(stderr, "\r[{:<{}}] frame {} of {}: {}\033[K", std::string(filled, '#'), width, frame_ + 1,
               n_frames_, activity);
  }

 private:
  bool shown_;
  size_t frame_, n_frames_;
};

Counts count_tables(const Frame& input, const Frame& result, const Wanted& wanted) {
  Counts counts;
  if (input.digits) counts["digits"] = input.digits->time.size();
  if (result.channel_digits) counts["digits"] = result.channel_digits->time.size();
  if (input.strays.count > 0) counts["strays"] = input.strays.count;
  if (!result.faults.empty()) counts["damaged_pages"] = result.faults.size();
  if (wanted.clusters) counts[result.clusters ? "clusters" : "hits"] = count_hits(result);
  if (wanted.tracks) counts["tracks"] = count_tracks(result);
  if (result.trd_matches)
    counts["trd_matched"] =
        std::set(result.trd_matches->track.begin(), result.trd_matches->track.end()).size();
  if (wanted.compressed) {
    counts["compressed_clusters"] = result.compressed->n_clusters;
    counts["rejected_clusters"] = result.compressed->n_rejected;
  }
  return counts;
}

/// Moves into a result what it repeats of its input, and counts its tables.
Counts complete_result(const Detector& detector, const Wanted& wanted, Frame& input, Frame& result) {
  if (input.clusters) result.clusters = std::move(input.clusters);
  if (input.points && !input.channel_digits) result.points = std::move(input.points);
  result.channel_digits = std::move(input.channel_digits);
  result.straw_hits = std::move(input.straw_hits);
  result.trd_tracklets = std::move(input.trd_tracklets);
  Counts counts = count_tables(input, result, wanted);
  count_suspect_tracks(detector, result, counts);
  input = {};
  return counts;
}

class Pipeline {
 public:
  Pipeline(Job& job, const RunOptions& run, const FrameList& frames, Journal& journal, FrameQueue& queue,
           bool show_progress)
      : job_(job),
        frames_(frames),
        journal_(journal),
        queue_(queue),
        wanted_(wanted_by(run)),
        reader_(frames, job, wanted_),
        keep_going_(run.keep_going),
        resumes_(run.resume),
        show_progress_(show_progress) {}

  RankTimes run(std::ostream& warnings) {
    start_reading();
    for (bool goes_on = true; goes_on;) {
      while (computing_.size() < n_lanes_ && reading_.valid() && GracefulStop::caught() == 0)
        start_computing(take_read());
      if (computing_.empty()) break;
      const std::shared_ptr<Load> load = take_computed();
      goes_on = report_faults(*load, warnings);
      start_writing(load);
      // Only now is it known how much memory a lane takes.
      if (n_lanes_ == 1 && reading_.valid()) n_lanes_ = job_.open_lanes();
    }
    queue_.stop();
    computing_.clear();
    if (writing_.valid()) writing_.get();
    times_.waiting_to_write_ms += lap();
    if (reading_.valid()) reading_.wait();
    times_.waiting_to_read_ms += lap();
    return times_;
  }

 private:
  using Pending = std::future<std::shared_ptr<Load>>;

  static Wanted wanted_by(const RunOptions& run) {
    Wanted wanted = run.wanted;
    wanted.clusters = !run.output.empty();
    wanted.compressed = !run.compressed.empty();
    return wanted;
  }

  /// The ms since the last call.
  double lap() {
    const auto start = std::exchange(lap_start_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(lap_start_ - start).count();
  }

  /// Runs a task beside this thread, and adds its time to `ms`.
  template <class Task>
  static Pending aside(double& ms, Task task) {
    return std::async(io::hdf5_is_thread_safe() ? std::launch::async : std::launch::deferred, [&ms, task] {
      const auto start = std::chrono::steady_clock::now();
      std::shared_ptr<Load> load = task();
      ms += ms_since(start);
      return load;
    });
  }

  void start_reading() {
    // A rank draws only a part of its share at once, so that all finish together.
    constexpr size_t most_drawn = 65536;
    constexpr size_t draws_for_each_rank = 8;
    const size_t n_ranks = queue_.n_ranks();
    const size_t share = n_ranks > 1 ? frames_.size() / (n_ranks * draws_for_each_rank) + 1 : most_drawn;
    const size_t wanted = reader_.expects_batch() ? std::min(share, most_drawn) : 1;
    while (reader_.n_drawn() < wanted && GracefulStop::caught() == 0) {
      const std::optional<size_t> index = queue_.next();
      if (!index) break;
      if (!resumes_ || !journal_.keeps(*index)) reader_.draw(*index);
    }
    if (reader_.n_drawn() > 0) reading_ = aside(times_.reading_ms, [this] { return reader_.read(); });
  }

  std::shared_ptr<Load> take_read() {
    std::shared_ptr<Load> load = reading_.get();
    start_reading();
    times_.waiting_to_read_ms += lap();
    return load;
  }

  /// With one lane this thread does the work itself, once it asks for the result.
  void start_computing(const std::shared_ptr<Load>& load) {
    const size_t lane = n_started_++ % n_lanes_;
    computing_.push_back(
        std::async(n_lanes_ > 1 ? std::launch::async : std::launch::deferred, [this, load, lane] {
          const ProgressBar bar(show_progress_ && lane == 0, load->frames.front()->index, frames_.size());
          if (load->frames.size() > 1) bar.show("a batch", 0);
          load->started = std::chrono::steady_clock::now();
          load->compute(
              frames_, keep_going_, [&](const char* stage, double done) { bar.show(stage, done); }, lane);
          load->finished = std::chrono::steady_clock::now();
          return load;
        }));
  }

  /// Loads that were computed at once share out the time that they took together.
  std::shared_ptr<Load> take_computed() {
    std::shared_ptr<Load> load = computing_.front().get();
    computing_.pop_front();
    times_.waiting_to_compute_ms += lap();
    const auto from = std::max(load->started, busy_until_);
    busy_until_ = std::max(load->finished, busy_until_);
    scale_times(load->times, std::chrono::duration<double, std::milli>(busy_until_ - from).count());
    add_times(load->times, times_.stages);
    return load;
  }

  /// Returns whether the run goes on.
  bool report_faults(const Load& load, std::ostream& warnings) const {
    for (const auto& frame : load.frames) {
      if (!frame->result.faults.empty())
        frame->attempt(frames_, [&] { job_.report_faults_at(frames_.place(frame->index), frame->result); });
      if (frame->fault.empty()) continue;
      frame->fault = job_.options().reword(frame->fault);
      if (!keep_going_) return false;
      warnings << "reco: " + io::one_line(frame->fault) + "\n";
    }
    return true;
  }

  void start_writing(const std::shared_ptr<Load>& load) {
    // No copy is under way from the inputs that are freed here, so other frames need not be waited for.
    const policies::Launching no_wait([] {});
    std::vector<Journal::Entry> entries;
    for (const auto& frame : load->frames) {
      if (!frame->fault.empty()) continue;
      entries.push_back({frame->index, &frame->result,
                         complete_result(job_.detector(), wanted_, frame->input, frame->result)});
    }
    // That takes milliseconds for a large frame, in which the load before is still being written.
    if (writing_.valid()) writing_.get();
    for (const auto& frame : load->frames) {
      if (!frame->fault.empty()) journal_.records().write_bad(frame->index, frame->fault);
    }
    times_.frames += entries.size();
    writing_ = aside(times_.writing_ms, [this, load, entries = std::move(entries)] {
      journal_.write(entries);
      load->frames.clear();
      return load;
    });
    times_.waiting_to_write_ms += lap();
  }

  Job& job_;
  const FrameList& frames_;
  Journal& journal_;
  FrameQueue& queue_;
  Wanted wanted_;
  LoadReader reader_;
  bool keep_going_, resumes_, show_progress_;
  size_t n_lanes_ = 1, n_started_ = 0;
  RankTimes times_;
  std::chrono::steady_clock::time_point lap_start_ = std::chrono::steady_clock::now(), busy_until_;
  // Last, so that their tasks end before the rest goes.
  std::deque<Pending> computing_;
  Pending reading_, writing_;
};

}  // namespace

RankTimes work_through(Job& job, const RunOptions& run, const FrameList& frames, Journal& journal,
                       FrameQueue& queue, bool show_progress, std::ostream& warnings) {
  try {
    return Pipeline(job, run, frames, journal, queue, show_progress).run(warnings);
  } catch (...) {
    queue.stop();
    throw;
  }
}

}  // namespace driftline
