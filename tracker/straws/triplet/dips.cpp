// The dip of each track of triplet mode. A track from the origin has z = tan(lambda) x its path across the
// beam, so each skewlet that lies on its circle, and in its span of time, gives one value of tan(lambda).
// Many are chance crossings, so the values vote rather than being averaged. One thread takes one track, and
// tests either all the skewlets near it in time or only those in the bins of azimuth that it crosses.
#include "tracker/straws.hpp"
#include "tracker/straws/ballot.hpp"

namespace driftline::tracker {
namespace {

struct FindDips {
  /// Bins of 1/8 in tan(lambda), about the resolution that wires without drift distances give.
  static constexpr int dip_bins = 64;

  HitTimes times;
  ConstSpan<StrawLayer> layers;
  ConstSpan<GoodCandidate> tracks;
  Skewlets skewlets;
  float road, swing;
  bool binned;
  Span<float> dips;

  /// The blocks that have hits in a span of time round one hit.
  KOKKOS_FUNCTION Range blocks_in_time(uint32_t hit, double from, double to) const {
    constexpr int64_t size = Skewlets::block_hits;
    Range blocks{hit / Skewlets::block_hits, hit / Skewlets::block_hits + 1};
    while (blocks.begin > 0 && times[blocks.begin * size - 1] >= from) --blocks.begin;
    while (blocks.end * size < times.size() && times[blocks.end * size] <= to) ++blocks.end;
    return blocks;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int n = Skewlets::azimuth_bins;
    const GoodCandidate track = tracks[i];
    const Circle& circle = track.circle;
    const double origin = times[track.pivot];
    Ballot<dip_bins> ballot;
    ballot.set_range(least_dip, most_dip);
    const auto test = [&](const Skewlet& skewlet) {
      if (!circle.passes(skewlet.place, road)) return;
      const auto time = static_cast<float>(times[skewlet.hit] - origin);
      if (time + static_cast<float>(skewlet.earliest) < track.from ||
          time + static_cast<float>(skewlet.latest) > track.to)
        return;
      // A track that crosses the gap aslant meets the two lines away from their closest approach.
      const Flat normal = circle.normal(skewlet.place);
      const float z = skewlet.z + dot(normal, skewlet.gap) / (skewlet.twist * cross(skewlet.gap, normal));
      ballot.vote(z / circle.path_to(skewlet.place));
    };

    const Range blocks = blocks_in_time(track.pivot, origin + track.from, origin + track.to);
    const float azimuth = azimuth_of(circle);
    for (int k = 0; k < skewlets.n_ranges; ++k) {
      const Skewlets::Between& range = skewlets.ranges[k];
      const Crossing<n> bins(circle, azimuth, road, math::max(layers[range.first_layer].r_min - swing, road),
                             layers[range.last_layer].r_max + swing);
      for (int64_t block = blocks.begin; block < blocks.end; ++block) {
        const ConstSpan<uint32_t> offsets = range.offsets.part(block * n, n + 1);
        const uint32_t size = offsets[n] - offsets[0];
        const uint32_t begin = offsets[binned ? bins.begin : 0];
        const uint32_t end = binned ? offsets[bins.end] + (bins.wraps ? size : 0) : offsets[n];
        for (uint32_t s = begin; s < end; ++s) test(range.all[s < offsets[n] ? s : s - size]);
      }
    }
    dips[i] = ballot.votes() > 0 ? ballot.winner() : NAN;
  }
};

}  // namespace

ConstSpan<float> find_dips(const Context& context, const Bunches& bunches, ConstSpan<GoodCandidate> tracks,
                           const Skewlets& skewlets, Arena& arena) {
  const Span<float> dips = arena.take<float>(tracks.size());
  launch<Kernel::straw_search>(
      context.exec, "tracker::find_dips", tracks.size(),
      FindDips{bunches.times, bunches.layout.layers, tracks, skewlets, context.settings.straws.road,
               bunches.layout.swing, context.exec.tuning.straws.binned, dips});
  return dips;
}

}  // namespace driftline::tracker
