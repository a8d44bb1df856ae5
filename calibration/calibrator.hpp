// A barrel's calibration from its own data (docs/self-calibration.md).
#pragma once

#include <functional>

#include "calibration/solvers.hpp"
#include "calibration/survey.hpp"

namespace driftline::calibration {

struct Parts {
  bool pads = false, drift = false, distortion = false, errors = false;
};

/// One pass over the frames.
struct Look {
  std::string title;
  const Calibration& calibration;
  const Settings& settings;
  Survey& survey;
  bool tracks;            ///< Otherwise only the digits are wanted, where there are any.
  int64_t enough_tracks;  ///< It may end once the survey has so many.
};

struct Calibrated {
  Calibration calibration;  ///< With all that the start had.
  Settings settings;        ///< With the fitted errors.
  std::vector<Verdict> verdicts;
};

/// `look_at` must show the frames to the look's survey.
Calibrated calibrate(const Detector& detector, const Settings& settings, const Calibration& start,
                     const Parts& parts, const std::function<void(const Look&)>& look_at);

/// How far off a map may be before anything is known of it, in cm.
float first_slack(const Detector& detector);

}  // namespace driftline::calibration
