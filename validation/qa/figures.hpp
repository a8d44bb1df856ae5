// What the comparisons of a TPC's tracks and of straw tracks share.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

namespace driftline::validation {

/// What the figures are binned in. Occupancy is the detector's clusters per time bin when the first row's
/// signal arrives.
enum Axis { by_pt, by_eta, by_phi, by_occupancy, n_axes };
using Place = std::array<double, n_axes>;

/// Half the distance between the 15.87 % and 84.13 % quantiles; NaN if there are too few.
double width(std::vector<double> values);

/// Above `low`, up to `high`. A NaN is only in the bin that has no bounds.
inline bool is_in_bin(double value, double low, double high) {
  return (value > low && value <= high) || (std::isnan(value) && low <= 0 && std::isinf(high));
}

/// From 0 to 360.
inline double degrees(double angle) { return 180 + std::remainder(angle - M_PI, 2 * M_PI) * 180 / M_PI; }

/// For a table: in per cent unless another factor is given, and a dash for NaN.
std::string number(double value, double factor = 100);
std::string bin_label(double low, double high);

/// How a sample for the plots starts: pT, eta, phi and one more value.
inline constexpr size_t track_sample_size = 4;
void start_sample(const Place& place, int value, std::vector<float>& samples);

/// The tracks that are long enough to be judged, each placed by what was reconstructed.
class CountedTracks {
 public:
  void add(const Place& place, bool fake) { tracks_.push_back({place, fake}); }
  size_t size() const { return tracks_.size(); }

  /// Of those above `low`, up to `high`. NaN if there is none.
  double fake_rate(double low, double high, Axis axis) const;

  /// For each: pT, eta, phi, and whether it is fake.
  std::vector<float> samples() const;

 private:
  struct Track {
    Place place;
    bool fake;
  };
  std::vector<Track> tracks_;
};

}  // namespace driftline::validation
