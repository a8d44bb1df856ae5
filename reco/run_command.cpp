#include <unistd.h>

#include <cstdio>
#include <filesystem>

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

}  // namespace

void run_command(const JobOptions& options, const std::string& output, std::ostream& out) {
  std::error_code absent;
  if (std::filesystem::equivalent(options.input, output, absent))
    throw Error("{}: the output would replace the input", output);
  Job job(options);
  io::EventWriter writer(output, job.detector(), job.settings().to_toml(false));

  const size_t n_frames = job.frame_names().size();
  size_t n_digits = 0;
  size_t n_clusters = 0;
  size_t n_tracks = 0;
  std::vector<StageTime> times;
  {
    const ProgressBar bar(n_frames);
    Frame result;
    for (size_t i = 0; i < n_frames; ++i) {
      const std::string& name = job.frame_names()[i];
      bar.show(i, 0, "reading");
      Frame input = job.read(name, true);
      job.reconstruct(name, input, result, times,
                      [&](const char* stage, double done) { bar.show(i, done, stage); });
      if (input.clusters) result.clusters = std::move(input.clusters);
      bar.show(i, 1, "writing");
      writer.write(name, result);
      n_digits += input.digits ? input.digits->time.size() : 0;
      n_clusters += result.clusters->row_offsets.back();
      n_tracks += result.tracks ? result.tracks->x.size() : 0;
    }
    writer.commit();
  }

  out << fmt::format("{}: {} frame{} of {}, ", output, n_frames, n_frames == 1 ? "" : "s",
                     job.detector().name);
  if (n_digits > 0) out << fmt::format("{} digits, ", n_digits);
  out << fmt::format("{} clusters", n_clusters);
  if (options.until == "tracks") out << fmt::format(", {} tracks", n_tracks);
  out << fmt::format("\n{}  {:<12}{:>10.1f} ms on {}\n", format_times(times), "total", total_ms(times),
                     policies::describe_backend());
}

}  // namespace driftline
