// The parameters of the map on one side of the central electrode.
#pragma once

#include <Eigen/Core>
#include <array>

#include "calibration/sums.hpp"

namespace driftline::calibration {

/// A shift for each mode along the drift.
struct ModeShifts {
  std::array<float, MapBasis::n_modes> outwards{}, round{}, along{};
};

class SideFit {
 public:
  explicit SideFit(const Detector& detector);

  /// `equations` are those of its sectors, for what is left after the map so far.
  void step(const double* equations);

  /// Back to no shift.
  void forget() { values_.setZero(); }

  /// `azimuth` is from the middle of the sector that has that place in the ring.
  ModeShifts shifts(int turn, float radius, float azimuth) const;

  /// The rms error of the shift across the drift, over the gas.
  double error() const { return error_; }
  /// By how much the map lowers the chi2, beyond what chance could.
  double gain() const { return gain_; }
  float omega_tau() const { return basis_.omega_tau; }
  double omega_tau_error() const { return omega_tau_error_; }

 private:
  /// The place among the parameters of a column of that sector's window.
  int place_of(int column, int turn) const;
  double mean_error(const Eigen::MatrixXd& covariance) const;

  MapBasis basis_;
  int n_turns_;
  Eigen::VectorXd values_;
  std::vector<double> scales_;   ///< Of each layer's prior.
  double velocity_slope_ = 0.5;  ///< d ln v / d ln E, which is 0 for a saturated drift and 1 for a slow one.
  double error_ = 0, gain_ = 0, omega_tau_error_ = 0;
};

}  // namespace driftline::calibration
