#include "core/input/listed.hpp"
#include "io/files/output_file.hpp"
#include "io/files/text.hpp"
#include "reco/cli/commands.hpp"
#include "reco/cli/pictures/drawing.hpp"
#include "reco/cli/pictures/straw_scene.hpp"
#include "reco/cli/pictures/tpc_scene.hpp"

namespace driftline {
namespace {

std::string choose_frame(const io::Source& source, const std::string& wanted) {
  const std::vector<std::string>& names = source.frame_names();
  if (names.empty()) throw Error("{}: it has no frames", source.path());
  for (const std::string& name : names) {
    if (wanted.empty() || name == wanted || name == fmt::format("{:0>6}", wanted)) return name;
  }
  throw Error("{}: it has no frame {}; they run from {} to {}", source.path(), wanted, names.front(),
              names.back());
}

/// The frame with clusters and tracks, which are found now if it has none.
Frame complete_frame(Job& job, const std::string& name) {
  io::Parts parts;
  parts.tracks = true;
  Frame frame = job.read(name, parts);
  if (frame.tracks || frame.straw_tracks) return frame;
  Frame result;
  std::vector<StageTime> times;
  job.process(name, frame, {true, true, frame.pages.has_value()}, result, times);
  job.report_faults(name, result);
  job.warn_of_reading_and_field();
  if (!result.digits) result.digits = std::move(frame.digits);
  if (!result.clusters) result.clusters = std::move(frame.clusters);
  result.straw_hits = std::move(frame.straw_hits);
  result.trd_tracklets = std::move(frame.trd_tracklets);
  return result;
}

}  // namespace

void display_command(const JobOptions& options, const DisplayOptions& display, const std::string& output,
                     const Console& console) {
  refuse_existing(options, output);
  const std::string format = io::lower_case(std::filesystem::path(output).extension());
  if (format != ".png" && format != ".pdf" && format != ".svg" && format != ".jpg")
    throw Error("{}: a picture's name ends in .png, .pdf, .svg or .jpg", output);
  if (display.time && !(display.time->first < display.time->second && display.time->first > -max_straw_time &&
                        display.time->second < max_straw_time))
    throw Error("--time {}:{}: it must run from an earlier time bin to a later one", display.time->first,
                display.time->second);
  Job job(options, console.warnings);
  const Detector& detector = job.graph().detector();
  if (display.sector || display.row) job.need_tpc("choosing a sector or a row");
  std::optional<int> sector;
  std::optional<int> row;
  if (display.sector) sector = sector_index(detector, *display.sector);
  if (display.row) row = row_index(detector, *display.row);
  const std::string name = choose_frame(job.source(), display.frame);
  io::OutputFile(output).open();  // A place that cannot be written is refused before the work.
  const Frame frame = complete_frame(job, name);
  job.warn_of_reading();

  Drawing drawing;
  const auto [from, to] = detector.has_straws()
                              ? put_straw_scene(drawing, detector.tubes, frame, display.time)
                              : put_tpc_scene(drawing, detector, frame, display.time, sector, row);
  drawing.put("title", fmt::format("{}, frame {}: {}, {:g} kG",
                                   std::filesystem::path(options.input).filename().string(), name,
                                   detector.name, frame.info.bz));
  drawing.put("format", format.substr(1));
  drawing.draw_file(detector.has_straws() ? "straws" : "display", output, options.sync);
  console.out << fmt::format("{}: frame {}, time bins {} to {}\n", output, name, from, to);
}

}  // namespace driftline
