// The plots of `reco monitor`, from the tables of reconstructed frames. None needs the truth.
#pragma once

#include "calibration/sums.hpp"
#include "core/tables/frame.hpp"

namespace driftline::calibration {

struct PlotAxis {
  std::string label;
  Binning bins;
  bool logarithmic = false;  ///< Then the bins are of the decimal logarithm.
};

/// A histogram in one or two dimensions, of counts or of a mean.
struct Plot {
  std::string name, title;
  PlotAxis x, y;                         ///< With one dimension, `y` has one bin.
  std::string mean_of;                   ///< Empty for counts.
  std::vector<double> counts{}, sums{};  ///< By y and x.

  void fill(double at_x, double at_y = 0, double value = 0);
};

class Plots {
 public:
  /// The detector must be a described TPC.
  explicit Plots(const Detector& detector);

  /// Of a barrel it needs the positions and the residuals too.
  void add(const Frame& input, const Frame& result);

  /// Those that have entries.
  std::vector<Plot> filled() const;

 private:
  Plot& plot(const std::string& name);
  void add_barrel(const HostClusters& clusters, const Frame& result);
  void add_modules(const HostPoints& points, const HostFreeTracks& tracks);
  void add_track(double chi2, int ndf, size_t n_hits, double eta, double phi, double momentum, double dedx);

  const Detector& detector_;
  std::vector<Plot> plots_;
};

}  // namespace driftline::calibration
