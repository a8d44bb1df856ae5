#include "io/event_file.hpp"
#include "reco/commands.hpp"
#include "validation/qa.hpp"

namespace driftline {

void qa_command(const std::string& truth_path, const std::string& result_path, bool json, std::ostream& out) {
  const io::EventReader truth_file(truth_path);
  const io::EventReader result_file(result_path);
  const Detector detector = detector_of(result_file, "");
  validation::Qa qa(detector);
  for (const std::string& name : result_file.frame_names()) {
    io::Parts truth_parts;
    truth_parts.digits = truth_parts.labels = truth_parts.truth = true;
    io::Parts result_parts;
    result_parts.tracks = result_parts.labels = true;
    const Frame truth = truth_file.read(name, truth_parts, detector);
    const Frame result = result_file.read(name, result_parts, detector);
    within(fmt::format("{} against {}, frame {}", result_path, truth_path, name),
           [&] { qa.add(truth, result); });
  }
  out << (json ? qa.json() : qa.report());
}

}  // namespace driftline
