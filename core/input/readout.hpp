// Triggered or continuous? In a triggered frame every collision is at time 0, so a digit's time gives its z.
// In a continuous one, each track's collision time has to be found.
#pragma once

#include <string>

#include "core/detector/calibration.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

struct ReadoutGuess {
  std::optional<Readout> readout;  ///< None if the digits leave it open.
  std::string reason;              ///< Empty if no digit is late, so that there is no doubt.
};

/// No electron of a triggered event comes later.
double latest_triggered_bin(const Detector& detector, const std::optional<Drift>& drift);

/// For validated digits that do not say. They are continuous if a good part of the tracks' signal comes later
/// than any electron of a triggered event could.
ReadoutGuess guess_readout(const HostDigits& digits, const Detector& detector,
                           const std::optional<Drift>& drift);

}  // namespace driftline
