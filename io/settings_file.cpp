#include "io/settings_file.hpp"

#include "io/toml_values.hpp"

namespace driftline::io {
namespace {

TomlVisitor setter(Settings& settings) {
  return [&](const std::string& key, const TomlValue& value) {
    const double* number = std::get_if<double>(&value);
    if (number == nullptr) throw Error("{} must be a number", key);
    settings.set(key, *number);
  };
}

}  // namespace

void apply_settings_file(const std::string& path, Settings& settings) {
  each_toml_value_in_file(path, setter(settings));
}

void apply_assignment(const std::string& assignment, Settings& settings) {
  if (assignment.find('=') == std::string::npos)
    throw Error("--set {}: it must have the form key=value", assignment);
  each_toml_value_in_text(assignment, "--set " + assignment, setter(settings));
}

}  // namespace driftline::io
