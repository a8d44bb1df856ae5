// A cheap look at a barrel's fitted tracks, so that a run can warn of a detector that is not calibrated.
#pragma once

#include <map>

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// Adds `long_tracks` and, of those, `poor_fits` and `beside_beam`.
void count_suspect_tracks(const Detector& detector, const Frame& result,
                          std::map<std::string, size_t>& counts);

/// Empty if the counts of a whole run look healthy.
std::string describe_suspect_tracks(std::map<std::string, size_t> counts);

}  // namespace driftline
