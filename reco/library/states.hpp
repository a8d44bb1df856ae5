// What the public classes hide.
#pragma once

#include <driftline/detector.hpp>

#include "core/detector/settings.hpp"

namespace driftline::api {

struct Detector::State {
  driftline::Detector detector;
};

/// Copies share a state, so a change makes a new one.
struct Settings::State {
  driftline::Settings settings;
};

/// The way in, for the library's own code.
struct Inside {
  static Detector wrap(driftline::Detector detector) {
    return Detector(std::make_shared<Detector::State>(Detector::State{std::move(detector)}));
  }
  static const driftline::Detector& of(const Detector& detector) { return detector.state_->detector; }
  static const driftline::Settings& of(const Settings& settings) { return settings.state_->settings; }
};

}  // namespace driftline::api
