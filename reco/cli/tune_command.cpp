// Tries the run-time launch parameters one after the other, and keeps each change that clearly pays.
#include <algorithm>

#include "io/config/policies_file.hpp"
#include "io/files/output_file.hpp"
#include "reco/cli/commands.hpp"

namespace driftline {

void tune_command(const JobOptions& options, const Wanted& wanted, int repeat, const std::string& output,
                  const Console& console) {
  constexpr double clear_gain = 0.995;
  refuse_existing(options, output);
  io::check_output_name(output, io::Format::toml);
  io::OutputFile file(output);
  Job job(options, console.warnings);
  if (job.source().frame_names().empty()) throw Error("{}: it has no frames", options.input);
  const std::string& name = job.source().frame_names().front();
  io::Parts parts;
  parts.prefer = io::Prefer::digits;
  const Frame input = job.read(name, parts);
  Frame result;
  const auto time_with = [&](const policies::Tuning& tuning) {
    job.change_tuning(tuning);
    std::vector<StageTime> times;
    job.process(name, input, wanted, result, times);
    return total_ms(times);
  };

  policies::Tuning best = load_tuning(options);
  time_with(best);  // The warm-up.
  job.report_faults(name, result);
  const auto attempt = [&](const std::string& key, const auto& field, auto value) {
    policies::Tuning trial = best;
    if (std::exchange(field(trial), value) == value) return;
    // The two take turns, so that a machine whose speed drifts favours neither.
    double before = 1e300;
    double after = 1e300;
    for (int i = 0; i < repeat; ++i) {
      before = std::min(before, time_with(best));
      after = std::min(after, time_with(trial));
    }
    const bool kept = after < clear_gain * before;
    console.out << fmt::format("{:<26}{:>5} -> {:<5}{:>9.1f} -> {:.1f} ms{}\n", key, field(best), value,
                               before, after, kept ? ", kept" : "")
                << std::flush;
    if (kept) best = trial;
  };

  const bool straws = job.detector().has_straws();
  if (job.detector().is_barrel()) {
    for (const int rows : {io::most_follow_rows, 80, 40, 16})
      attempt(
          "follow_rows", [](policies::Tuning& tuning) -> int& { return tuning.follow_rows; }, rows);
  } else if (straws && job.settings().straws.mode == StrawMode::triplet) {
    attempt(
        "straw_tubes is raster", [](policies::Tuning& tuning) -> bool& { return tuning.straws.raster; },
        !best.straws.raster);
    attempt(
        "straw_skewlets is binned", [](policies::Tuning& tuning) -> bool& { return tuning.straws.binned; },
        !best.straws.binned);
  }
  const policies::Tuning built(best.architecture);
  for (size_t k = 0; k < policies::n_kernels; ++k) {
    const std::string kernel = policies::traits_table[k].name;
    if (straws != (kernel.rfind("straw_", 0) == 0)) continue;
    const policies::Launch launch = built.launches[k];
    if (io::has_chunk(built, k)) {
      for (const int chunk : {std::max(launch.chunk / 4, 1), 4 * launch.chunk})
        attempt(
            "chunk." + kernel, [k](policies::Tuning& tuning) -> int& { return tuning.launches[k].chunk; },
            chunk);
    }
    for (int size = launch.team_size; io::has_team_size(built, k) && size >= io::least_gpu_team; size /= 2)
      attempt(
          "team_size." + kernel,
          [k](policies::Tuning& tuning) -> int& { return tuning.launches[k].team_size; }, size);
  }

  std::ofstream stream = file.open();
  stream << io::to_toml(best);
  file.close(stream);
  file.commit(options.sync);
  job.warn_of_reading();
  console.out << fmt::format("{}: tuned on {}; load it with --policies\n", output,
                             policies::describe_backend());
}

}  // namespace driftline
