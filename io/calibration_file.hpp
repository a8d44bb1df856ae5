// Calibration files (docs/calibration.md). Every Error names the file.
#pragma once

#include <string>
#include <vector>

#include "core/calibration.hpp"
#include "io/output_file.hpp"

namespace driftline::io {

/// The parts of all the files together, validated. No part may be given twice.
Calibration read_calibration(const std::vector<std::string>& paths, const Detector& detector);

/// The caller commits the output.
void write_calibration(const OutputFile& output, const Calibration& calibration, const Detector& detector);

}  // namespace driftline::io
