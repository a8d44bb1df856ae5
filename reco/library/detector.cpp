#include "core/detector/outline.hpp"
#include "io/config/detector_file.hpp"
#include "io/config/settings_file.hpp"
#include "io/files/text.hpp"
#include "reco/library/states.hpp"

namespace driftline::api {

Detector::Detector(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Detector::Detector(const std::string& name_or_path)
    : state_(std::make_shared<State>(State{io::find_detector(name_or_path)})) {}

Detector Detector::from_toml(const std::string& description) {
  return Detector(std::make_shared<State>(State{io::parse_detector(description, "the description")}));
}

const std::string& Detector::name() const { return state_->detector.name; }

std::vector<float> Detector::outline() const { return outline_of(state_->detector); }
std::vector<float> Detector::wires() const { return wires_of(state_->detector); }

Settings::Settings(const Detector& detector)
    : state_(std::make_shared<State>(State{settings_for(Inside::of(detector))})) {}

template <class Change>
void Settings::change(const Change& apply) {
  const auto changed = std::make_shared<State>(*state_);
  apply(changed->settings);
  state_ = changed;
}

void Settings::set(const std::string& key, double value) {
  change([&](driftline::Settings& settings) { settings.set(key, value); });
}

void Settings::set_word(const std::string& key, const std::string& word) {
  change([&](driftline::Settings& settings) { settings.set(key, io::lower_case(word)); });
}

void Settings::set_list(const std::string& key, const std::vector<double>& values) {
  change([&](driftline::Settings& settings) { settings.set(key, values); });
}

void Settings::load(const std::string& path) {
  change([&](driftline::Settings& settings) { io::apply_settings_file(path, settings); });
}

std::string Settings::to_toml() const { return state_->settings.to_toml(false); }

}  // namespace driftline::api
