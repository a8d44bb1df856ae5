// dE/dx: the mean of the lower part of a track's charges per cm, which cuts off the Landau tail.
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// With fewer clean clusters than this, a track has no dE/dx.
constexpr int least_samples = 8;

/// The mean of the lowest `fraction` of the samples. The cut is found by bisection, so nothing is sorted.
KOKKOS_FUNCTION float truncated_mean(ConstSpan<float> samples, float fraction) {
  const float wanted = fraction * static_cast<float>(samples.size());
  float low = 1e30F;
  float high = 0;
  for (int i = 0; i < samples.size(); ++i) {
    low = math::min(low, samples[i]);
    high = math::max(high, samples[i]);
  }
  for (int step = 0; step < 10; ++step) {
    const float middle = math::sqrt(low * high);
    int below = 0;
    for (int i = 0; i < samples.size(); ++i) below += samples[i] < middle ? 1 : 0;
    (static_cast<float>(below) < wanted ? low : high) = middle;
  }
  // What the samples below the cut lack in number is made up at the cut itself.
  float shortfall = 0;
  for (int i = 0; i < samples.size(); ++i) shortfall += math::max(low - samples[i], 0.0F);
  return low - shortfall / wanted;
}

struct MeasureLoss {
  Navigator navigator;
  Clusters clusters;
  ConstSpan<Track> tracks;
  ConstSpan<uint64_t> offsets;
  DedxSettings settings;
  Span<float> samples, dedx;

  /// A bell loses threshold x 2 pi x its two widths to zero suppression, whatever its height. The measured
  /// widths have been cut by the same threshold, hence the floor under them.
  KOKKOS_FUNCTION float whole_charge(uint32_t cluster) const {
    constexpr float width_floor = 0.2F;
    const float pad =
        math::square(static_cast<float>(clusters.sigma_pad[cluster]) / width_scale) + width_floor;
    const float time =
        math::square(static_cast<float>(clusters.sigma_time[cluster]) / width_scale) + width_floor;
    return static_cast<float>(clusters.q_tot[cluster]) +
           settings.threshold * 2 * math::pi * math::sqrt(pad * time);
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr uint8_t unclean = cluster_flag::edge | cluster_flag::split_pad | cluster_flag::split_time;
    const Path path = tracks[i].path;
    const Span<float> own = samples.part(static_cast<int64_t>(offsets[i]), tracks[i].n_hits);
    Pose pose = tracks[i].inner;
    const float secant_lambda = math::sqrt(1 + math::square(pose.state.tan_lambda));
    int n = 0;
    for (int row = path.first_row; row <= path.last_row(); ++row) {
      if (path[row] == no_hit) continue;
      const uint32_t cluster = navigator.hits.cluster[path[row]];
      if ((clusters.flags[cluster] & unclean) != 0 || !navigator.move_to_hit(pose, {}, row, path[row]))
        continue;
      const float length = navigator.geometry.rows[row].pad_height * secant_lambda / pose.state.cos_phi();
      own[n++] = math::max(whole_charge(cluster) / length, 1e-3F);
    }
    dedx[i] = n < least_samples ? 0 : truncated_mean(own.part(0, n), settings.fraction);
  }
};

}  // namespace

ConstSpan<float> measure_dedx(const Context& context, const Clusters& clusters, const Hits& hits,
                              ConstSpan<Track> tracks, const Trails& trails, Arena& arena) {
  const Span<float> dedx = filled(context.exec, arena, tracks.size(), 0.0F);
  if (clusters.q_tot.empty() || clusters.sigma_pad.empty() || clusters.sigma_time.empty() ||
      clusters.flags.empty())
    return dedx;
  Arena scratch(context.pool);
  launch<Kernel::fit_path>(
      context.exec, "merger::measure_dedx", tracks.size(),
      MeasureLoss{make_fit_navigator(context, hits), clusters, tracks, trails.offsets, context.settings.dedx,
                  scratch.take<float>(trails.clusters.size()), dedx});
  return dedx;
}

}  // namespace driftline::merger
