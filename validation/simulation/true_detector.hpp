// The detector that a simulation flies its particles through: the ideal one, with flaws given by formulae.
#pragma once

#include <complex>

#include "core/detector/calibration.hpp"

namespace driftline::validation {

/// A position, momentum or field across the beam, as x + iy.
using Transverse = std::complex<double>;

struct Vector {
  Transverse across;
  double along;
};

/// All are 0 in a perfect detector.
struct Flaws {
  double distortion = 0;       ///< The largest displacement by space charge, in cm.
  double dead_pads = 0;        ///< A fraction.
  double gain_spread = 0;      ///< The rms of the pads' gains.
  double field_variation = 0;  ///< The fraction by which Bz falls from the centre to the end caps.
  double drift_error = 0;      ///< The fraction by which electrons are faster than the description says.
  double time_offset = 0;      ///< Time bins.
  double material = 0;         ///< Radiation lengths inside the first row.
};

class TrueDetector {
 public:
  /// The seed chooses the gains and the dead pads.
  TrueDetector(const Detector& ideal, const Flaws& flaws, uint32_t seed);

  const Detector& ideal() const { return ideal_; }
  const Flaws& flaws() const { return flaws_; }
  const std::vector<MaterialLayer>& layers() const { return layers_; }
  double cm_per_time_bin() const { return ideal_.cm_per_time_bin * (1 + flaws_.drift_error); }
  double gain(int sector, int row, int pad) const;

  /// Over the nominal Bz.
  Vector field(const Vector& at) const;

  /// How far from their origin electrons seem to come, on the side with this sign of z.
  Vector displacement(const Vector& from, int side) const;

  /// What a perfect calibration would find. It has only the parts that the flaws call for.
  Calibration calibration() const;

 private:
  Distortion sample_distortion() const;
  FieldMap sample_field() const;

  const Detector& ideal_;
  Flaws flaws_;
  std::optional<CalibrationGrid> gain_;
  std::vector<MaterialLayer> layers_;
};

}  // namespace driftline::validation
