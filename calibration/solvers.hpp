// From sums to the parts of a calibration, on the host. A look at the frames is made with the calibration so
// far, so each solver takes one step of Gauss and Newton from there.
#pragma once

#include <algorithm>
#include <memory>

#include "calibration/gains/triples.hpp"
#include "calibration/peak.hpp"
#include "core/detector/calibration.hpp"
#include "core/detector/settings.hpp"

namespace driftline::calibration {

/// What the data say of one part.
struct Verdict {
  std::string part, text;
  enum Kind { found, no_need, no_data } kind;  ///< Only the first changes the calibration.
};

/// Pads are numbered by sector, row and pad, with room for the widest row.
struct BadPads {
  std::vector<size_t> dead, hot;    ///< Without those that `known` has.
  size_t n_pads = 0, n_unsure = 0;  ///< The second have too few digits to be told from dead ones.
  /// The longest run of rows of one sector that are dead throughout.
  int stack_sector = 0, stack_first_row = 0, stack_rows = 0;
};
BadPads find_bad_pads(const Detector& detector, const Calibration& known, const Sums& sums);

/// Adds them to the calibration.
std::vector<Verdict> mark_bad_pads(const Detector& detector, const BadPads& bad, Calibration& calibration);

std::vector<Verdict> judge_bad_pads(size_t n_pads, size_t n_unsure, size_t n_dead, size_t n_hot);
std::vector<Verdict> judge_pedestals(const Pedestals& pedestals, size_t n_samples);

/// That of the tracks that ionise least, or 0.
float find_mip_dedx(const Sums& sums);

/// A gain times e to a power, within what a file allows. A dead pad stays dead.
inline float changed_gain(float gain, double log_factor) {
  constexpr float least = 0.1F;
  constexpr float most = 10;
  return gain > 0 ? std::clamp(gain * static_cast<float>(std::exp(log_factor)), least, most) : 0;
}

class GainFit {
 public:
  /// Its gains multiply those of `start`. `of_digits` is from a look at the digits with that, or empty.
  GainFit(const Detector& detector, const Calibration& start, const Sums& of_digits);
  Verdict step(const Sums& sums, Calibration& calibration);

 private:
  /// Each returns the spread that it finds, and the error that is left. Both are 0 if it finds none.
  std::pair<double, double> step_pads(const Sums& sums);
  std::pair<double, double> step_rows(const Sums& sums);

  const Detector& detector_;
  std::optional<CalibrationGrid> start_;
  Triples triples_;
  std::vector<double> of_pads_, of_rows_;  ///< Logarithms.
};

/// They change the calibration's drift, or put back that of `start`.
Verdict step_velocity(const Detector& detector, const Calibration& start, const Sums& sums,
                      Calibration& calibration);
Verdict step_attachment(const Detector& detector, const Calibration& start, const Sums& sums,
                        Calibration& calibration);

class SideFit;

class MapFit {
 public:
  /// Its map adds to that of `start`.
  MapFit(const Detector& detector, const Calibration& start);
  ~MapFit();
  MapFit(const MapFit&) = delete;
  MapFit& operator=(const MapFit&) = delete;

  Verdict step(const Sums& sums, Calibration& calibration);

  float omega_tau(int side) const;
  /// The rms by which the last step has moved the gas, in cm.
  double change() const { return change_; }
  /// The largest shift, and where it is, such as "8 mm near the inner wall".
  const std::string& largest() const { return largest_; }

 private:
  const Detector& detector_;
  std::optional<Distortion> start_;
  std::vector<std::unique_ptr<SideFit>> sides_;
  std::vector<float> shifts_;  ///< Its own part of the map.
  double change_ = 0;
  std::string largest_;
};

/// Unless `in_any_case`, errors that are about right stay as they are.
Verdict step_errors(const Sums& sums, bool in_any_case, ErrorSettings& errors);

}  // namespace driftline::calibration
