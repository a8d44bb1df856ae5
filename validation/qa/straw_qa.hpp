// Comparison of straw tracks with the truth. docs/straws.md gives the definitions.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "core/detector/tubes.hpp"
#include "core/tables/frame.hpp"
#include "validation/qa/figures.hpp"

namespace driftline::validation {

class StrawQa {
 public:
  /// Of phi, tan(lambda), time0 and, as a fraction, q/pT.
  static constexpr size_t n_residuals = 4;
  static constexpr size_t particle_columns = track_sample_size + n_residuals;

  struct Figures {
    int findable = 0;
    double efficiency, clone_rate, completeness, fake_rate;
    std::array<double, n_residuals> widths;
  };

  explicit StrawQa(const Tubes& tubes);

  /// `truth` has labelled hits, particles and collisions, and `result` has tracks.
  void add(const Frame& truth, const Frame& result);

  /// For a pT above `low`, up to `high`.
  Figures figures(double low = 0, double high = INFINITY) const;

  std::string report() const;
  std::string json() const;

  /// For each findable particle: pT, eta, phi, its number of tracks and its residuals.
  std::vector<float> particle_samples() const;
  std::vector<float> track_samples() const { return counted_.samples(); }

 private:
  struct Findable {
    Place place;
    int n_tracks;
    float completeness;
    std::array<float, n_residuals> residuals;
  };

  std::vector<uint8_t> layer_of_number_;
  int min_hits_, min_layers_;
  std::vector<Findable> findable_;
  CountedTracks counted_;
  size_t n_frames_ = 0, n_tracks_ = 0;
};

}  // namespace driftline::validation
