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

  /// Those of one tile.
  struct Run {
    int64_t first_peak;
    uint32_t first_sample;
    int size;
  };

  KOKKOS_FUNCTION Run run(int slab, int row) const {
    const int64_t tile = int64_t{slab} * geometry.n_rows + row;
    return {static_cast<int64_t>(all.first[output_rank(tiles, geometry.n_rows, slab, row)]),
            static_cast<uint32_t>(before_tile[tile] - before_tile[int64_t{first_slab} * geometry.n_rows]),
            static_cast<int>(before_tile[tile + 1] - before_tile[tile])};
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
Samples gather_windows(const Context& context, const PeakBatch& batch, Arena& arena);

/// None, one or two clusters for each peak. If `windows` is not null, it is given the inputs and any outputs.
/// Without a network the clusters stay as they are. Waits.
PeakClusters apply_network(const Context& context, const DigitTiles& tiles, const PeakClusters& peaks,
                           const DeviceNetwork* network, Windows* windows, Arena& arena);

}  // namespace driftline::clusterer
