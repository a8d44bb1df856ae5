// Gains, as the product of a pad's and its row's. Adjacent digits tell a pad from its neighbours, and the
// charges along tracks tell what changes more slowly. A pad has only some tens of clusters, so its gain is
// drawn towards 1 as far as the spread of all gains suggests (Wiener's filter), and that spread is estimated
// from the same sums. A row's gain is relative to that row in the other sectors, so a trend with the radius
// stays.
#include <Eigen/Cholesky>
#include <Eigen/SparseCholesky>

#include <fmt/format.h>

#include <algorithm>

#include "calibration/peak.hpp"
#include "calibration/solvers.hpp"

namespace driftline::calibration {
namespace {

/// A smaller spread is what the method's own faults give on a perfect detector, and would not matter.
constexpr double least_spread = 0.03;

/// One row's equations for the whole of its pads' log gains.
struct RowEquations {
  Eigen::SparseMatrix<double> matrix;
  Eigen::VectorXd side;

  RowEquations(const double* sums, const double* so_far, Eigen::Index n) : matrix(n, n), side(n) {
    matrix.reserve(Eigen::VectorXi::Constant(n, 2 * with_second + 1));
    for (Eigen::Index pad = 0; pad < n; ++pad) {
      side[pad] = sums[pad * n_gain_sums + gain_side];
      for (Eigen::Index other = std::max<Eigen::Index>(pad - with_second, 0);
           other < std::min(pad + with_second + 1, n); ++other)
        matrix.insert(other, pad) = sums[std::min(pad, other) * n_gain_sums + std::abs(pad - other)];
    }
    matrix.makeCompressed();
    side += matrix * Eigen::Map<const Eigen::VectorXd>(so_far, n);
    // What all its pads share is the row's.
    const Eigen::VectorXd weights = matrix * Eigen::VectorXd::Ones(n);
    if (weights.sum() > 0) side -= weights * (side.sum() / weights.sum());
  }

