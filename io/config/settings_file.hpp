// Settings from TOML files and from the command line.
#pragma once

#include <string>

#include "core/detector/settings.hpp"

namespace driftline::io {

/// Applies a file such as `reco settings` prints. An Error names the line at fault.
void apply_settings_file(const std::string& path, Settings& settings);

/// The same for the text of such a file. `place` says where that came from.
void apply_settings_text(const std::string& text, const std::string& place, Settings& settings);

/// Applies "group.name=value".
void apply_assignment(const std::string& assignment, Settings& settings);

}  // namespace driftline::io
