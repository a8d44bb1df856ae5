// TOML as a list of keys and values. An Error, the visitor's included, names the line at fault.
#pragma once

#include <functional>
#include <string>
#include <variant>
#include <vector>

#include "core/base/error.hpp"
#include "io/files/text.hpp"

namespace driftline::io {

/// Anything but a number, text or a list of numbers is a `monostate`.
using TomlValue = std::variant<std::monostate, double, std::string, std::vector<double>>;

/// A key is in lower case, with its table's name and a dot before it.
using TomlVisitor = std::function<void(const std::string& key, const TomlValue& value)>;

void each_toml_value_in_file(const std::string& path, const TomlVisitor& visit);

/// `place` says where the text came from.
void each_toml_value_in_text(const std::string& text, const std::string& place, const TomlVisitor& visit);

}  // namespace driftline::io
