// What a TPC of modules is calibrated from: sums over the pulses and the tracks of its events. Those events
// are small, so the host adds them up.
#pragma once

#include <array>

#include "calibration/solvers.hpp"
#include "core/tables/frame.hpp"

namespace driftline::calibration {

struct ModuleSums {
  /// The logarithms of some pulses' charges, each over the usual one of its track.
  struct Charges {
    double weight = 0, sum = 0;
    void add(double own_weight, double log_ratio) {
      weight += own_weight;
      sum += own_weight * log_ratio;
    }
  };
  struct Channel {
    int64_t on_tracks = 0, astray = 0;  ///< Pulses.
    std::array<Charges, 2> halves;      ///< Of the even events and the odd ones.
  };

  int64_t n_events = 0;  ///< With digits.
  std::vector<Channel> channels;
  /// The pulses whose weight would follow a change of gain, and the weight of those whose logarithm would.
  Charges by_weight;
  double unclipped = 0;
  /// In `end_bins`: how far from the pads, and how far short of the cathode, tracks seem to end in the middle
  /// of a module.
  std::array<std::vector<double>, 2> ends;

  /// The detector must have its pads. Events without digits add nothing.
  void add(const Detector& detector, const Frame& input, const Frame& result);
};

/// Dead pads, hot pads and gains, in that order. The sums must be of a look with `calibration`, which is
/// changed.
std::vector<Verdict> step_channels(const Detector& detector, const ModuleSums& sums,
                                   Calibration& calibration);

/// Likewise. It puts back the drift of `start` if that was right.
Verdict step_module_drift(const Detector& detector, const Calibration& start, const ModuleSums& sums,
                          Calibration& calibration);

}  // namespace driftline::calibration
