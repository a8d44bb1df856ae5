#pragma once

#include <optional>
#include <utility>

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"
#include "reco/cli/pictures/drawing.hpp"

namespace driftline {

/// Hands over the clusters and tracklets of a window of time, and the digits of one row: the busiest of those
/// that `sector` and `row` allow, which are indices. The frame has clusters and tracks. Returns the window.
std::pair<double, double> put_tpc_scene(const Drawing& drawing, const Detector& detector, const Frame& frame,
                                        std::optional<std::pair<double, double>> window,
                                        std::optional<int> sector, std::optional<int> row);

}  // namespace driftline
