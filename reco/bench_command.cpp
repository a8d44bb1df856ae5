#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "reco/commands.hpp"

namespace driftline {
namespace {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

void bench_command(const JobOptions& options, int repeat, bool json, std::ostream& out) {
  Job job(options);
  // Each repetition is the sum over all frames, but only one frame is in memory at a time.
  std::vector<std::vector<StageTime>> stage_times(repeat);
  std::vector<double> totals(repeat);
  size_t n_clusters = 0;
  size_t n_tracks = 0;
  Frame result;
  for (const std::string& name : job.frame_names()) {
    const Frame input = job.read(name, false);
    std::vector<StageTime> warm_up;
    job.reconstruct(name, input, result, warm_up);
    for (int i = 0; i < repeat; ++i) {
      const auto start = std::chrono::steady_clock::now();
      job.reconstruct(name, input, result, stage_times[i]);
      totals[i] +=
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }
    n_clusters += (input.clusters ? input : result).clusters->row_offsets.back();
    n_tracks += result.tracks ? result.tracks->x.size() : 0;
  }

  std::vector<StageTime> stages = stage_times.front();
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    std::vector<double> values(repeat);
    for (int i = 0; i < repeat; ++i) values[i] = stage_times[i][stage].ms;
    stages[stage].ms = median(values);
  }

  if (!json) {
    out << fmt::format("{}: {} clusters, {} tracks; the median of {} on {}\n", options.input, n_clusters,
                       n_tracks, repeat, policies::describe_backend())
        << format_times(stages) << format_times({{"total", median(totals)}})
        << fmt::format("  {:<12}{:>10.1f} MB\n", "peak memory",
                       static_cast<double>(job.graph().peak_bytes()) / 1e6);
    return;
  }
  nlohmann::ordered_json report{{"backend", policies::describe_backend()},
                                {"frames", job.frame_names().size()},
                                {"repeat", repeat},
                                {"clusters", n_clusters},
                                {"tracks", n_tracks},
                                {"total_ms", median(totals)},
                                {"stages", nlohmann::ordered_json::object()},
                                {"peak_bytes", job.graph().peak_bytes()}};
  for (const StageTime& stage : stages) report["stages"][stage.name] = stage.ms;
  out << report.dump(2) << '\n';
}

}  // namespace driftline
