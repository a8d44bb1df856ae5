#include <set>

#include "io/detector_file.hpp"
#include "io/event_file.hpp"
#include "reco/commands.hpp"
#include "reco/drawing.hpp"
#include "validation/qa.hpp"

namespace driftline {
namespace {

/// `truth` names the input, and the detector if it is not the result's own.
validation::Qa compare(const JobOptions& truth, const std::string& result_path) {
  const io::EventReader result_file(result_path);
  const Detector detector =
      truth.detector.empty() ? io::detector_of(result_file) : io::find_detector(truth.detector);
  const std::unique_ptr<io::Source> truth_file = io::open_source(truth.input, {{}, detector, truth.list});
  const std::vector<std::string>& truth_names = truth_file->frame_names();
  const std::set<std::string> known(truth_names.begin(), truth_names.end());
  validation::Qa qa(detector);
  for (const std::string& name : result_file.frame_names()) {
    if (known.count(name) == 0)
      throw Error("{}: it has no frame {}, which {} has", truth.input, name, result_path);
    io::Parts truth_parts;
    truth_parts.digits = truth_parts.labels = truth_parts.truth = true;
    io::Parts result_parts;
    result_parts.tracks = result_parts.labels = true;
    const Frame true_frame = truth_file->read(name, truth_parts, detector);
    const Frame result = result_file.read(name, result_parts, detector);
    within(fmt::format("{} against {}, frame {}", result_path, truth.input, name),
           [&] { qa.add(true_frame, result); });
  }
  return qa;
}

void put_samples(const Drawing& drawing, size_t index, const std::string& path, const validation::Qa& qa) {
  drawing.put(fmt::format("path{}", index), path);
  drawing.put(fmt::format("particles{}", index), qa.particle_samples(), validation::particle_sample_size);
  drawing.put(fmt::format("tracks{}", index), qa.track_samples(), validation::track_sample_size);
}

}  // namespace

void qa_command(const JobOptions& truth, const QaOptions& options, std::ostream& out) {
  std::optional<Drawing> drawing;
  if (!options.plots.empty()) drawing.emplace();
  std::string text;
  const bool several = options.results.size() > 1;
  for (size_t i = 0; i < options.results.size(); ++i) {
    const std::string& path = options.results[i];
    const validation::Qa qa = compare(truth, path);
    if (drawing) put_samples(*drawing, i, path, qa);
    if (several && options.json) text += i == 0 ? "[\n" : ",\n";
    if (several && !options.json) text += fmt::format("{}result: {}\n", i == 0 ? "" : "\n", path);
    text += options.json ? qa.json() : qa.report();
  }
  if (drawing) {
    std::error_code error;
    std::filesystem::create_directories(options.plots, error);
    if (error) throw Error("{}: cannot create it: {}", options.plots, error.message());
    drawing->draw("qa", options.plots);
  }
  out << text << (several && options.json ? "]\n" : "");
}

}  // namespace driftline
