#include <algorithm>
#include <cctype>

#include "reco/commands.hpp"

namespace driftline {
namespace {

/// Text from a file must not steer the terminal.
std::string printable(std::string text) {
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::iscntrl(c) != 0; }, '?');
  return text;
}

}  // namespace

void info_command(const std::string& path, std::ostream& out) {
  const io::EventReader reader(path);
  std::string text = fmt::format("{}: {} version {}\n", path, io::event_format, io::event_format_version);
  for (const char* name : {"detector", "made_by"}) {
    if (const std::string value = reader.attribute(name); !value.empty())
      text += fmt::format("{}: {}\n", name, printable(value));
  }
  text += fmt::format("frames: {}\n", reader.frame_names().size());
  for (const std::string& name : reader.frame_names()) {
    const io::FrameSummary summary = reader.summary(name);
    text += fmt::format("  {}  {}, {} time bins, bz {:g} kG", printable(name),
                        summary.info.continuous ? "continuous" : "triggered", summary.info.n_time_bins,
                        summary.info.bz);
    for (const auto& [table, length] : summary.tables) text += fmt::format(", {} {}", length, table);
    text += '\n';
  }
  out << text;
}

}  // namespace driftline