  /// Adds what the digits say, in units of the tracks' `noise`.
  void add(const Triples& triples, size_t line, double noise) {
    for (Eigen::Index pad = 1; pad + 1 < side.size(); ++pad) {
      const Triples::Equation equation = triples.of(line, pad);
      for (Eigen::Index i = 0; i < 3; ++i) {
        const double factor = noise * equation.weight * equation.slopes[i];
        side[pad - 1 + i] += factor * equation.excess;
        for (Eigen::Index j = 0; j < 3; ++j)
          matrix.coeffRef(pad - 1 + i, pad - 1 + j) += factor * equation.slopes[j];
      }
    }
  }
};

}  // namespace

float find_mip_dedx(const Sums& sums) {
  constexpr double reach = 0.2;
  constexpr double least_tracks = 20;
  if (sums.mip_dedx.empty()) return 0;
  const Peak peak = find_peak(sums.mip_dedx.data(), dedx_bins(), reach);
  return peak.entries < least_tracks ? 0 : static_cast<float>(std::exp(peak.place));
}

GainFit::GainFit(const Detector& detector, const Calibration& start, const Sums& of_digits)
    : detector_(detector),
      start_(start.gain),
      triples_(detector, gains_of(start, detector).values, of_digits),
      of_pads_(detector.n_sectors() * detector.rows.size() * detector.max_pads()),
      of_rows_(detector.n_sectors() * detector.rows.size()) {}

std::pair<double, double> GainFit::step_pads(const Sums& sums) {
  const auto max_pads = static_cast<size_t>(detector_.max_pads());
  std::vector<RowEquations> rows;
  rows.reserve(of_rows_.size());
  // For gains of variance g, and noise of variance v for each unit of weight, a pad's side has the variance
  // g sum(N^2) + v N, where the sum is over its line of the matrix N.
  double weight = 0;
  double noise = 0;
  double sides = 0;
  double squares = 0;
  double diagonal = 0;
  for (size_t line = 0; line < of_rows_.size(); ++line) {
    const RowEquations& row =
        rows.emplace_back(&sums.gains[line * max_pads * n_gain_sums], &of_pads_[line * max_pads],
                          detector_.rows[line % detector_.rows.size()].n_pads);
    weight += sums.rows[line * n_row_sums + own_weight];
    noise += sums.rows[line * n_row_sums + own_noise];
    sides += row.side.squaredNorm();
    squares += row.matrix.squaredNorm();
    diagonal += row.matrix.diagonal().sum();
  }
  std::fill(of_pads_.begin(), of_pads_.end(), 0);
  if (!(weight > 0 && squares > 0)) return {};
  noise /= weight;
  // Digits tell the variance better. The model of the tracks' noise is good to about a tenth, which matters
  // where the pads have few clusters.
  constexpr double noise_error = 0.1;
  constexpr double least_sigmas = 5;
  const bool by_digits = triples_.variance_error() > 0;
  const double variance = by_digits ? triples_.variance() : (sides - noise * diagonal) / squares;
  const double doubt =
      by_digits ? least_sigmas * triples_.variance_error() : noise_error * noise * diagonal / squares;
  if (variance < least_spread * least_spread + doubt) return {};

  double left = 0;
  double n_pads = 0;
  for (size_t line = 0; line < rows.size(); ++line) {
    RowEquations& row = rows[line];
    row.add(triples_, line, noise);
    row.matrix.diagonal().array() += noise / variance;
    const Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>, Eigen::Lower, Eigen::NaturalOrdering<int>>
        solver(row.matrix);
    Eigen::Map<Eigen::VectorXd>(&of_pads_[line * max_pads], row.side.size()) = solver.solve(row.side);
    left += noise * solver.vectorD().cwiseInverse().sum();
    n_pads += static_cast<double>(row.side.size());
  }
  return {std::sqrt(variance), std::sqrt(left / n_pads)};
}

std::pair<double, double> GainFit::step_rows(const Sums& sums) {
  constexpr double least_clusters = 30;
  // A row with under this share of the usual number has lost its tracks, and what it has left is odd.
  constexpr double least_share = 0.3;
  // A row gets the median of so many round it, which keeps the step from one stack to the next.
  constexpr size_t n_near = 25;
  constexpr double track_spread = 0.12;  // Of the dE/dx of those tracks, which all their rows share.
  const int n_rows = detector_.n_rows();
  const auto sum = [&](int sector, int row, RowSum which) {
    return sums.rows[(static_cast<size_t>(sector) * n_rows + row) * n_row_sums + which];
  };
  std::vector<double> measured(of_rows_.size(), NAN);
  std::vector<double> counts(of_rows_.size());
  for (size_t line = 0; line < counts.size(); ++line)
    counts[line] = sums.rows[line * n_row_sums + mip_clusters];
  const double enough = std::max(least_clusters, least_share * median_of(counts));
  counts.clear();
  for (int row = 0; row < n_rows; ++row) {
    std::vector<double> all;
    for (int sector = 0; sector < detector_.n_sectors(); ++sector) {
      if (sum(sector, row, mip_clusters) < enough) continue;
      const size_t line = static_cast<size_t>(sector) * n_rows + row;
      all.push_back(measured[line] =
                        of_rows_[line] + sum(sector, row, mip_side) / sum(sector, row, mip_weight));
      counts.push_back(sum(sector, row, mip_clusters));
    }
    const double mean =
        std::accumulate(all.begin(), all.end(), 0.0) / static_cast<double>(std::max<size_t>(all.size(), 1));
    for (int sector = 0; sector < detector_.n_sectors(); ++sector) measured[sector * n_rows + row] -= mean;
  }
  double squares = 0;
  for (int line = 0; line < static_cast<int>(measured.size()); ++line) {
    std::vector<double> near;
    const int row = line % n_rows;
    // The nearest first, on both sides in turn.
    for (int step = 0; std::abs(step) < n_rows && near.size() < n_near; step = step > 0 ? -step : 1 - step) {
      if (row + step < 0 || row + step >= n_rows) continue;
      // Pads of another size are most likely in another chamber.
      const bool is_alike = detector_.rows[row + step].pad_height == detector_.rows[row].pad_height;
      if (is_alike && std::isfinite(measured[line + step])) near.push_back(measured[line + step]);
    }
    of_rows_[line] = median_of(near);
    squares += of_rows_[line] * of_rows_[line];
  }
  // The clusters' own spread is about as much again, once several rows are taken together.
  const double error = 2 * track_spread / std::sqrt(std::max(median_of(counts), 1.0));
  const double variance = squares / static_cast<double>(std::max<size_t>(counts.size(), 1)) - error * error;
  const bool is_clear = 2 * counts.size() > of_rows_.size() && variance > least_spread * least_spread;
  for (double& gain : of_rows_) gain *= is_clear ? variance / (variance + error * error) : 0;
  return is_clear ? std::pair(std::sqrt(variance), error) : std::pair(0.0, 0.0);
}

Verdict GainFit::step(const Sums& sums, Calibration& calibration) {
  if (find_mip_dedx(sums) == 0 || sums.gains.empty())
    return {"gains", "they need more tracks, whose clusters have pads, charges and widths", Verdict::no_data};
  const auto [pad_spread, pad_error] = step_pads(sums);
  const auto [row_spread, row_error] = step_rows(sums);
  calibration.gain = start_;
  if (pad_spread + row_spread == 0)
    return {"gains", fmt::format("they show no spread above {:g} %", 100 * least_spread), Verdict::no_need};
  if (!calibration.gain) calibration.gain = gains_of({}, detector_);
  const auto max_pads = static_cast<size_t>(detector_.max_pads());
  for (size_t i = 0; i < of_pads_.size(); ++i) {
    float& gain = calibration.gain->values[i];
    gain = changed_gain(gain, of_pads_[i] + of_rows_[i / max_pads]);
  }
  const auto describe = [](double spread, double error, const char* between) {
    return spread == 0 ? fmt::format("no clear spread between {}", between)
                       : fmt::format("a spread of {:.1f} % between {}, each known to {:.1f} %", 100 * spread,
                                     between, 100 * error);
  };
  return {"gains",
          describe(pad_spread, pad_error, "pads") + "; " + describe(row_spread, row_error, "regions"),
          Verdict::found};
}

}  // namespace driftline::calibration
