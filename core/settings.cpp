#include "core/settings.hpp"

#include <algorithm>
#include <cmath>

#include "core/error.hpp"

namespace driftline {
namespace {

/// The factor is rounded to a step of a sixteenth of an octave, so a detector that is nearly ALICE's gets its
/// very settings.
void scale(float& setting, double factor) {
  setting *= static_cast<float>(std::exp2(std::round(16 * std::log2(factor)) / 16));
}

/// For clusters whose usual variance is `wider` times that of ALICE's.
void scale_errors(double wider, float& counting, float& wide) {
  wider = std::clamp(wider, 0.1, 10.0);
  scale(counting, wider);
  scale(wide, 1 / (wider * wider));
}

}  // namespace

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

Settings settings_for(const Detector& detector) {
  Settings settings;
  const int n_rows = detector.n_rows();
  const double span = detector.rows.back().x - detector.rows.front().x;

  // Chance tracks are rarer where there are fewer rows, but not in proportion.
  const double fewer = std::sqrt(std::min(n_rows / 150.0, 1.0));
  const auto shorten = [&](int& count, int least) {
    count = std::max(static_cast<int>(std::lround(count * fewer)), least);
  };
  shorten(settings.tracker.min_hits, 4);
  shorten(settings.merger.min_clusters, 5);
  scale(settings.tracker.min_score, fewer);
  settings.tracker.stride = n_rows >= 100 ? 2 : 1;
  settings.tracker.bands = std::clamp(n_rows / settings.tracker.stride / 15, 1, settings.tracker.bands);
  if (n_rows < 16) settings.tracker.seed_hits = 3;

  // In any field, the softest tracks that get into the rows turn on a circle of about the first row's size.
  scale(settings.tracker.seed_curvature, std::clamp(85.0 / detector.rows.front().x, 0.1, 20.0));
  scale(settings.merger.max_gap, std::min(span / 160, 1.0));

  const Gas& gas = detector.gas;
  const double pad_width = detector.rows[n_rows / 2].pad_width;
  const auto variance = [&](double response, double diffusion, double pitch) {
    return response * response + std::pow(diffusion / pitch, 2) * detector.drift_length / 2 + 1.0 / 12;
  };
  scale_errors(variance(detector.response.pad_spread, gas.diffusion_transverse, pad_width) / 0.2975,
               settings.errors.counting_y, settings.errors.wide_y);
  scale_errors(
      variance(detector.response.shaping, gas.diffusion_longitudinal, detector.cm_per_time_bin) / 0.516,
      settings.errors.counting_z, settings.errors.wide_z);
  return settings;
}

}  // namespace driftline
