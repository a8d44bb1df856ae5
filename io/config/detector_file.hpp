// Detector files (docs/detectors.md). The built-in detectors are those in io/config/detectors.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "core/detector/detector.hpp"

namespace driftline::io {

struct BuiltInDetector {
  std::string_view name, description;
};

/// The build writes this function.
std::vector<BuiltInDetector> built_in_detectors();

/// Of the built-in TPCs.
std::vector<std::string> detector_names();

/// The built-in straw tracker, which has no file.
inline constexpr const char* straw_detector = "panda-stt";

/// The text of a built-in detector's file.
std::string built_in_description(const std::string& name);

Detector built_in_detector(const std::string& name);

/// Reads a file of pads that lie across that axis. It is handed in, as this part of the library has no CSV
/// reader.
using PadFileReader = std::function<std::vector<ListedPad>(const std::string& path, int axis)>;

/// The table of pads of a module that has no other pads, or none. `file` is its `pad_table`, or empty.
using PadTables = std::function<std::vector<ListedPad>(size_t module, const std::string& file, int axis)>;

/// Those that a description names, with paths from a folder.
PadTables tables_in(const std::string& folder, const PadFileReader& read_pads);

/// The built-in detector of that name, in any letter case, or else that of the file.
Detector find_detector(const std::string& name_or_path, const PadFileReader& read_pads = {});

/// An Error starts with `place`, and names the line and the key.
Detector parse_detector(const std::string& description, const std::string& place,
                        const PadTables& pad_tables = {});

/// A warning for listed digits, if it is a built-in detector whose numbering is not its experiment's.
/// Otherwise empty.
std::string doubt_of_numbering(const Detector& detector);

}  // namespace driftline::io
