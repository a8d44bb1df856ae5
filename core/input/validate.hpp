#pragma once

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// Checks all that the kernels take for granted: lengths, offsets, order and ranges. Throws an Error
/// that names the first entry at fault.
void validate(const Frame& frame, const Detector& detector);

}  // namespace driftline
