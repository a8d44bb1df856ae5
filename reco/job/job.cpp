#include "reco/job/job.hpp"

#include <algorithm>
#include <filesystem>

#include "core/input/readout.hpp"
#include "io/alice/pages.hpp"
#include "io/config/detector_file.hpp"
#include "io/config/onnx_file.hpp"
#include "io/config/policies_file.hpp"
#include "io/config/settings_file.hpp"
#include "io/csv/tube_map.hpp"
#include "io/hdf5/calibration_file.hpp"
#include "reco/graph/in_parts.hpp"

namespace driftline {
namespace {

Calibration load_calibration(const JobOptions& options, const Detector& detector, const Job& job) {
  if (!detector.has_straws())
    return io::read_calibration(options.calibrations, detector,
                                [&](const std::string& text) { job.warn(text); });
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

io::SourceOptions source_options(const JobOptions& options) {
  return {options.first_orbit, options.given_detector(), options.list, options.from == "digits",
          options.drop_strays};
}

}  // namespace

const std::optional<Detector>& JobOptions::given_detector() const {
  if (!given_detector_ && !detector.empty()) given_detector_ = io::find_detector(detector);
  return given_detector_;
}

Detector chosen_detector(const JobOptions& options) {
  const std::optional<Detector>& given = options.given_detector();
  Detector detector =
      given ? *given : io::built_in_detector(options.tube_map.empty() ? usual_detector : io::straw_detector);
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

std::unique_ptr<io::Source> open_input(const JobOptions& options, const io::Input& input) {
  return io::open_source(input, source_options(options));
}

std::unique_ptr<io::Source> open_input(const JobOptions& options) {
  return io::open_source(options.input, source_options(options));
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
      source_(source ? std::move(source) : open_input(options_)),
      detector_(io::detector_of(*source_, options_.given_detector(), options.tube_map)),
      settings_(load_settings(options, detector_)),
      calibration_(load_calibration(options, detector_, *this)),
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
  parts.drop_strays = options_.drop_strays;
  Frame frame = source.read(name, parts, detector_);
  const std::string place = io::place_of(source.path(), name);
  if (detector_.has_straws()) {
    if (!frame.straw_hits) throw Error("{}: it has no straw_hits", place);
  } else if (!frame.pages && !frame.digits && !frame.compressed && !frame.clusters) {
    throw Error("{}: it has {}", place,
                options_.from.empty() ? "neither digits nor clusters" : "no " + options_.from);
  }
  choose_field(source, frame);
  choose_readout(source, place, frame);
  if (frame.pages) frame.pages->pad_map = pad_map_;
  for (const std::string& warning : source.warnings())
    remarks_.add_once(warning, source.path() + ": " + warning);
  if (frame.strays.count > 0) {
    remarks_.add("strays", fmt::format("{}: {} dropped, the first being {}", place,
                                       counted(frame.strays.count, "stray"), frame.strays.first));
  }
  return frame;
}

void Job::choose_field(const io::Source& source, Frame& frame) const {
  if (options_.bz) frame.info.bz = *options_.bz;
  if (options_.bz || source.has_field()) return;
  if (!detector_.usual_bz)
    throw Error("{}: neither it nor the detector gives the field; give --bz, in kG", source.path());
  frame.info.bz = *detector_.usual_bz;
  field_remarks_.add_once(
      "field", fmt::format("{}: it does not give the field, so {} kG is assumed; --bz sets it", source.path(),
                           frame.info.bz));
}

/// The option comes first, then the input, the detector's description, and what listed digits suggest.
void Job::choose_readout(const io::Source& source, const std::string& place, Frame& frame) const {
  std::optional<Readout> readout = options_.readout;
  if (readout) need_tpc("--readout");
  if (!readout && !source.has_readout()) readout = detector_.readout;
  if (!readout && !source.has_readout() && frame.digits) {
    const ReadoutGuess guess = guess_readout(*frame.digits, detector_, calibration_.drift);
    if (!guess.readout) {
      throw Error("{}: {}, which leaves its readout open; give --readout triggered or --readout continuous",
                  place, guess.reason);
    }
    readout = guess.readout;
    const char* word = readout == Readout::continuous ? "continuous" : "triggered";
    if (!guess.reason.empty())
      remarks_.add(
          word, fmt::format("{}: {}, and it is taken as {}; --readout decides", place, guess.reason, word));
  }
  if (readout) frame.info.continuous = readout == Readout::continuous;
}

void Job::check_detector(const io::Source& other) const {
  const Detector own = io::detector_of(other, options_.given_detector(), options_.tube_map);
  if (own.name != detector_.name || own.description != detector_.description ||
      io::tube_map_text(own.tubes) != io::tube_map_text(detector_.tubes))
    throw Error("{}: its detector, {}, is not that of {}", other.path(), own.name, options_.input);
}

void Job::need_tpc(const std::string& what) const {
  if (detector_.has_straws()) throw Error("{} is for a TPC, and {} is a straw tracker", what, detector_.name);
}

void Job::warn_of_reading_and_field() const {
  warn_of_reading();
  field_remarks_.tell(warnings_);
}

void Job::report_faults_at(const std::string& place, const Frame& output) const {
  if (output.faults.empty()) return;
  std::vector<PageFault> faults = output.faults;
  std::sort(faults.begin(), faults.end(), [](const PageFault& a, const PageFault& b) {
    return std::tie(a.file, a.offset) < std::tie(b.file, b.offset);
  });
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
  for (PageFault& fault : output.faults) fault = in_file(fault, input.pages->runs);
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
