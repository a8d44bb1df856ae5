// What the commands share: an input, its detector and settings, and a graph to put it through.
#pragma once

#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "io/files/output_file.hpp"
#include "io/files/output_names.hpp"
#include "io/source.hpp"
#include "policies/runtime.hpp"
#include "reco/graph/graph.hpp"
#include "reco/job/remarks.hpp"

namespace driftline {

struct JobOptions {
  std::string input;
  std::string from;  ///< "digits", "clusters", or empty for the earliest table that a frame has.
  int threads = 0, device = -1;
  std::string detector;  ///< A name or a file; empty for the one that the input names.
  io::ListOptions list;
  std::string config;
  std::vector<std::string> assignments;
  std::optional<uint32_t> first_orbit;
  std::optional<float> bz;         ///< Replaces the input's field.
  std::optional<Readout> readout;  ///< And its readout.
  bool drop_strays = false;
  std::string pad_map, tube_map;
  std::vector<std::string> calibrations;
  std::vector<std::string> models;  ///< ONNX files; none for the built-in one.
  std::string policies;
  size_t max_memory = 0;  ///< Bytes; 0 for no limit.
  bool count_steps = false;
  bool strict = false;  ///< A damaged page is an error.
  bool force = false;   ///< An output may replace a file.
  io::Sync sync = io::Sync::yes;

  /// What `detector` names, if anything. It is read only once, as it may come from a pipe.
  const std::optional<Detector>& given_detector() const;

 private:
  mutable std::optional<Detector> given_detector_;
};

/// For a command without an input: the detector that the options name, or else the usual one.
Detector chosen_detector(const JobOptions& options);
inline constexpr const char* usual_detector = "alice-run3";

/// The file's settings, then the assignments, over the detector's defaults.
Settings load_settings(const JobOptions& options, const Detector& detector);

/// This build's, with the changes of the policies file.
policies::Tuning load_tuning(const JobOptions& options);

std::unique_ptr<io::Source> open_input(const JobOptions& options, const io::Input& input);

/// Opens `options.input`.
std::unique_ptr<io::Source> open_input(const JobOptions& options);

/// Throws an Error if writing to `output` would destroy one of the job's inputs, or of `others`.
void refuse_to_replace_inputs(const JobOptions& options, const std::string& output,
                              const std::vector<std::string>& others = {});

/// The same, and also if any file has that name, unless it may be replaced.
void refuse_existing(const JobOptions& options, const std::string& output);

/// Throws an Error if two outputs would be one file. Either may be empty.
void refuse_one_name(const std::string& a, const std::string& b);

class Job {
 public:
  /// Damaged pages and assumptions are reported to `warnings`. It opens the input unless that is given.
  Job(const JobOptions& options, std::ostream& warnings, std::shared_ptr<const io::Source> source = nullptr);

  const JobOptions& options() const { return options_; }
  const io::Source& source() const { return *source_; }
  const Detector& detector() const { return detector_; }
  const Settings& settings() const { return settings_; }
  const Calibration& calibration() const { return calibration_; }
  const PadMap& pad_map() const { return pad_map_; }
  const Graph& graph() const { return graph_; }

  void change_settings(const Settings& settings) { graph_.change_settings(settings_ = settings); }
  void change_tuning(const policies::Tuning& tuning) { graph_.change_tuning(tuning); }

  /// Whether it pays to have the next frame at hand while one is processed.
  bool looks_ahead() const {
    return policies::built_for() != policies::Architecture::cpu && options_.max_memory == 0;
  }

  /// What an Error about one of the input's frames starts with.
  std::string place_of(const std::string& name) const { return io::place_of(source_->path(), name); }

  /// A frame with the table to start from, and such of the other parts as it has.
  Frame read(const std::string& name, const io::Parts& parts) const { return read(*source_, name, parts); }
  Frame read(const io::Source& source, const std::string& name, io::Parts parts) const;

  /// Throws an Error if another input is of another detector.
  void check_detector(const io::Source& other) const;

  /// Throws an Error, which names what was asked for, if the detector is a straw tracker.
  void need_tpc(const std::string& what) const;

  /// Tells what was assumed or left out in reading, but for the field, and then also that.
  void warn_of_reading() const { remarks_.tell(warnings_); }
  void warn_of_reading_and_field() const;

  void warn(const std::string& text) const { warnings_ << "reco: " + io::one_line(text) + "\n"; }

  /// Runs the graph, and adds the stages' times to `times`.
  void process(const std::string& name, const Frame& input, const Wanted& wanted, Frame& output,
               std::vector<StageTime>& times, const Graph::Progress& progress = {},
               const Frame* next = nullptr) {
    process_at(place_of(name), input, wanted, output, times, progress, next);
  }
  void process_at(const std::string& place, const Frame& input, const Wanted& wanted, Frame& output,
                  std::vector<StageTime>& times, const Graph::Progress& progress, const Frame* next);

  /// Reports the damaged pages of a processed frame or, if strict, throws an Error for the first.
  void report_faults(const std::string& name, const Frame& output) const {
    report_faults_at(place_of(name), output);
  }
  void report_faults_at(const std::string& place, const Frame& output) const;

 private:
  void choose_field(const io::Source& source, Frame& frame) const;
  void choose_readout(const io::Source& source, const std::string& place, Frame& frame) const;

  JobOptions options_;
  std::ostream& warnings_;
  std::shared_ptr<const io::Source> source_;
  Detector detector_;
  Settings settings_;
  Calibration calibration_;
  policies::Runtime runtime_;
  PadMap pad_map_;
  Graph graph_;
  mutable Remarks remarks_, field_remarks_;
};

double total_ms(const std::vector<StageTime>& times);

/// A line for each stage.
std::string format_times(const std::vector<StageTime>& times);

/// A TPC's hits are its clusters.
inline const char* hits_name(const Detector& detector) { return detector.has_straws() ? "hits" : "clusters"; }
size_t count_hits(const Frame& frame);
size_t count_tracks(const Frame& frame);

/// Such as "1 frame" or "2 frames".
inline std::string counted(size_t n, const std::string& thing) {
  return fmt::format("{} {}{}", n, thing, n == 1 ? "" : "s");
}

}  // namespace driftline
