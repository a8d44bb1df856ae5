// The table of a straw tracker's tubes, as a CSV file and in an event file (docs/straws.md).
#pragma once

#include <string>

#include "core/detector/detector.hpp"
#include "io/hdf5/hdf5.hpp"

namespace driftline::io {

/// The tubes come back checked. An Error names the file and, if it can, the line.
Tubes read_tube_map(const std::string& path);

/// Gives a straw tracker the tubes of a map, unless the path is empty. A TPC is refused.
void apply_tube_map(const std::string& path, Detector& detector);

std::string tube_map_text(const Tubes& tubes);

Tubes read_tubes(const Group& table);
void write_tubes(const Group& table, const Tubes& tubes);

}  // namespace driftline::io
