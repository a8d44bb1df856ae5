// Fits the model of the cluster errors to the residuals of reconstructed tracks. It needs no truth.
#pragma once

#include <array>
#include <vector>

#include "core/detector/detector.hpp"
#include "core/detector/settings.hpp"
#include "core/tables/frame.hpp"

namespace driftline::calibration {

class ErrorFit {
 public:
  /// `start` has the errors that the tracks were found with. The detector has the calibrated drift velocity,
  /// and `gain`, unless empty, that of the calibration.
  ErrorFit(const Detector& detector, const ErrorSettings& start, const std::vector<float>& gain);

  /// Throws an Error if the clusters lack their pads, times, charges, widths or flags.
  void add(const HostClusters& clusters, const HostTracks& tracks);

  size_t n_residuals() const { return residuals_.size(); }
  bool is_full() const;

  /// The likeliest coefficients. One that too few clusters depend on keeps its value. Throws an Error if
  /// there are too few residuals.
  ErrorSettings solve() const;

  /// The variance is linear in these many coefficients.
  static constexpr size_t n_terms = 10;
  using Terms = std::array<float, n_terms>;

 private:
  struct Point;

  /// In y or in z.
  struct Residual {
    float square;
    float of_track;  ///< The variance of the prediction, over that of the cluster.
    Terms terms;
  };

  Point point_of(const HostClusters& clusters, uint32_t index) const;
  void add_stretch(const Point* points, int axis);

  const Detector& detector_;
  ErrorSettings start_;
  const std::vector<float>& gain_;
  std::vector<Residual> residuals_;
};

}  // namespace driftline::calibration
