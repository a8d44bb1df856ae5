// The order of the looks. The first counts the digits, for dead and hot pads. Then come rough looks at a few
// frames, in which the tracker is lenient at first, until the map and the drift have settled. Last, all
// frames are looked at twice or more, for the fine shapes of the map, the gains and the errors.
#include "calibration/calibrator.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "calibration/errors/terms.hpp"

namespace driftline::calibration {
namespace {

constexpr int most_rough_looks = 6, least_full_looks = 2, most_full_looks = 3;
constexpr int64_t rough_tracks = 20'000;

/// In a hit's resolution: a map that changes by less has settled for a rough look, and for a full one.
constexpr double roughly_settled = 1, fully_settled = 0.3;

/// Without a map a track bends and steps where it should not, and must stay whole all the same.
Settings lenient(Settings settings) {
  constexpr float wide_floor = 0.3F;  // Pads or time bins.
  constexpr float merging_factor = 5;
  constexpr float no_kinks = 1e6F;
  settings.errors.floor = std::max(settings.errors.floor, wide_floor);
  settings.merger.max_chi2 *= merging_factor;
  settings.merger.kink_chi2 = no_kinks;
  return settings;
}

class Calibrator {
 public:
  Calibrator(const Detector& detector, const Settings& settings, const Calibration& start, const Parts& parts,
             const std::function<void(const Look&)>& look_at)
      : detector_(detector),
        start_(start),
        parts_(parts),
        look_at_(look_at),
        map_(detector, start),
        result_{start, with_errors(settings, start, detector), {}} {
    result_.calibration.errors.reset();
  }

  Calibrated run() {
    if (parts_.pads) look_at_pads();
    if (parts_.distortion) slack_ = first_slack(detector_);
    // A single rough look tells the others the usual dE/dx, and the drift roughly.
    for (int look = 1; look <= most_rough_looks; ++look) {
      look_at_tracks(fmt::format("rough look {}", look), false);
      if (map_.change() < roughly_settled * detector_.resolution_y &&
          plan_.slack < 2 * detector_.resolution_y)
        break;
    }
    for (int look = 1; look <= most_full_looks; ++look) {
      look_at_tracks(fmt::format("full look {}", look), true);
      if (look >= least_full_looks && map_.change() < fully_settled * detector_.resolution_y) break;
    }
    result_.verdicts.insert(result_.verdicts.begin(), of_pads_.begin(), of_pads_.end());
    result_.calibration.errors = start_.errors;
    if (parts_.errors && result_.verdicts.back().kind == Verdict::found) {
      auto& errors =
          result_.calibration.errors ? *result_.calibration.errors : result_.calibration.errors.emplace();
      for (const ErrorTerm& term : error_terms) errors[term.name] = result_.settings.errors.*term.setting;
    }
    return std::move(result_);
  }

 private:
  bool only_errors() const { return !parts_.pads && !parts_.drift && !parts_.distortion; }

  void look_at_pads() {
    Survey survey({});
    look_at_({"digits", result_.calibration, result_.settings, survey, false, INT64_MAX});
    const Sums sums = survey.sums();
    of_pads_ = mark_bad_pads(detector_, find_bad_pads(detector_, start_, sums), result_.calibration);
    gains_.emplace(detector_, result_.calibration, sums);
  }

  void look_at_tracks(const std::string& title, bool full) {
    Calibration& calibration = result_.calibration;
    plan_ = {parts_.pads && full,
             parts_.drift,
             parts_.distortion,
             parts_.errors && full,
             mip_dedx_,
             full ? 0 : slack_,
             {map_.omega_tau(0), map_.omega_tau(1)}};
    const bool is_rough = plan_.slack > 2 * detector_.resolution_y;
    Survey survey(plan_);
    look_at_({title, calibration, is_rough ? lenient(result_.settings) : result_.settings, survey, true,
              full ? INT64_MAX : rough_tracks});
    const Sums sums = survey.sums();
    mip_dedx_ = find_mip_dedx(sums);
    std::vector<Verdict>& verdicts = result_.verdicts;
    verdicts.clear();
    if (plan_.gains) verdicts.push_back(gains_->step(sums, calibration));
    if (parts_.drift && !is_rough) {
      const float before = calibration.drift ? calibration.drift->attachment : 0;
      verdicts.push_back(step_velocity(detector_, start_, sums, calibration));
      verdicts.push_back(step_attachment(detector_, start_, sums, calibration));
      // Those tracks have drifted about this share of the way, and their dE/dx will now be corrected for it.
      constexpr float usual_drift = 0.7F;
      if (calibration.drift)
        mip_dedx_ *= std::pow((1 - before) / (1 - calibration.drift->attachment), usual_drift);
    }
    if (parts_.distortion) verdicts.push_back(map_.step(sums, calibration));
    // What is left is smaller than the step that was made.
    slack_ = std::min(static_cast<float>(map_.change()) / 2, slack_);
    if (plan_.errors)
      verdicts.push_back(step_errors(sums, only_errors() || errors_changed_, result_.settings.errors));
    errors_changed_ = plan_.errors && verdicts.back().kind == Verdict::found;
    keep_in_range(result_.settings);
  }

  static void keep_in_range(Settings& settings) {
    for (const Setting& setting : settings.list()) {
      if (float* const* value = std::get_if<float*>(&setting.value))
        **value = std::clamp(**value, static_cast<float>(setting.least), static_cast<float>(setting.most));
    }
  }

  const Detector& detector_;
  const Calibration& start_;
  Parts parts_;
  const std::function<void(const Look&)>& look_at_;
  MapFit map_;
  std::optional<GainFit> gains_;
  Calibrated result_;
  std::vector<Verdict> of_pads_;
  SurveyPlan plan_;  ///< Of the last look.
  bool errors_changed_ = false;
  float slack_ = 0, mip_dedx_ = 0;
};

}  // namespace

float first_slack(const Detector& detector) {
  constexpr float share = 0.025F;  // Of the first row's x, where a large space charge shifts by a tenth.
  return share * detector.rows.front().x;
}

Calibrated calibrate(const Detector& detector, const Settings& settings, const Calibration& start,
                     const Parts& parts, const std::function<void(const Look&)>& look_at) {
  return Calibrator(detector, settings, start, parts, look_at).run();
}

}  // namespace driftline::calibration
