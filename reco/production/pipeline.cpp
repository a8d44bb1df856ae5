#include "reco/production/pipeline.hpp"

#include <algorithm>
#include <cstdio>
#include <deque>
#include <future>
#include <set>

#include "io/files/text.hpp"
#include "reco/job/fit_health.hpp"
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

struct InFlight {
  size_t index = 0;
  Frame input, result;
  std::string fault;  ///< Empty unless it is bad.
  bool is_processed = false;

  /// Whatever is wrong with the input makes the frame bad. Any other failure ends the run.
  template <class Step>
  void attempt(const FrameList& frames, const Step& step) {
    try {
      if (fault.empty()) step();
    } catch (const Error& error) {
      fault = error.what();
    } catch (const std::bad_alloc&) {
      fault = frames.place(index) + ": out of memory";
    }
  }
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

class Pipeline {
 public:
  Pipeline(Job& job, const RunOptions& run, const FrameList& frames, Journal& journal, FrameQueue& queue)
      : job_(job),
        frames_(frames),
        journal_(journal),
        queue_(queue),
        wanted_(wanted_by(run)),
        reader_(frames, job, parts_for(wanted_)),
        keep_going_(run.keep_going) {}

  RankTimes run(bool show_progress, std::ostream& warnings) {
    start_reading();
    while (GracefulStop::caught() == 0) {
      if (job_.detector().chamber && (waiting_.empty() || !waiting_.front()->is_processed)) process_batch();
      if (waiting_.empty() && !wait_for_one()) break;
      const std::shared_ptr<InFlight> frame = std::move(waiting_.front());
      waiting_.pop_front();
      const bool looks_ahead = job_.looks_ahead() && !job_.detector().chamber;
      const std::shared_ptr<InFlight> next = looks_ahead && wait_for_one() ? waiting_.front() : nullptr;
      frame->attempt(frames_, [&] {
        if (frame->is_processed) return;
        const ProgressBar bar(show_progress, frame->index, frames_.size());
        job_.process_at(
            frames_.place(frame->index), frame->input, wanted_, frame->result, times_.stages,
            [&](const char* stage, double done) { bar.show(stage, done); },
            next && next->fault.empty() ? &next->input : nullptr);
      });
      frame->attempt(frames_, [&] { job_.report_faults_at(frames_.place(frame->index), frame->result); });
      frame->fault = job_.options().reword(frame->fault);
      start_writing(frame);
      if (frame->fault.empty()) continue;
      if (!keep_going_) break;
      warnings << "reco: " + io::one_line(frame->fault) + "\n";
    }
    queue_.stop();
    if (writing_.valid()) writing_.get();
    if (reading_.valid()) reading_.wait();
    return times_;
  }

 private:
  static Wanted wanted_by(const RunOptions& run) {
    Wanted wanted = run.wanted;
    wanted.clusters = !run.output.empty();
    wanted.compressed = !run.compressed.empty();
    return wanted;
  }

  static io::Parts parts_for(const Wanted& wanted) {
    io::Parts parts;
    parts.prefer = wanted.clusters ? io::Prefer::digits : io::Prefer::clusters;
    parts.labels = wanted.clusters;
    parts.tracks = wanted.compressed && !wanted.tracks;
    return parts;
  }

  /// Runs a task beside this thread, and adds its time to `ms`.
  template <class Task>
  static auto aside(double& ms, Task task) {
    return std::async(
        io::hdf5_is_thread_safe() ? std::launch::async : std::launch::deferred, [&ms, task]() mutable {
          const auto start = std::chrono::steady_clock::now();
          std::shared_ptr<InFlight> frame = task();
          ms += std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
          return frame;
        });
  }

  void start_reading() {
    std::optional<size_t> index = queue_.next();
    while (index && GracefulStop::caught() == 0 && journal_.keeps(*index)) index = queue_.next();
    if (!index) return;
    reading_ = aside(times_.reading_ms, [this, i = *index] {
      auto frame = std::make_shared<InFlight>();
      frame->index = i;
      frame->attempt(frames_, [&] { frame->input = reader_.read(i); });
      return frame;
    });
  }

  std::shared_ptr<InFlight> take_read() {
    if (!reading_.valid()) return nullptr;
    std::shared_ptr<InFlight> frame = reading_.get();
    start_reading();
    return frame;
  }

  bool wait_for_one() {
    std::shared_ptr<InFlight> frame = take_read();
    if (frame) waiting_.push_back(frame);
    return frame != nullptr;
  }

  /// Runs the next events together. If that fails they are left to be run one by one, which tells the bad
  /// one.
  void process_batch() {
    if (singly_ > 0) {
      --singly_;
      return;
    }
    Frame batch;
    size_t n = 0;
    for (; GracefulStop::caught() == 0 && (n < waiting_.size() || wait_for_one()); ++n) {
      if (!waiting_[n]->fault.empty() || !fits_batch(batch, waiting_[n]->input)) break;
      add_to_batch(waiting_[n]->input, batch);
    }
    if (n < 2) return;
    Frame result;
    try {
      job_.process_at("", batch, wanted_, result, times_.stages, {}, nullptr);
    } catch (const Error&) {
      singly_ = n - 1;
      return;
    }
    for (size_t i = 0; i < n; ++i) {
      waiting_[i]->result.info = waiting_[i]->input.info;
      take_from_batch(result, i, waiting_[i]->result);
      waiting_[i]->is_processed = true;
    }
  }

  void start_writing(const std::shared_ptr<InFlight>& frame) {
    if (writing_.valid()) writing_.get();
    if (!frame->fault.empty()) return journal_.records().write_bad(frame->index, frame->fault);
    Frame& input = frame->input;
    Frame& result = frame->result;
    if (input.clusters) result.clusters = std::move(input.clusters);
    if (input.points && !input.channel_digits) result.points = std::move(input.points);
    result.channel_digits = std::move(input.channel_digits);
    result.straw_hits = std::move(input.straw_hits);
    result.trd_tracklets = std::move(input.trd_tracklets);
    Counts counts = count_tables(input, result, wanted_);
    count_suspect_tracks(job_.detector(), result, counts);
    input = {};
    ++times_.frames;
    writing_ = aside(times_.writing_ms, [this, frame, counts] {
      journal_.write(frame->index, frame->result, counts);
      frame->result = {};
      return frame;
    });
  }

  Job& job_;
  const FrameList& frames_;
  Journal& journal_;
  FrameQueue& queue_;
  Wanted wanted_;
  ListReader reader_;
  bool keep_going_;
  RankTimes times_;
  std::deque<std::shared_ptr<InFlight>> waiting_;  ///< Read, and not yet written.
  size_t singly_ = 0;                              ///< What is left of a batch that has failed.
  std::future<std::shared_ptr<InFlight>> reading_,
      writing_;  // Last, so that their tasks end before the rest goes.
};

}  // namespace

RankTimes work_through(Job& job, const RunOptions& run, const FrameList& frames, Journal& journal,
                       FrameQueue& queue, bool show_progress, std::ostream& warnings) {
  try {
    return Pipeline(job, run, frames, journal, queue).run(show_progress, warnings);
  } catch (...) {
    queue.stop();
    throw;
  }
}

}  // namespace driftline
