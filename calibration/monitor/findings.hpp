// What `reco monitor` says in words. It takes one step of each part of the calibration, and reports those
// that would change something.
#pragma once

#include "calibration/modules/module_sums.hpp"

namespace driftline::calibration {

struct Finding {
  std::string kind, text;
};

struct Findings {
  std::vector<Finding> faults;
  std::vector<std::string> unchecked;  ///< What the data could not tell, and why.
};

/// The sums must be of a look with `calibration`, at both digits and tracks.
Findings find_faults(const Detector& detector, const Calibration& calibration, const Sums& sums);
Findings find_faults(const Detector& detector, const Calibration& calibration, const ModuleSums& sums);

/// A step of the row tracker, with what is left after it.
struct Step {
  std::string name;
  int64_t count;
  std::string change;  ///< Why that differs from the step before.
};
std::vector<Step> list_steps(const Sums& sums);

}  // namespace driftline::calibration
