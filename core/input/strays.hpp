// A stray is a hit or a digit in a place that the detector does not have.
#pragma once

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// Takes them out of a frame that is not yet validated, and adds them to its `strays`. A table stays as it is
/// if its columns do not fit together, or if tracks refer to its rows.
void drop_strays(Frame& frame, const Detector& detector);

}  // namespace driftline
