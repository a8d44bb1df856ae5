#include "io/settings_file.hpp"

#include <toml++/toml.h>

#include <algorithm>
#include <cctype>

#include "core/error.hpp"

namespace driftline::io {
namespace {

std::string lower_case(std::string text) {
  std::transform(text.begin(), text.end(), text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

/// `place(line)` says where a line came from.
template <class Parse, class Place>
void apply(const Parse& parse, const Place& place, Settings& settings) {
  const auto set = [&](const std::string& key, const toml::node& node) {
    within(place(node.source().begin.line), [&] {
      const std::optional<double> value = node.value<double>();
      if (!node.is_number() || !value) throw Error("{} must be a number", key);
      settings.set(lower_case(key), *value);
    });
  };
  try {
    for (const auto& [group, node] : parse()) {
      if (!node.is_table()) {
        set(std::string(group.str()), node);
        continue;
      }
      for (const auto& [name, value] : *node.as_table())
        set(fmt::format("{}.{}", group.str(), name.str()), value);
    }
  } catch (const toml::parse_error& error) {
    throw Error("{}: {}", place(error.source().begin.line), error.description());
  }
}

}  // namespace

void apply_settings_file(const std::string& path, Settings& settings) {
  apply([&] { return toml::table(toml::parse_file(path)); },
        [&](unsigned line) { return line > 0 ? fmt::format("{}, line {}", path, line) : path; }, settings);
}

void apply_assignment(const std::string& assignment, Settings& settings) {
  if (assignment.find('=') == std::string::npos)
    throw Error("--set {}: it must have the form key=value", assignment);
  apply([&] { return toml::table(toml::parse(assignment)); },
        [&](unsigned /*line*/) { return "--set " + assignment; }, settings);
}

}  // namespace driftline::io
