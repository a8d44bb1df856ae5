// Comparison of tracks with the truth. docs/physics.md gives the definitions.
#pragma once

#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "core/detector.hpp"
#include "core/frame.hpp"
#include "validation/residuals.hpp"
#include "validation/trd_qa.hpp"

namespace driftline::validation {

/// What the figures are binned in. Occupancy is the detector's clusters per time bin when the first row's
/// signal arrives.
enum Axis { by_pt, by_eta, by_phi, by_occupancy, n_axes };
using Place = std::array<double, n_axes>;

/// Half the distance between the 15.87 % and 84.13 % quantiles; NaN if there are too few.
double width(std::vector<double> values);

/// From 0 to 360.
inline double degrees(double angle) { return 180 + std::remainder(angle - M_PI, 2 * M_PI) * 180 / M_PI; }

/// For a table: in per cent unless another factor is given, and a dash for NaN.
std::string number(double value, double factor = 100);
std::string bin_label(double low, double high);

/// Sums over the findable particles of one kind and bin.
struct Efficiency {
  int findable = 0, found = 0, clones = 0;
  double completeness = 0;
  std::array<std::vector<double>, n_parameters> residuals, pulls;

  double efficiency() const { return static_cast<double>(found) / findable; }
  double clone_rate() const { return static_cast<double>(clones) / found; }
  double pt_width() const { return width(residuals[of_q_over_pt]); }
};

inline constexpr size_t track_sample_size = 4, particle_sample_size = track_sample_size + 2 * n_parameters;

class Qa {
 public:
  explicit Qa(const Detector& detector);

  /// `result` has clusters and tracks. Clusters are labelled from the truth's digits or, if it has none, by
  /// their own labels. If the truth has no particles, every label counts as a primary of unknown momentum.
  void add(const Frame& truth, const Frame& result);

  /// A bin holds what is above `low`, up to `high`.
  Efficiency sum(bool primary, double low, double high, Axis axis = by_pt) const;

  /// Binned by what was reconstructed. NaN if there is no counted track.
  double fake_rate(double low = -1, double high = INFINITY, Axis axis = by_pt) const;

  const TrdQa& trd() const { return trd_; }

  std::string report() const;
  std::string json() const;

  /// For each findable primary: pT, eta, phi, its number of tracks, its residuals and its pulls.
  std::vector<float> particle_samples() const;
  /// For each counted track: pT, eta, phi, and whether it is fake.
  std::vector<float> track_samples() const;

 private:
  struct Findable {
    bool primary;
    Place place;
    int n_tracks;
    double completeness;
    std::optional<Residuals> residuals;
  };
  struct Counted {
    Place place;
    bool fake;
  };

  Detector detector_;
  int min_clusters_, min_rows_;
  std::vector<Findable> findable_;
  std::vector<Counted> counted_;
  TrdQa trd_;
  size_t n_frames_ = 0, n_tracks_ = 0;
};

}  // namespace driftline::validation
