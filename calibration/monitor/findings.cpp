#include "calibration/monitor/findings.hpp"

#include <fmt/format.h>

namespace driftline::calibration {
namespace {

void add_pad_faults(const Detector& detector, const BadPads& bad, std::vector<Finding>& findings) {
  constexpr int least_rows = 3;
  const char* remedy = "run `reco calibrate pads`";
  if (bad.stack_rows >= least_rows) {
    const int first_row = detector.numbering.first_row + bad.stack_first_row;
    findings.push_back(
        {"dead_stack", fmt::format("A dead stack: sector {} has no signal in rows {} to {}; {}",
                                   detector.numbering.sectors[bad.stack_sector], first_row,
                                   first_row + bad.stack_rows - 1, remedy)});
  }
  // A few frames leave a live pad without a digit now and then.
  constexpr double chance_share = 5e-4;
  if (static_cast<double>(bad.dead.size()) > chance_share * static_cast<double>(bad.n_pads))
    findings.push_back(
        {"dead_pads", fmt::format("Dead pads: at least {} of {}; {}", bad.dead.size(), bad.n_pads, remedy)});
  if (!bad.hot.empty())
    findings.push_back(
        {"hot_pads", fmt::format("Hot pads: {} fire by themselves; {}", bad.hot.size(), remedy)});
}

/// `part` is that of `reco calibrate`.
void add_verdict(const Verdict& verdict, const char* kind, const std::string& text, const char* part,
                 Findings& findings) {
  if (verdict.kind == Verdict::found)
    findings.faults.push_back({kind, fmt::format("{}; run `reco calibrate {}`", text, part)});
  if (verdict.kind == Verdict::no_data) findings.unchecked.push_back(verdict.part + ": " + verdict.text);
}

}  // namespace

Findings find_faults(const Detector& detector, const Calibration& calibration, const ModuleSums& sums) {
  constexpr std::array<std::array<const char*, 2>, 3> of_channels{
      {{"dead_pads", "Dead pads: "}, {"hot_pads", "Hot pads: "}, {"gain_spread", "Uneven gains: "}}};
  Findings findings{{}, {"distortion and attachment: those checks are for a barrel"}};
  Calibration changed = calibration;
  const std::vector<Verdict> verdicts = step_channels(detector, sums, changed);
  for (size_t k = 0; k < verdicts.size(); ++k)
    add_verdict(verdicts[k], of_channels[k][0], of_channels[k][1] + verdicts[k].text, "pads", findings);
  const Verdict velocity = step_module_drift(detector, calibration, sums, changed);
  add_verdict(velocity, "drift", "The drift is not as assumed: " + velocity.text, "drift", findings);
  return findings;
}

Findings find_faults(const Detector& detector, const Calibration& calibration, const Sums& sums) {
  Findings findings;
  Calibration changed = calibration;
  MapFit map(detector, calibration);
  const Verdict distortion = map.step(sums, changed);
  add_verdict(distortion, "distortion", "Distortion: hits are shifted by about " + map.largest(),
              "distortion", findings);
  const BadPads bad = find_bad_pads(detector, calibration, sums);
  add_pad_faults(detector, bad, findings.faults);
  if (bad.n_pads == 0)
    findings.unchecked.emplace_back("dead and hot pads: they need digits, and the input has none");
  const Verdict gains = GainFit(detector, calibration, sums).step(sums, changed);
  add_verdict(gains, "gain_spread", "Uneven gains: " + gains.text, "pads", findings);
  if (distortion.kind == Verdict::found) {
    findings.unchecked.emplace_back("drift and attachment: distorted tracks do not tell them");
    return findings;
  }
  const Verdict velocity = step_velocity(detector, calibration, sums, changed);
  add_verdict(velocity, "drift", "The drift is not as assumed: " + velocity.text, "drift", findings);
  const Verdict attachment = step_attachment(detector, calibration, sums, changed);
  add_verdict(attachment, "attachment", "Attachment: " + attachment.text, "drift", findings);
  return findings;
}

std::vector<Step> list_steps(const Sums& sums) {
  std::vector<Step> steps{
      {"seeds", 0, "chains of hits that line up"},
      {"candidates", 0,
       "dropped: a chain that is no helix, too few hits or too low a score; added: loopers' next legs"},
      {"tracklets", 0, "dropped: better candidates own its hits"},
      {"merged tracks", 0, "joined to one another"},
      {"rebuilt tracks", 0, "added: the pieces beyond kinks; dropped: no hit suits it"},
      {"distinct tracks", 0, "dropped: too few clusters, or a copy of a better track"},
      {"fitted tracks", 0, "dropped: the last fit failed"},
      {"tracks", 0, "dropped: the later legs of loopers"}};
  if (sums.steps.count("seeds") == 0) return {};
  for (Step& step : steps) step.count = sums.steps.count(step.name) > 0 ? sums.steps.at(step.name) : 0;
  return steps;
}

}  // namespace driftline::calibration
