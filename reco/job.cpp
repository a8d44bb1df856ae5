#include "reco/job.hpp"

#include <algorithm>
#include <filesystem>

#include "io/calibration_file.hpp"
#include "io/detector_file.hpp"
#include "io/onnx_file.hpp"
#include "io/pages.hpp"
#include "io/policies_file.hpp"
#include "io/settings_file.hpp"
#include "io/tube_map.hpp"
#include "reco/in_parts.hpp"

namespace driftline {
namespace {

Calibration load_calibration(const JobOptions& options, const Detector& detector) {
  if (!detector.has_straws()) return io::read_calibration(options.calibrations, detector);
  if (!options.calibrations.empty())
    throw Error("--calibration is for a TPC; the straws' drift curve is a setting");
  return {};
}

Network load_network(const JobOptions& options, const Detector& detector, const NeuralSettings& settings) {
  const bool built_in = options.models.empty();
  if (built_in && !same_pads(detector, io::built_in_detector(io::built_in_model_detector)))
    throw Error("the built-in model is for {}; train one for {}, and give --model",
                io::built_in_model_detector, detector.name);
  Network network = built_in ? io::built_in_network() : io::read_network(options.models);
  within(built_in ? "the built-in model" : options.models.front(), [&] { check_network(network, settings); });
  return network;
}

}  // namespace

Detector chosen_detector(const JobOptions& options) {
  const bool mapped = !options.tube_map.empty();
  Detector detector = io::find_detector(!options.detector.empty() ? options.detector
                                        : mapped                  ? io::straw_detector
                                                                  : usual_detector);
  io::apply_tube_map(options.tube_map, detector);
  return detector;
}

Settings load_settings(const JobOptions& options, const Detector& detector) {
  Settings settings = settings_for(detector);
  if (!options.config.empty()) io::apply_settings_file(options.config, settings);
  for (const std::string& assignment : options.assignments) io::apply_assignment(assignment, settings);
  if (!options.models.empty()) settings.clusterer.method = ClusterMethod::neural;
  check_settings(settings);
  return settings;
}

policies::Tuning load_tuning(const JobOptions& options) {
  return options.policies.empty() ? policies::Tuning(policies::built_for())
                                  : io::read_policies(options.policies);
}

std::unique_ptr<io::Source> open_input(const JobOptions& options, const std::string& path) {
  io::SourceOptions given{options.first_orbit, {}, options.list, options.from == "digits"};
  if (!options.detector.empty()) given.detector = io::find_detector(options.detector);
  return io::open_source(path, given);
}

void refuse_to_replace_inputs(const JobOptions& options, const std::string& output,
                              const std::vector<std::string>& others) {
  if (!std::filesystem::exists(output)) return;
  std::vector<std::string> inputs{options.input,    options.config,   options.pad_map,
                                  options.detector, options.policies, options.tube_map};
  inputs.insert(inputs.end(), options.calibrations.begin(), options.calibrations.end());
  inputs.insert(inputs.end(), options.models.begin(), options.models.end());
  inputs.insert(inputs.end(), others.begin(), others.end());
  for (const std::string& input : inputs) {
    std::error_code absent;
    if (std::filesystem::equivalent(input, output, absent))
      throw Error("{}: the output would replace the input", output);
  }
}

void refuse_existing(const JobOptions& options, const std::string& output) {
  refuse_to_replace_inputs(options, output);
  if (!options.force && std::filesystem::is_regular_file(output))
    throw Error("{}: it exists; --force replaces it", output);
}

void refuse_one_name(const std::string& a, const std::string& b) {
  const auto whole = [](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  if (!a.empty() && !b.empty() && whole(a) == whole(b)) throw Error("{}: the two outputs have one name", a);
}

Job::Job(const JobOptions& options, std::ostream& warnings, std::shared_ptr<const io::Source> source)
    : options_(options),
      warnings_(warnings),
      source_(source ? std::move(source) : open_input(options, options.input)),
      detector_(io::detector_of(*source_, options.detector, options.tube_map)),
      settings_(load_settings(options, detector_)),
      calibration_(load_calibration(options, detector_)),
      runtime_(options.threads, options.device),
      pad_map_(options.pad_map.empty() ? PadMap() : io::read_pad_map(options.pad_map)),
      graph_(detector_, settings_, calibration_) {
  graph_.change_tuning(load_tuning(options));
  if (settings_.clusterer.method == ClusterMethod::neural) {
    need_tpc("the neural cluster finder");
    graph_.use_network(load_network(options, detector_, settings_.neural));
  }
  if (options.max_memory > 0) graph_.limit_memory(options.max_memory);
  if (options.count_steps) graph_.count_kalman_steps();
}

Frame Job::read(const io::Source& source, const std::string& name, io::Parts parts) const {
  parts.digits = options_.from != "clusters";
  parts.clusters = options_.from != "digits";
  parts.tracks = parts.tracks && parts.clusters;
  Frame frame = source.read(name, parts, detector_);
  if (detector_.has_straws()) {
    if (!frame.straw_hits) throw Error("{}, frame {}: it has no straw_hits", source.path(), name);
  } else if (!frame.pages && !frame.digits && !frame.compressed && !frame.clusters) {
    throw Error("{}, frame {}: it has {}", source.path(), name,
                options_.from.empty() ? "neither digits nor clusters" : "no " + options_.from);
  }
  if (options_.bz) {
    frame.info.bz = *options_.bz;
  } else if (!source.has_field()) {
    if (!detector_.usual_bz)
      throw Error("{}: neither it nor the detector gives the field; give --bz, in kG", source.path());
    frame.info.bz = *detector_.usual_bz;
  }
  if (frame.pages) frame.pages->pad_map = pad_map_;
  return frame;
}

void Job::check_detector(const io::Source& other) const {
  const Detector own = io::detector_of(other, options_.detector, options_.tube_map);
  if (own.name != detector_.name || own.description != detector_.description ||
      io::tube_map_text(own.tubes) != io::tube_map_text(detector_.tubes))
    throw Error("{}: its detector, {}, is not that of {}", other.path(), own.name, options_.input);
}

void Job::need_tpc(const std::string& what) const {
  if (detector_.has_straws()) throw Error("{} is for a TPC, and {} is a straw tracker", what, detector_.name);
}

void Job::warn_of_assumed_field(bool another) const {
  if ((source_->has_field() && !another) || options_.bz) return;
  warnings_ << fmt::format("reco: {}: it does not give the field, so {} kG is assumed; --bz sets it\n",
                           source_->has_field() ? "an input" : options_.input,
                           detector_.usual_bz.value_or(0));
}

void Job::report_faults_at(const std::string& place, const Frame& output) const {
  if (output.faults.empty()) return;
  std::vector<PageFault> faults = output.faults;
  std::sort(faults.begin(), faults.end(),
            [](const PageFault& a, const PageFault& b) { return a.offset < b.offset; });
  if (options_.strict)
    throw Error("{}: {}, the first at {}", place, counted(faults.size(), "damaged page"),
                describe(faults.front()));
  constexpr size_t most_shown = 100;
  for (size_t i = 0; i < std::min(faults.size(), most_shown); ++i)
    warnings_ << fmt::format("reco: {}: damaged page at {}\n", place, describe(faults[i]));
  warnings_ << fmt::format(
      "reco: {}: {} skipped{}\n", place, counted(faults.size(), "damaged page"),
      faults.size() > most_shown ? fmt::format(", of which the first {} are shown", most_shown) : "");
}

void Job::process_at(const std::string& place, const Frame& input, const Wanted& wanted, Frame& output,
                     std::vector<StageTime>& times, const Graph::Progress& progress, const Frame* next) {
  if (wanted.compressed) need_tpc("compression");
  if (!wanted.tracks) need_tpc("stopping at clusters");
  add_times(within(place,
                   [&] {
                     return run_within_memory(graph_, input, wanted, output, progress,
                                              looks_ahead() ? next : nullptr);
                   }),
            times);
}

size_t count_hits(const Frame& frame) {
  return frame.straw_hits ? frame.straw_hits->time.size() : frame.clusters->row_offsets.back();
}

size_t count_tracks(const Frame& frame) {
  return frame.straw_tracks ? frame.straw_tracks->phi.size() : frame.tracks ? frame.tracks->x.size() : 0;
}

double total_ms(const std::vector<StageTime>& times) {
  double total = 0;
  for (const StageTime& time : times) total += time.ms;
  return total;
}

std::string format_times(const std::vector<StageTime>& times) {
  std::string text;
  for (const StageTime& time : times) text += fmt::format("  {:<12}{:>10.1f} ms\n", time.name, time.ms);
  return text;
}

}  // namespace driftline
