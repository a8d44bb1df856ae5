#include "core/tables/cluster_place.hpp"

#include <cmath>

namespace driftline {

HostClusterPositions place_all_clusters(const Detector& detector, const Frame& frame) {
  const HostClusters& clusters = *frame.clusters;
  std::vector<double> collision_times(clusters.row_offsets.back(), frame.info.continuous ? NAN : 0);
  if (frame.tracks && frame.info.continuous) {
    const HostTracks& tracks = *frame.tracks;
    for (size_t track = tracks.time0.size(); track-- > 0;) {
      for (uint64_t k = tracks.cluster_offsets[track]; k < tracks.cluster_offsets[track + 1]; ++k)
        collision_times[tracks.cluster_index[k]] = tracks.time0[track];
    }
  }
  HostClusterPositions positions;
  for (int key = 0; key < detector.n_sectors() * detector.n_rows(); ++key) {
    for (uint64_t i = clusters.row_offsets[key]; i < clusters.row_offsets[key + 1]; ++i) {
      const ClusterPlace place = place_cluster(detector, clusters, key, i, collision_times[i]);
      positions.x.push_back(static_cast<float>(place.global.real()));
      positions.y.push_back(static_cast<float>(place.global.imag()));
      positions.z.push_back(static_cast<float>(place.z));
      positions.sector.push_back(detector.numbering.sectors[key / detector.n_rows()]);
      positions.row.push_back(detector.numbering.first_row + key % detector.n_rows());
    }
  }
  return positions;
}

}  // namespace driftline
