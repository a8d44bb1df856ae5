#pragma once

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"
#include "reco/cli/pictures/drawing.hpp"

namespace driftline {

/// Hands over the modules' outline, and an event's points and fitted curves, each with its track.
void put_point_scene(const Drawing& drawing, const Detector& detector, const Frame& frame);

}  // namespace driftline
