// The drift velocity and the time offset, from where the two ends of the drift seem to be, and the
// attachment, from how the charge falls along the tracks.
#include <Eigen/Cholesky>

#include <fmt/format.h>

#include <algorithm>

#include "calibration/modules/module_sums.hpp"

namespace driftline::calibration {
namespace {

/// A change counts if it is so many times its error.
constexpr double least_sigmas = 3;

/// So many must end at one place.
constexpr double least_ends = 20;

Drift drift_of(const Detector& detector, const Calibration& calibration) {
  return calibration.drift.value_or(Drift{detector.cm_per_time_bin, 0});
}

/// A calibration that had no drift gets none that changes nothing.
void put(const Detector& detector, const Calibration& start, const Drift& drift, Calibration& calibration) {
  const bool is_nominal =
      drift.cm_per_time_bin == detector.cm_per_time_bin && drift.time_offset == 0 && drift.attachment == 0;
  calibration.drift = is_nominal && !start.drift ? std::nullopt : std::optional(drift);
}

/// Where the two ends of the drift seem to be: how far from the pads, and how far short of the cathode. Both
/// are shares of its length. One without entries was not seen.
struct DriftEnds {
  Peak pads, cathode;
  double method_error;
  bool triggered;  ///< Otherwise each collision's time was taken from the cathode.
};

Verdict step_between(const DriftEnds& ends, const Detector& detector, const Calibration& start,
                     Calibration& calibration) {
  const auto& [pads, electrode, method_error, triggered] = ends;
  const bool has_pads = pads.entries > 0;
  const bool has_velocity = triggered ? electrode.entries > 0 : has_pads;
  if (!has_pads && !has_velocity) return {"drift", "too few tracks show where it ends", Verdict::no_data};

  const Drift first = drift_of(detector, start);
  Drift drift = drift_of(detector, calibration);
  const double full_bins = detector.drift_length / drift.cm_per_time_bin;
  const double late = has_pads ? pads.place : 0;
  const double offset_error = std::hypot(pads.error, method_error) * full_bins;
  const double velocity_error = std::hypot(has_pads ? pads.error : 0, electrode.error, method_error);
  const double velocity = drift.cm_per_time_bin / (has_velocity ? 1 - late - electrode.place : 1);
  const double offset = drift.time_offset + (triggered ? late * full_bins : 0);
  const bool differs = std::fabs(velocity / first.cm_per_time_bin - 1) > least_sigmas * velocity_error ||
                       std::fabs(offset - first.time_offset) > least_sigmas * offset_error;
  drift.cm_per_time_bin = differs ? static_cast<float>(velocity) : first.cm_per_time_bin;
  drift.time_offset = differs ? static_cast<float>(offset) : first.time_offset;
  if (first.negative_z) drift.negative_z = *first.negative_z * drift.cm_per_time_bin / first.cm_per_time_bin;
  put(detector, start, drift, calibration);

  const std::string of_velocity =
      has_velocity ? fmt::format("{:.5g} +- {:.1g} cm a time bin, {:+.2f} % from the description's", velocity,
                                 velocity * velocity_error, 100 * (velocity / detector.cm_per_time_bin - 1))
                   : "too few tracks show the cathode to tell the velocity";
  const std::string of_offset =
      !triggered ? "continuous frames cannot tell the time offset"
      : has_pads ? fmt::format("a time offset of {:.2f} +- {:.2f} bins", offset, offset_error)
                 : "too few tracks leave through the pads to tell the time offset";
  return {"drift", of_velocity + "; " + of_offset, differs ? Verdict::found : Verdict::no_need};
}

}  // namespace

Verdict step_velocity(const Detector& detector, const Calibration& start, const Sums& sums,
                      Calibration& calibration) {
  // How far the ends scatter, as a share of the drift, and how well the method knows the last hit's place, as
  // one of its row.
  constexpr double reach = 0.005;
  constexpr double row_share = 0.08;
  // Hits that end far from the pads while the electrode is in its place are cut off by a gate. An offset and
  // a velocity would hardly cancel so well. Both are shares: of the drift, and of that distance.
  constexpr double least_gate = 0.03;
  constexpr double in_place = 0.05;
  const Peak pads = sums.at_pads.empty() ? Peak{} : find_peak(sums.at_pads.data(), end_bins(), reach);
  const Peak electrode =
      sums.electrode.empty() ? Peak{} : find_peak(sums.electrode.data(), end_bins(), reach);
  const bool is_gated =
      electrode.entries > 0 && pads.place > least_gate && std::fabs(electrode.place) < in_place * pads.place;
  return step_between(
      {pads.entries < least_ends || is_gated ? Peak{} : pads, electrode,
       row_share * detector.rows.back().pad_height / detector.drift_length, sums.n_triggered > 0},
      detector, start, calibration);
}

Verdict step_module_drift(const Detector& detector, const Calibration& start, const ModuleSums& sums,
                          Calibration& calibration) {
  constexpr double known_to = 0.15;   // Of the scatter of the ends.
  constexpr double least_excess = 2;  // Over the tracks that stop nearby.
  if (sums.n_events == 0) return {"drift", "it needs digits, and the input has none", Verdict::no_data};
  const double scatter = std::hypot(std::sqrt(detector.chamber->pad_width * detector.chamber->pad_height),
                                    detector.gas.diffusion_longitudinal * std::sqrt(detector.drift_length),
                                    detector.cm_per_time_bin) /
                         detector.drift_length;
  const auto clear_peak = [&](const std::vector<double>& counts) {
    const Peak peak = find_peak(counts.data(), end_bins(), scatter);
    const double others = std::accumulate(counts.begin(), counts.end(), 0.0) - peak.entries;
    return peak.entries >= least_ends + least_excess * others * 2 * scatter / end_bins().high ? peak : Peak{};
  };
  return step_between({clear_peak(sums.ends[0]), clear_peak(sums.ends[1]), known_to * scatter, true},
                      detector, start, calibration);
}

Verdict step_attachment(const Detector& detector, const Calibration& start, const Sums& sums,
                        Calibration& calibration) {
  constexpr double least_blocks = 500;
  // Diffusion changes what the threshold and the neighbours take, by about this over the drift.
  constexpr double method_error = 0.02;
  constexpr double most_attachment = 0.9;
  if (sums.trends.empty() || sums.trends.back() < least_blocks)
    return {"attachment", "it needs more tracks, whose clusters have pads, charges and widths",
            Verdict::no_data};
  const Eigen::MatrixXd products =
      Eigen::Map<const Eigen::MatrixXd>(sums.trends.data(), n_trend_columns, n_trend_columns)
          .selfadjointView<Eigen::Lower>();
  // Only the differences of the blocks' levels are measured, and some blocks may be empty. Each level is
  // held near 0, with the weight of a hundredth of a block.
  constexpr double hold = 0.01;
  const Eigen::MatrixXd matrix =
      products.topLeftCorner(n_trends, n_trends) + hold * Eigen::MatrixXd::Identity(n_trends, n_trends);
  const Eigen::VectorXd of_drift = matrix.ldlt().solve(Eigen::VectorXd::Unit(n_trends, 0));
  const double slope = of_drift.dot(products.col(n_trends).head(n_trends));
  const double error =
      std::hypot(std::sqrt(of_drift[0] * products(n_trends, n_trends) / sums.trends.back()), method_error);
  if (!std::isfinite(slope + error))
    return {"attachment", "its tracks do not run along the drift", Verdict::no_data};

  Drift drift = drift_of(detector, calibration);
  const double lost = 1 - (1 - drift.attachment) * std::exp(slope);
  const float first = drift_of(detector, start).attachment;
  const bool differs = std::fabs(std::max(lost, 0.0) - first) > least_sigmas * error;
  drift.attachment = differs ? static_cast<float>(std::clamp(lost, 0.0, most_attachment)) : first;
  put(detector, start, drift, calibration);
  return {
      "attachment",
      fmt::format("{:.1f} +- {:.1f} % of the charge is lost over the full drift", 100 * lost, 100 * error),
      differs ? Verdict::found : Verdict::no_need};
}

}  // namespace driftline::calibration
