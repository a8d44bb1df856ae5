#include "core/settings.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace driftline {

std::vector<Setting> Settings::list() {
  std::vector<Setting> settings;
#define DRIFTLINE_LIST_SETTING(type, name, value, least, most, unit, help) \
  settings.push_back({prefix + #name, &group.name, least, most, unit, help});
#define DRIFTLINE_LIST_GROUP(member, SETTINGS) \
  {                                            \
    const std::string prefix = #member ".";    \
    auto& group = this->member;                \
    SETTINGS(DRIFTLINE_LIST_SETTING)           \
  }
  DRIFTLINE_LIST_GROUP(clusterer, DRIFTLINE_CLUSTERER_SETTINGS)
  DRIFTLINE_LIST_GROUP(errors, DRIFTLINE_ERROR_SETTINGS)
  DRIFTLINE_LIST_GROUP(tracker, DRIFTLINE_TRACKER_SETTINGS)
  DRIFTLINE_LIST_GROUP(merger, DRIFTLINE_MERGER_SETTINGS)
  DRIFTLINE_LIST_GROUP(dedx, DRIFTLINE_DEDX_SETTINGS)
  DRIFTLINE_LIST_GROUP(compression, DRIFTLINE_COMPRESSION_SETTINGS)
  return settings;
}

void Settings::set(const std::string& key, double value) {
  const std::vector<Setting> settings = list();
  const auto setting =
      std::find_if(settings.begin(), settings.end(), [&](const Setting& each) { return each.key == key; });
  if (setting == settings.end()) throw Error("there is no setting '{}'; 'reco settings' lists them", key);
  // The limits were written as floats, so 0.001 is a little below its own.
  const double slack = 1e-7 * std::fabs(value);
  if (!(std::isfinite(value) && value + slack >= setting->least && value - slack <= setting->most)) {
    throw Error("{} must be from {:g} to {:g}, not {:g}", key, setting->least, setting->most, value);
  }
  if (int* const* whole = std::get_if<int*>(&setting->value)) {
    if (value != std::floor(value)) throw Error("{} must be a whole number, not {:g}", key, value);
    **whole = static_cast<int>(value);
  } else {
    *std::get<float*>(setting->value) = static_cast<float>(value);
  }
}

std::string Settings::to_toml(bool with_help) const {
  std::string text;
  std::string group;
  Settings copy = *this;
  for (const Setting& setting : copy.list()) {
    const size_t dot = setting.key.find('.');
    if (setting.key.substr(0, dot) != group) {
      group = setting.key.substr(0, dot);
      text += fmt::format("{}[{}]\n", text.empty() ? "" : "\n", group);
    }
    if (with_help) text += fmt::format("# {}\n", setting.help);
    text +=
        std::visit([&](auto* value) { return fmt::format("{} = {}", setting.key.substr(dot + 1), *value); },
                   setting.value);
    text += with_help && *setting.unit != '\0' ? fmt::format("  # {}\n", setting.unit) : "\n";
  }
  return text;
}

}  // namespace driftline
