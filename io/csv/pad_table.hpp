// A module's table of pads, as a CSV file and in an event file (docs/any-tpc.md).
#pragma once

#include "core/detector/detector.hpp"
#include "io/hdf5/hdf5.hpp"

namespace driftline::io {

/// `axis` is that of the drift. An Error names the file and, if it can, the line.
std::vector<ListedPad> read_pad_table(const std::string& path, int axis);

/// Gives a TPC of modules the table for each module without pads, unless the path is empty.
void apply_pad_table(const std::string& path, Detector& detector);

/// For each module, with none for those that have other pads.
using StoredPads = std::vector<std::vector<ListedPad>>;
StoredPads read_pads(const Group& tables);
void write_pads(const Group& root, const StoredPads& tables);

}  // namespace driftline::io
