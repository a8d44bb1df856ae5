// The sums for the attachment: how the charge falls along a track as its drift grows. Single clusters would
// not tell. Diffusion evens out the charges of adjacent rows, so the usual one grows with the drift, by as
// much as attachment takes. The sum over a block of rows is free of that. Its logarithm is fitted by the
// drift and by what else may change it: the path in a row, the crowd, and the block itself. One thread takes
// a track.
#include "calibration/steps.hpp"
#include "core/track/cluster_charge.hpp"

namespace driftline::calibration {
namespace {

struct SumTrends {
  Geometry geometry;
  SeenTracks seen;
  float threshold, attachment;
  bool continuous;
  Accumulators sums;

  struct Block {
    int n_hits;
    float charge, path, drift, density;
  };

  KOKKOS_FUNCTION int block_rows() const {
    constexpr int least_rows = 4;
    return math::max((geometry.n_rows + n_blocks - 1) / n_blocks, least_rows);
  }

  KOKKOS_FUNCTION void add(const TrackPoint& point, Block& block) const {
    constexpr float steepest = 0.7F;  // In sin(phi). Beyond it clusters fall apart.
    const uint32_t cluster = seen.hits.cluster[point.hit];
    if (math::fabs(point.sin_phi) > steepest || (seen.clusters.flags[cluster] & cluster_flag::edge) != 0)
      return;
    ++block.n_hits;
    block.charge += whole_charge(seen.clusters, cluster, threshold) * math::exp(attachment * point.drift);
    block.path += point.path;
    block.drift += point.drift;
    block.density += math::exp(seen.hits.log_density(point.hit));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (seen.traced.tracks[i].n_hits == 0 || (continuous && seen.table.collision[i] == no_collision)) return;
    Block blocks[n_blocks]{};
    const ConstSpan<TrackPoint> points = seen.traced.points.slice(seen.table.cluster_offsets, i);
    // The first and the last row may have only a part of the path.
    for (int k = 1; k + 1 < points.size(); ++k) {
      if (points[k].hit != no_hit) add(points[k], blocks[points[k].row / block_rows()]);
    }
    const auto n = static_cast<float>(block_rows());
    const auto each_whole_block = [&](const auto& visit) {
      for (int b = 0; b < n_blocks; ++b) {
        const Block& block = blocks[b];
        if (block.n_hits != block_rows()) continue;
        float columns[n_trend_columns] = {block.drift / (n * geometry.drift_length),
                                          math::log(block.path / n), block.density / n};
        columns[n_trends - n_blocks + b] = 1;
        columns[n_trends] = math::log(block.charge / block.path);
        visit(columns);
      }
    };
    float n_whole = 0;
    float totals[n_trend_columns]{};
    each_whole_block([&](const float* columns) {
      n_whole += 1;
      for (int a = 0; a < n_trend_columns; ++a) totals[a] += columns[a];
    });
    if (n_whole < 2) return;
    // Each track has a level of its own, so only what differs from its means counts.
    each_whole_block([&](const float* columns) {
      for (int a = 0; a < n_trend_columns; ++a) {
        for (int b = a; b < n_trend_columns && columns[a] != 0; ++b) {
          if (totals[b] != 0)
            sums.add(a * n_trend_columns + b, columns[a] * (columns[b] - totals[b] / n_whole));
        }
      }
    });
    sums.add(int64_t{n_trend_columns} * n_trend_columns, n_whole - 1);
  }
};

}  // namespace

void sum_trends(const Context& context, const SeenTracks& seen, const Accumulators& trends) {
  if (!has_shapes(seen.clusters)) return;
  launch<Kernel::walk_path>(context.exec, "calibration::sum_trends", seen.traced.tracks.size(),
                            SumTrends{context.geometry, seen, context.settings.dedx.threshold,
                                      context.conditions.attachment, context.frame.continuous, trends});
}

}  // namespace driftline::calibration
