#include <unistd.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "io/dlz_file.hpp"
#include "io/event_file.hpp"
#include "io/track_list.hpp"
#include "reco/commands.hpp"

namespace driftline {
namespace {

/// A bar on standard error, if that is a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(size_t n_frames) : n_frames_(n_frames) {}
  ~ProgressBar() {
    if (shown_) std::fputs("\r\033[K", stderr);
  }
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void show(size_t frame, double done, const char* activity) const {
    if (!shown_) return;
    constexpr int width = 30;
    const auto filled =
        static_cast<size_t>(width * (static_cast<double>(frame) + done) / static_cast<double>(n_frames_));
    fmt::print(stderr, "\r[{:<{}}] frame {} of {}: {}\033[K", std::string(filled, '#'), width, frame + 1,
               n_frames_, activity);
  }

 private:
  size_t n_frames_;
  bool shown_ = isatty(STDERR_FILENO) != 0;
};

struct Totals {
  size_t digits = 0, clusters = 0, tracks = 0, damaged_pages = 0;
  size_t compressed_clusters = 0, rejected = 0, compressed_bytes = 0;
  std::optional<size_t> matched;
  std::vector<StageTime> times;
};

void print_summary(const Job& job, const RunOptions& run, const Totals& totals, std::ostream& out) {
  const std::string frames =
      fmt::format("{} of {}", counted(job.source().frame_names().size(), "frame"), job.detector().name);
  if (!run.output.empty()) {
    out << fmt::format("{}: {}, ", run.output, frames);
    if (totals.damaged_pages > 0) out << counted(totals.damaged_pages, "damaged page") << ", ";
    if (totals.digits > 0) out << fmt::format("{} digits, ", totals.digits);
    out << fmt::format("{} {}{}{}\n", totals.clusters, hits_name(job.detector()),
                       run.wanted.tracks ? fmt::format(", {} tracks", totals.tracks) : "",
                       totals.matched ? fmt::format(", {} matched to the TRD", *totals.matched) : "");
  }
  if (!run.compressed.empty()) {
    out << fmt::format("{}: {}, {} clusters in {} bytes", run.compressed, frames, totals.compressed_clusters,
                       totals.compressed_bytes);
    if (totals.compressed_clusters > 0) {
      out << fmt::format(", {:.2f} bits each", 8.0 * static_cast<double>(totals.compressed_bytes) /
                                                   static_cast<double>(totals.compressed_clusters));
    }
    out << (run.wanted.reject ? fmt::format("; {} clusters rejected\n", totals.rejected) : "\n");
  }
  out << fmt::format("{}  {:<12}{:>10.1f} ms on {}\n", format_times(totals.times), "total",
                     total_ms(totals.times), policies::describe_backend());
}

}  // namespace

void run_command(const JobOptions& options, const RunOptions& run, const Console& console) {
  refuse_to_replace_inputs(options, run.output);
  refuse_to_replace_inputs(options, run.compressed);
  refuse_one_name(run.output, run.compressed);
  if (io::is_csv_name(run.output) && !run.wanted.tracks)
    throw Error("{}: a CSV file lists tracks; clusters go to an event file", run.output);
  Job job(options, console.warnings);
  if (!run.compressed.empty()) job.need_tpc("compression");
  const std::string settings = job.settings().to_toml(false);
  std::optional<io::EventWriter> events;
  std::optional<io::DlzWriter> dlz;
  std::optional<io::TrackListWriter> list;
  if (io::is_csv_name(run.output)) {
    list.emplace(run.output, job.detector());
  } else if (!run.output.empty()) {
    events.emplace(run.output, job.detector(), settings);
  }
  if (events && !options.calibrations.empty())
    events->note("calibration", fmt::format("{}", fmt::join(options.calibrations, "\n")));
  if (!run.compressed.empty()) dlz.emplace(run.compressed, job.detector(), settings);
  Wanted wanted = run.wanted;
  wanted.clusters = !run.output.empty();
  wanted.compressed = dlz.has_value();
  io::Parts parts;
  parts.prefer = wanted.clusters ? io::Prefer::digits : io::Prefer::clusters;
  parts.labels = events.has_value();
  parts.tracks = wanted.compressed && !wanted.tracks;

  const std::vector<std::string>& names = job.source().frame_names();
  Totals totals;
  std::array<Frame, 2> inputs;
  Frame result;
  for (size_t i = 0; i < names.size(); ++i) {
    Frame& input = inputs[i % 2];
    Frame* next = job.looks_ahead() && i + 1 < names.size() ? &inputs[(i + 1) % 2] : nullptr;
    {
      const ProgressBar bar(names.size());
      bar.show(i, 0, "reading");
      if (i == 0 || !job.looks_ahead()) input = job.read(names[i], parts);
      if (next != nullptr) *next = job.read(names[i + 1], parts);
      job.process(
          names[i], input, wanted, result, totals.times,
          [&](const char* stage, double done) { bar.show(i, done, stage); }, next);
    }
    job.report_faults(names[i], result);
    totals.damaged_pages += result.faults.size();
    totals.digits += input.digits ? input.digits->time.size() : 0;
    if (wanted.clusters) {
      if (input.clusters) result.clusters = std::move(input.clusters);
      result.straw_hits = std::move(input.straw_hits);
      result.trd_tracklets = std::move(input.trd_tracklets);
      if (events) events->write(names[i], result);
      if (list) list->write(names[i], result);
      totals.clusters += count_hits(result);
      totals.tracks += count_tracks(result);
      if (result.trd_matches) {
        const HostColumn<uint32_t>& matched = result.trd_matches->track;
        totals.matched = totals.matched.value_or(0) + std::set(matched.begin(), matched.end()).size();
      }
    }
    if (dlz) {
      dlz->write(names[i], result.info, *result.compressed);
      totals.compressed_clusters += result.compressed->n_clusters;
      totals.rejected += result.compressed->n_rejected;
    }
    input = {};
  }
  if (events) events->commit();
  if (list) list->commit();
  if (dlz) {
    dlz->commit();
    totals.compressed_bytes = std::filesystem::file_size(run.compressed);
  }
  job.warn_of_assumed_field();
  if (job.detector().has_straws() && totals.clusters > 10000 && totals.tracks < totals.clusters / 2000) {
    console.warnings << fmt::format(
        "reco: {}: few of its hits make tracks; check the tube map, the field and the drift curve\n",
        options.input);
  }
  print_summary(job, run, totals, console.out);
}

}  // namespace driftline
