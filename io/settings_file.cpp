#include "io/settings_file.hpp"

#include <algorithm>

#include "io/toml_values.hpp"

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

}  // namespace

void apply_settings_file(const std::string& path, Settings& settings) {
  each_toml_value_in_file(path, setter(settings));
}

void apply_assignment(const std::string& assignment, Settings& settings) {
  if (assignment.find('=') == std::string::npos)
    throw Error("--set {}: it must have the form key=value", assignment);
  // On a command line a word needs no quotes, and a list no brackets.
  const size_t start = assignment.find('=') + 1;
  std::string value = trimmed(assignment.substr(start));
  if (std::isalpha(static_cast<unsigned char>(value[0])) != 0 && value != "nan" && value != "inf" &&
      std::all_of(value.begin(), value.end(), [](unsigned char c) { return std::isalnum(c) != 0; }))
    value = '"' + value + '"';
  if (value.find(',') != std::string::npos && value.front() != '[') value = '[' + value + ']';
  each_toml_value_in_text(assignment.substr(0, start) + value, "--set " + assignment, setter(settings));
}

}  // namespace driftline::io
