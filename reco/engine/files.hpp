// An engine's setup and its frames, from files. Only this part of the engine needs HDF5.
#pragma once

#include "io/source.hpp"
#include "reco/engine/engine.hpp"

namespace driftline {

struct SetupOptions {
  std::vector<std::string> calibrations;
  std::vector<std::string> models;  ///< ONNX files; none for the built-in one.
  std::string pad_map, policies;
  size_t max_memory = 0;  ///< Bytes; 0 for no limit.
  bool count_steps = false;
  std::string pedestals{};  ///< A run of empty events.
};

using Warn = std::function<void(const std::string& text)>;

Setup load_setup(const Detector& detector, const Settings& settings, const SetupOptions& options,
                 const Warn& warn);

Calibration load_calibration(const std::vector<std::string>& paths, const Detector& detector,
                             const Warn& warn);

/// From a run of empty events.
Pedestals load_pedestals(const std::string& path, const Detector& detector);

/// None unless the settings ask for the neural cluster finder.
std::optional<Network> load_network(const std::vector<std::string>& models, const Detector& detector,
                                    const Settings& settings);

/// This build's, with the changes of the policies file.
policies::Tuning load_tuning(const SetupOptions& options);

/// A frame that is ready to be run, with such of the other parts as it has. `from` is "digits", "clusters",
/// or empty for the earliest table that it has. What is stated replaces what the input says. Errors and
/// remarks name the input.
Frame read_frame(const Engine& engine, const io::Source& source, const std::string& name, io::Parts parts,
                 const std::string& from, const Stated& stated, const Remark& remark);

}  // namespace driftline
