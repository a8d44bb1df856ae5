#include "io/config/settings_file.hpp"

#include <algorithm>
#include <sstream>

#include "io/config/toml_values.hpp"

namespace driftline::io {
namespace {

TomlVisitor setter(Settings& settings) {
  return [&](const std::string& key, const TomlValue& value) {
    if (const auto* number = std::get_if<double>(&value)) return settings.set(key, *number);
    if (const auto* list = std::get_if<std::vector<double>>(&value)) return settings.set(key, *list);
    const auto* word = std::get_if<std::string>(&value);
    settings.set(key, word != nullptr ? lower_case(*word) : "");
  };
}

/// On a command line a word needs no quotes and a list no brackets, and a number may be written as .5 or 5.
std::string entry_as_toml(const std::string& value) {
  if (const std::optional<double> number = to_number(value)) return fmt::format("{:.17e}", *number);
  const bool word =
      std::isalpha(static_cast<unsigned char>(value[0])) != 0 &&
      std::all_of(value.begin(), value.end(), [](unsigned char c) { return std::isalnum(c) != 0; });
  return word ? '"' + value + '"' : value;
}

std::string as_toml(const std::string& value) {
  if (value.find(',') == std::string::npos) return entry_as_toml(value);
  const bool bracketed = value.front() == '[' && value.back() == ']';
  std::istringstream entries(bracketed ? value.substr(1, value.size() - 2) : value);
  std::string list = "[";
  for (std::string entry; std::getline(entries, entry, ',');) list += entry_as_toml(trimmed(entry)) + ',';
  return list + ']';
}

}  // namespace

void apply_settings_file(const std::string& path, Settings& settings) {
  each_toml_value_in_file(path, setter(settings));
}

void apply_settings_text(const std::string& text, const std::string& place, Settings& settings) {
  each_toml_value_in_text(text, place, setter(settings));
}

void apply_assignment(const std::string& assignment, Settings& settings) {
  if (assignment.find('=') == std::string::npos)
    throw Error("`set` {}: it must have the form key=value", assignment);
  const size_t start = assignment.find('=') + 1;
  each_toml_value_in_text(assignment.substr(0, start) + as_toml(trimmed(assignment.substr(start))),
                          "`set` " + assignment, setter(settings));
}

}  // namespace driftline::io
