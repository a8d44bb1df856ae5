// The steps of the neural cluster finder (docs/neural.md). It starts from the peaks and their moments.
#pragma once

#include "clusterer/neural/dense.hpp"
#include "clusterer/steps.hpp"
#include "core/parallel/cluster_rows.hpp"

namespace driftline::clusterer {

/// Clusters in the order of their peaks.
struct PeakClusters {
  ConstSpan<uint64_t> first;  ///< Where each tile starts, at its `output_rank`, and the end.
  Span<Cluster> clusters;
  Span<uint32_t> source;  ///< The digit at each one's peak, if there are labels.
  Span<TileDigit> peaks;  ///< Only for the neural finder.
};

/// The peaks of a run of slabs. The network takes them as one batch, in the order of their tiles.
struct PeakBatch {
  DigitTiles tiles;
  Geometry geometry;
  PeakClusters all;
  ConstSpan<uint64_t> before_tile;  ///< How many peaks the earlier tiles have.
  int first_slab, n_slabs;
  int64_t size;

  /// Those of a slab's rows from `lowest` to `highest` are successive samples.
  KOKKOS_FUNCTION Range samples(int slab, int lowest, int highest) const {
    return {first_sample(slab, lowest), first_sample(slab, highest + 1)};
  }

  /// Has the team call `visit(row, peak, sample)` for such samples. One row has too few to keep a GPU's team
  /// busy.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_peak(const Team& team, int slab, int lowest, Range samples,
                                             const Visit& visit) const {
    const int64_t first_rank = output_rank(tiles, geometry.n_rows, slab, 0);
    const int64_t row_ranks = output_rank(tiles, geometry.n_rows, slab, 1) - first_rank;
    int row = lowest;
    for (uint32_t sample = samples.begin + team.rank(); sample < samples.end; sample += team.size()) {
      while (sample >= first_sample(slab, row + 1)) ++row;
      visit(
          row,
          static_cast<int64_t>(all.first[first_rank + row * row_ranks]) + (sample - first_sample(slab, row)),
          sample);
    }
  }

 private:
  KOKKOS_FUNCTION uint32_t first_sample(int slab, int row) const {
    return static_cast<uint32_t>(before_tile[int64_t{slab} * geometry.n_rows + row] -
                                 before_tile[int64_t{first_slab} * geometry.n_rows]);
  }
};

/// What the moments make of a peak, as a regressor would give it.
struct Shape {
  float values[n_regressed];

  KOKKOS_FUNCTION Shape(const Cluster& cluster, TileDigit peak, int64_t first_bin)
      : values{static_cast<float>(cluster.pad - peak.pad() * position_scale) / position_scale,
               static_cast<float>(cluster.time - (first_bin + peak.bin()) * position_scale) / position_scale,
               static_cast<float>(cluster.sigma_pad) / width_scale,
               static_cast<float>(cluster.sigma_time) / width_scale,
               math::log(static_cast<float>(math::max(cluster.q_tot * adc_scale, 1)) /
                         static_cast<float>(math::max(peak.adc(), 1)))} {}
};

/// The network's input for each peak.
Samples gather_windows(const Context& context, const PeakBatch& batch, Precision precision, Arena& arena);

/// None, one or two clusters for each peak. If `windows` is not null, it is given the inputs and any outputs.
/// Without a network the clusters stay as they are. Waits.
PeakClusters apply_network(const Context& context, const DigitTiles& tiles, const PeakClusters& peaks,
                           const DeviceNetwork* network, Windows* windows, Arena& arena);

}  // namespace driftline::clusterer
