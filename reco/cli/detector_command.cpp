#include "io/config/detector_file.hpp"
#include "io/csv/tube_map.hpp"
#include "reco/cli/commands.hpp"

namespace driftline {
namespace {

std::string summary(const Detector& detector) {
  int n_pads = 0;
  for (const PadRow& row : detector.rows) n_pads += row.n_pads;
  return fmt::format(
      "{}: 2 x {} sectors of {} {} rows at {:g} to {:g} cm, {} pads each; a drift of {:g} cm in {:.0f} time "
      "bins\n",
      detector.name, detector.sectors_per_side, detector.n_rows(), detector.circular ? "circular" : "flat",
      detector.rows.front().x, detector.rows.back().x, n_pads, detector.drift_length,
      detector.drift_length / detector.cm_per_time_bin);
}

}  // namespace

void detector_command(const std::string& name, std::ostream& out) {
  if (name.empty()) {
    for (const std::string& each : io::detector_names()) out << summary(io::built_in_detector(each));
    out << fmt::format("{}: {} straw tubes; its description is a tube map\n", io::straw_detector,
                       panda_tubes().size());
    return;
  }
  const Detector detector = io::find_detector(name);
  out << (detector.has_straws()          ? io::tube_map_text(detector.tubes)
          : detector.description.empty() ? io::built_in_description(name)
                                         : summary(detector));
}

}  // namespace driftline
