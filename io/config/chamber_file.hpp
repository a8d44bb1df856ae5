// The part of a detector file that describes a TPC of modules (docs/any-tpc.md).
#pragma once

#include "io/config/detector_file.hpp"
#include "io/config/toml_table.hpp"

namespace driftline::io {

/// So many modules, and so many pads in all tables, at most.
inline constexpr size_t max_modules = 1024, max_listed_pads = 50'000'000;

/// `drift_length` is that of a module that does not give its own.
Chamber read_chamber(const TomlTable& file, float drift_length, const PadTables& pad_tables);

}  // namespace driftline::io
