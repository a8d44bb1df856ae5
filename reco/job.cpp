#include "reco/job.hpp"

#include <algorithm>

#include "io/settings_file.hpp"

namespace driftline {

Settings load_settings(const JobOptions& options) {
  Settings settings;
  if (!options.config.empty()) io::apply_settings_file(options.config, settings);
  for (const std::string& assignment : options.assignments) io::apply_assignment(assignment, settings);
  return settings;
}

Detector detector_of(const io::EventReader& reader, const std::string& name) {
  if (!name.empty()) return find_detector(name);
  const std::string named = reader.attribute("detector");
  if (named.empty()) throw Error("{}: it names no detector; give --detector", reader.path());
  return within(reader.path(), [&] { return find_detector(named); });
}

Job::Job(const JobOptions& options)
    : options_(options),
      settings_(load_settings(options)),
      reader_(options.input),
      detector_(detector_of(reader_, options.detector)),
      runtime_(options.threads, options.device),
      graph_(detector_, settings_) {}

Frame Job::read(const std::string& name, bool labels) const {
  const io::FrameSummary summary = reader_.summary(name);
  const auto has = [&](const std::string& table) { return summary.tables.count(table) > 0; };
  const std::string from = !options_.from.empty() ? options_.from : has("digits") ? "digits" : "clusters";
  if (!has(from)) {
    throw Error("{}, frame {}: it has {}", options_.input, name,
                options_.from.empty() ? "neither digits nor clusters" : "no " + from);
  }
  io::Parts parts;
  (from == "digits" ? parts.digits : parts.clusters) = true;
  parts.labels = labels;
  return reader_.read(name, parts, detector_);
}

void Job::reconstruct(const std::string& name, const Frame& input, Frame& output,
                      std::vector<StageTime>& times, const Graph::Progress& progress) {
  const std::vector<StageTime> stages = within(options_.input + ", frame " + name, [&] {
    return graph_.run(input, {true, options_.until == "tracks"}, output, progress);
  });
  for (const StageTime& stage : stages) {
    const auto known = std::find_if(times.begin(), times.end(),
                                    [&](const StageTime& time) { return time.name == stage.name; });
    if (known == times.end()) {
      times.push_back(stage);
    } else {
      known->ms += stage.ms;
    }
  }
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
