// What `run` and `bench` share: an input, its detector and settings, and a graph to put it through.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/event_file.hpp"
#include "policies/runtime.hpp"
#include "reco/graph.hpp"

namespace driftline {

struct JobOptions {
  std::string input;
  std::string from;  ///< "digits", "clusters", or empty for the earliest table that a frame has.
  std::string until = "tracks";
  int threads = 0, device = -1;
  std::string detector;  ///< Empty for the one that the input names.
  std::string config;
  std::vector<std::string> assignments;
};

/// The file's settings, then the assignments, over the defaults.
Settings load_settings(const JobOptions& options);

/// The detector of that name or, if it is empty, the one that the file names.
Detector detector_of(const io::EventReader& reader, const std::string& name);

class Job {
 public:
  explicit Job(const JobOptions& options);

  const std::vector<std::string>& frame_names() const { return reader_.frame_names(); }
  const Detector& detector() const { return detector_; }
  const Settings& settings() const { return settings_; }
  const Graph& graph() const { return graph_; }

  /// A frame with the one table to start from.
  Frame read(const std::string& name, bool labels) const;

  /// Adds the stages' times to `times`.
  void reconstruct(const std::string& name, const Frame& input, Frame& output, std::vector<StageTime>& times,
                   const Graph::Progress& progress = {});

 private:
  JobOptions options_;
  Settings settings_;
  io::EventReader reader_;
  Detector detector_;
  policies::Runtime runtime_;
  Graph graph_;
};

double total_ms(const std::vector<StageTime>& times);

/// A line for each stage.
std::string format_times(const std::vector<StageTime>& times);

}  // namespace driftline
