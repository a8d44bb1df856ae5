// Comparison of tracks with the truth. docs/physics.md gives the definitions.
#pragma once

#include <string>
#include <vector>

#include "core/detector.hpp"
#include "core/frame.hpp"

namespace driftline::validation {

/// Sums over the findable particles of one kind and range of pT.
struct Efficiency {
  int findable = 0, found = 0, clones = 0;
  double completeness = 0;
  std::vector<double> pt_residuals;  ///< Relative, in q/pT.

  double efficiency() const { return static_cast<double>(found) / findable; }
  double clone_rate() const { return static_cast<double>(clones) / found; }
  /// Half the distance between the 15.87 % and 84.13 % quantiles; NaN if there are too few.
  double pt_width() const;
};

class Qa {
 public:
  explicit Qa(const Detector& detector);

  /// `truth` has particles; `result` has clusters and tracks. Clusters are labelled from the truth's
  /// digits or, if it has none, by their own labels.
  void add(const Frame& truth, const Frame& result);

  Efficiency sum(bool primary, double min_pt, double max_pt) const;
  double fake_rate() const { return static_cast<double>(n_fakes_) / static_cast<double>(n_counted_); }
  std::string report() const;

 private:
  struct Findable {
    bool primary;
    double pt;
    int n_tracks;
    double completeness;
    double pt_residual;  ///< NaN if there is none.
  };

  const Detector& detector_;
  int min_clusters_, min_rows_;
  std::vector<Findable> findable_;
  size_t n_frames_ = 0, n_tracks_ = 0, n_counted_ = 0, n_fakes_ = 0;
};

}  // namespace driftline::validation
