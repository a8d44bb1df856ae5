// Calibration files (docs/calibration.md). Every Error names the file.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "core/detector/calibration.hpp"
#include "io/files/output_file.hpp"

namespace driftline::io {

/// The parts of all the files together, validated. No part may be given twice. What a file has that is not
/// used, and may have been meant to be, is told to `warn`.
Calibration read_calibration(const std::vector<std::string>& paths, const Detector& detector,
                             const std::function<void(const std::string&)>& warn = {});

/// The caller commits the output.
void write_calibration(const OutputFile& output, const Calibration& calibration, const Detector& detector);

}  // namespace driftline::io
