// Copies finished frames, in order, from wherever they lie into one file for each output.
#pragma once

#include <future>

#include "reco/production/records.hpp"

namespace driftline {

class Join {
 public:
  Join(const Job& job, const RunOptions& run, const FrameList& frames, const Records& records)
      : run_(run), frames_(frames), records_(records), part_files_(job, run, frames.has_several_inputs()) {}
  ~Join() { ending_ = true; }
  Join(const Join&) = delete;
  Join& operator=(const Join&) = delete;

  /// Takes the frames as they are finished, in a thread of its own. No rank may read one back meanwhile, as
  /// those of a resumed run do.
  void follow();

  /// Takes the rest, which must all be finished or bad. `interrupted` is asked between frames, and may throw.
  PartFiles& complete(const std::function<void()>& interrupted);

 private:
  void take(size_t frame, const FinishedFrame& finished, Encoded encoded);

  const RunOptions& run_;
  const FrameList& frames_;
  const Records& records_;
  PartFiles part_files_;
  size_t next_ = 0;
  std::atomic<bool> ending_{false};
  std::future<void> copying_;  // Last, so that its task ends before the rest goes.
};

}  // namespace driftline
