#include <algorithm>

#include "calibration/errors/error_fit.hpp"
#include "reco/cli/commands.hpp"

namespace driftline {

void calibrate_errors_command(const JobOptions& options, const Console& console) {
  // The errors decide which clusters the tracks keep, so the fit is repeated with its own result.
  constexpr int rounds = 3;
  Job job(options, console.warnings);
  job.need_barrel("'calibrate errors'");
  const Calibration& calibration = job.calibration();
  const Detector detector = calibrated(job.detector(), calibration);
  const std::vector<float> no_gain;
  io::Parts parts;
  parts.prefer = io::Prefer::clusters;
  Settings settings = job.settings();
  size_t n_residuals = 0;
  for (int round = 0; round < rounds; ++round) {
    calibration::ErrorFit fit(detector, settings.errors,
                              calibration.gain ? calibration.gain->values : no_gain);
    for (const std::string& name : job.source().frame_names()) {
      if (fit.is_full()) break;
      const Frame input = job.read(name, parts);
      Frame result;
      std::vector<StageTime> times;
      job.process(name, input, {}, result, times);
      if (round == 0) job.report_faults(name, result);
      within(options.input, [&] { fit.add(*(result.clusters ? result : input).clusters, *result.tracks); });
    }
    settings.errors = within(options.input, [&] { return fit.solve(); });
    for (const Setting& setting : settings.list()) {
      if (float* const* value = std::get_if<float*>(&setting.value))
        **value = std::clamp(**value, static_cast<float>(setting.least), static_cast<float>(setting.most));
    }
    job.change_settings(settings);
    n_residuals = fit.n_residuals();
  }
  job.warn_of_reading_and_field();
  const std::string all = settings.to_toml(false);
  const size_t begin = all.find("[errors]");
  console.out << fmt::format("# Fitted to {} residuals. Load it with --config.\n{}\n", n_residuals,
                             all.substr(begin, all.find("\n\n", begin) - begin));
}

}  // namespace driftline
