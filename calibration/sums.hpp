// What kernels add up over any number of frames, and the solvers then read. Its size depends on the detector
// alone. A part that was not asked for is empty.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "calibration/distortion/basis.hpp"

namespace driftline::calibration {

/// The sums of each pad's digits: all of them, and those with none on the pad to either side, in each quarter
/// of a frame.
inline constexpr int n_periods = 4;
enum PadSum : int { all_digits, lone_digits, n_pad_sums = lone_digits + n_periods };

/// Of three adjacent digits (sum_triples.cpp): the weight, and that times the bulge.
enum TripleSum : int { triple_weight, triple_bulge, n_triple_sums };

/// A pad's line of the normal equations for the gains: with itself, the next pad, the one after, and the
/// right side.
enum GainSum : int { with_itself, with_next, with_second, gain_side, n_gain_sums };

/// For each row of each sector. The first two are of the pads' equations, and the others of the tracks that
/// ionise least.
enum RowSum : int { own_weight, own_noise, mip_weight, mip_side, mip_clusters, n_row_sums };

/// The charge along a track is fitted by the drift, by two other quantities, and by a level for each block of
/// rows. The last column is the charge.
inline constexpr int n_blocks = 20, n_trends = 3 + n_blocks, n_trend_columns = n_trends + 1;

/// A cluster's variance is linear in so many coefficients. Then come the columns of what a crowd adds, and of
/// the residual.
inline constexpr int n_error_terms = 10, n_error_columns = n_error_terms + 2;

/// A histogram's bins.
struct Binning {
  int n;
  float low, high;

  DRIFTLINE_ANYWHERE float place(float value) const {
    return (value - low) / (high - low) * static_cast<float>(n);
  }
  DRIFTLINE_ANYWHERE bool has(float value) const {
    return place(value) >= 0 && place(value) < static_cast<float>(n);
  }
  DRIFTLINE_ANYWHERE int bin(float value) const { return static_cast<int>(place(value)); }
  double value(double at) const { return low + at * (high - low) / n; }
};

/// How far an end of the drift seems to be from where it should, as a share of the drift length.
DRIFTLINE_ANYWHERE Binning end_bins() { return {2000, -0.2F, 0.2F}; }
/// The logarithm of dE/dx.
DRIFTLINE_ANYWHERE Binning dedx_bins() { return {1500, -5, 10}; }

struct Sums {
  int64_t n_triggered = 0;               ///< Frames.
  std::map<std::string, int64_t> steps;  ///< See `Observer::count`.

  std::vector<double> pads;     ///< By sector, row, pad and `PadSum`.
  std::vector<double> triples;  ///< By sector, row, pad, half of the digits and `TripleSum`.
  /// Their slopes by the weight alone. By sector, row, which digit is the lowest (the middle one, or another)
  /// and `TripleSum`.
  std::vector<double> ramps;

  std::vector<double> gains;     ///< By sector, row, pad and `GainSum`.
  std::vector<double> rows;      ///< By sector, row and `RowSum`.
  std::vector<double> trends;    ///< The upper triangle of `n_trend_columns`, and its degrees of freedom.
  std::vector<double> mip_dedx;  ///< In `dedx_bins`.
  std::vector<double>
      at_pads;  ///< In `end_bins`: the drift that is left where tracks leave through the pads.
  std::vector<double>
      electrode;  ///< Likewise, for each triggered frame: how deep in the gas its z = 0 seems.

  std::vector<double> equations;  ///< For each sector a matrix of `MapBasis::n_columns`: its upper triangle.
  int64_t n_primaries = 0;        ///< The tracks in those.

  /// A matrix of `n_error_columns`, and then the residuals that each term has. In place of its last line it
  /// has the sums of the last column in y and in z.
  std::vector<double> errors;
};

}  // namespace driftline::calibration
