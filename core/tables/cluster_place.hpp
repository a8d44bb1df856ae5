// Where a stored cluster is, in a detector without distortions.
#pragma once

#include <algorithm>

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// Its sector x rows + row.
inline int sector_row_of(const HostClusters& clusters, uint64_t cluster) {
  const HostColumn<uint64_t>& offsets = clusters.row_offsets;
  return static_cast<int>(std::upper_bound(offsets.begin(), offsets.end(), cluster) - offsets.begin()) - 1;
}

struct ClusterPlace {
  Planar global;
  double z;
  double pad, time;
};

/// It works out whichever of its position, or its pad and time, the table lacks.
inline ClusterPlace place_cluster(const Detector& detector, const HostClusters& clusters, int sector_row,
                                  uint64_t cluster, double collision_time = 0) {
  const int sector = sector_row / detector.n_rows();
  const int row = sector_row % detector.n_rows();
  const double side = detector.side(sector);
  const Planar to_global = std::polar(1.0, detector.alpha(sector));
  if (!clusters.x.empty()) {
    const Planar global(clusters.x[cluster], clusters.y[cluster]);
    const double z = clusters.z[cluster];
    return {global, z, detector.pad_at(sector, row, global * std::conj(to_global)),
            (detector.drift_length - side * z) / detector.cm_per_time_bin};
  }
  const double pad = static_cast<double>(clusters.pad[cluster]) / position_scale;
  const double time = static_cast<double>(clusters.time[cluster]) / position_scale;
  return {detector.place_of(sector, row, pad) * to_global,
          side * (detector.drift_length - (time - collision_time) * detector.cm_per_time_bin), pad, time};
}

/// For a frame that has not stored its positions. In a continuous one, a cluster on no track has no z.
HostClusterPositions place_all_clusters(const Detector& detector, const Frame& frame);

}  // namespace driftline
