#pragma once

#include <toml++/toml.h>

#include <string>

namespace driftline::io {

/// Throws a `toml::parse_error`, also for a key of absurdly many dotted parts: toml++ would overflow the
/// stack on that.
toml::table parse_toml(const std::string& text);

}  // namespace driftline::io
