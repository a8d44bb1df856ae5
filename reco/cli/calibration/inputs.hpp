// The frames of several inputs, for a command that only looks at them, and perhaps more than once.
#pragma once

#include "calibration/calibrator.hpp"
#include "reco/cli/commands.hpp"
#include "reco/production/frame_list.hpp"

namespace driftline {

class Inputs {
 public:
  /// Throws an Error if an output of `run` would replace one.
  Inputs(const JobOptions& options, const RunOptions& run, const Console& console);

  Job& job() { return job_; }
  size_t size() const { return frames_.size(); }

  /// Calls `visit(place, frame)` for each, until that returns false. Each is read during the call before.
  void each(const std::function<bool(const std::string& place, const Frame& frame)>& visit);

  /// Reconstructs them for the look's survey. Returns how many that took.
  size_t show(const calibration::Look& look);

  /// Runs one. Its damaged pages are reported only once.
  void process(const std::string& place, const Frame& frame, const Wanted& wanted, Frame& result);

 private:
  FrameList frames_;
  Job job_;
  std::set<std::string> reported_;
};

/// For a run that only shows a frame's digits or its tracks to a survey.
Wanted shown_to(calibration::Survey& survey, bool tracks);

}  // namespace driftline
