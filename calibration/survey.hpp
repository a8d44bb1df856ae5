// One look at some frames: it watches their reconstruction, and keeps the sums on the device.
#pragma once

#include <memory>

#include "calibration/sums.hpp"

namespace driftline {
class Observer;
}

namespace driftline::calibration {

/// What is to be summed over tracks. Pads are counted in any run that finds no tracks.
struct SurveyPlan {
  bool gains = false, drift = false, distortion = false, errors = false;
  float mip_dedx = 0;    ///< From an earlier look, or 0.
  float slack = 0;       ///< By how many cm the map may still be wrong.
  float omega_tau[2]{};  ///< For each side.
};

class Survey {
 public:
  /// Kokkos must be running for as long as it lives.
  explicit Survey(const SurveyPlan& plan);
  ~Survey();
  Survey(const Survey&) = delete;
  Survey& operator=(const Survey&) = delete;

  /// For `Wanted::observer`.
  Observer& observer();

  /// So far.
  int64_t n_tracks() const;

  Sums sums() const;

 private:
  class Watcher;
  std::unique_ptr<Watcher> watcher_;
};

}  // namespace driftline::calibration
