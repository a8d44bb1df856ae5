#include <algorithm>
#include <chrono>
#include <nlohmann/json.hpp>

#include "reco/cli/commands.hpp"

namespace driftline {
namespace {

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace

void bench_command(const JobOptions& options, const Wanted& wanted, const BenchOptions& bench,
                   const Console& console) {
  const int repeat = bench.repeat;
  Job job(options, console.warnings);
  std::ostream& out = console.out;
  io::Parts parts;
  parts.prefer = io::Prefer::digits;
  // Each repetition is the sum over all frames, but only one frame or batch is in memory at a time.
  std::vector<std::vector<StageTime>> stage_times(repeat);
  std::vector<double> totals(repeat);
  size_t n_clusters = 0;
  size_t n_tracks = 0;
  size_t n_words = 0;
  Frame result;
  const auto measure = [&](const std::string& name, const Frame& input) {
    std::vector<StageTime> warm_up;
    const Frame* next = bench.stream ? &input : nullptr;
    // A stream holds two frames, so its memory settles a run later.
    for (int i = 0; i < (bench.stream ? 3 : 1); ++i)
      job.process(name, input, wanted, result, warm_up, {}, next);
    job.report_faults(name, result);
    for (int i = 0; i < repeat; ++i) {
      const auto start = std::chrono::steady_clock::now();
      job.process(name, input, wanted, result, stage_times[i], {}, i + 1 < repeat ? next : nullptr);
      totals[i] +=
          std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    }
    n_clusters += count_hits(input.clusters || input.straw_hits || input.points ? input : result);
    n_words += result.compressed ? result.compressed->words.size() : 0;
    n_tracks += count_tracks(result);
  };
  Frame batch;
  for (const std::string& name : job.source().frame_names()) {
    const Frame input = job.read(name, parts);
    if (!job.detector().chamber) {
      measure(name, input);
      continue;
    }
    if (!fits_batch(batch, input)) measure(name, std::exchange(batch, {}));
    add_to_batch(input, batch);
  }
  if (batch.batch) measure(job.source().frame_names().back(), batch);

  job.warn_of_reading_and_field();
  std::vector<StageTime> stages = stage_times.back();
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    std::vector<double> values(repeat);
    for (int i = 0; i < repeat; ++i) values[i] = stage_times[i][stage].ms;
    stages[stage].ms = median(values);
  }

  if (!bench.json) {
    out << fmt::format("{}: {} {}, {} tracks; the median of {} on {}\n", options.input, n_clusters,
                       hits_name(job.detector()), n_tracks, repeat, policies::describe_backend())
        << format_times(stages) << format_times({{"total", median(totals)}})
        << fmt::format("  {:<12}{:>10.1f} MB\n", "peak memory",
                       static_cast<double>(job.graph().peak_bytes()) / 1e6);
    if (job.detector().has_straws())
      out << fmt::format("  {:<12}{:>10.1f} M hits/s\n", "rate",
                         static_cast<double>(n_clusters) / median(totals) / 1000);
    if (job.detector().chamber) {
      out << fmt::format("  {:<12}{:>10.0f} events/s\n", "rate",
                         1000 * static_cast<double>(job.source().frame_names().size()) / median(totals));
    }
    return;
  }
  nlohmann::ordered_json report{
      {"backend", policies::describe_backend()},
      {"architecture", policies::architecture_names[static_cast<size_t>(policies::built_for())]},
      {"lanes", policies::lanes_built_for()},
      {"frames", job.source().frame_names().size()},
      {"repeat", repeat},
      {hits_name(job.detector()), n_clusters},
      {"tracks", n_tracks},
      {"total_ms", median(totals)},
      {"stages", nlohmann::ordered_json::object()},
      {"peak_bytes", job.graph().peak_bytes()}};
  if (wanted.compressed) report["compressed_bytes"] = n_words * sizeof(uint16_t);
  for (const StageTime& stage : stages) {
    report["stages"][stage.name] = stage.ms;
    nlohmann::ordered_json& counts = report["counts"][stage.name];
    counts = {{"launches", stage.launches},
              {"waits", stage.waits},
              {"allocations", stage.allocations},
              {"peak_bytes", stage.peak_bytes}};
    if (options.count_steps) counts["kalman_steps"] = stage.kalman_steps;
  }
  report["regions"] = job.graph().regions();
  out << report.dump(2) << '\n';
}

}  // namespace driftline
