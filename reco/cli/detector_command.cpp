#include "io/config/detector_file.hpp"
#include "io/csv/pad_table.hpp"
#include "io/csv/tube_map.hpp"
#include "reco/cli/commands.hpp"

namespace driftline {
namespace {

std::string summary(const Detector& detector) {
  if (const std::optional<Chamber>& chamber = detector.chamber) {
    size_t n_channels = 0;
    for (const PadStrip& strip : chamber->strips) n_channels += strip.n_pads;
    return fmt::format("{}: {}, {} of about {:.3g} x {:.3g} cm; a drift of {:g} cm along {}\n", detector.name,
                       counted(chamber->modules.size(), "module"),
                       n_channels > 0 ? counted(n_channels, "pad") : "pads", chamber->pad_width,
                       chamber->pad_height, detector.drift_length, "xyz"[chamber->axis]);
  }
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
  const Detector detector = io::find_detector(name, io::read_pad_table);
  out << (detector.has_straws()          ? io::tube_map_text(detector.tubes)
          : detector.description.empty() ? io::built_in_description(name)
                                         : summary(detector));
}

}  // namespace driftline
