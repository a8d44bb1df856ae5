#pragma once

#include <optional>
#include <utility>

#include "core/detector/tubes.hpp"
#include "core/tables/frame.hpp"
#include "reco/cli/pictures/drawing.hpp"

namespace driftline {

/// Hands over the tubes, and the hits and tracks of a window of time. Without one it takes the busiest 500
/// ns. Returns the window.
std::pair<double, double> put_straw_scene(const Drawing& drawing, const Tubes& tubes, const Frame& frame,
                                          std::optional<std::pair<double, double>> window);

}  // namespace driftline
