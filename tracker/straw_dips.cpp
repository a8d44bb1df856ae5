// The skewlets on a track's circle vote on its dip.
#include "tracker/ballot.hpp"
#include "tracker/straws.hpp"

namespace driftline::tracker {
namespace {

struct FindDips {
  Bunches bunches;
  ConstSpan<GoodCandidate> tracks;
  Skewlets skewlets;
  float road;
  bool binned;
  Span<float> dips;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const StrawLayout& layout = bunches.layout;
    const GoodCandidate track = tracks[i];
    const Circle& circle = track.circle;
    const Surroundings near = bunches.around(track.pivot);
    Ballot<64> ballot(least_dip, most_dip);
    const auto test = [&](const Skewlet& skewlet, float time) {
      if (time + static_cast<float>(skewlet.earliest) < track.from ||
          time + static_cast<float>(skewlet.latest) > track.to || !circle.passes(skewlet.place, road))
        return;
      // A track that crosses the gap aslant meets the two lines away from their closest approach.
      const Flat normal = circle.normal(skewlet.place);
      const float z = skewlet.z + dot(normal, skewlet.gap) / (skewlet.twist * cross(skewlet.gap, normal));
      ballot.vote(z / circle.path_to(skewlet.place));
    };

    // A skewlet's bin is the tube of its first hit. Both strategies ask that this is near the circle.
    const float reach = road + layout.swing + layout.pitch;
    const float azimuth = azimuth_of(circle);
    for (int k = 0; k < skewlets.n_ranges; ++k) {
      const ConstSpan<Skewlet> all = skewlets.ranges[k].all;
      if (binned) {
        layout.each_tube_near(skewlets.ranges[k].layer, circle, azimuth, reach, [&](int tube, Flat /*wire*/) {
          near.each_hit(tube, track.from, track.to, [&](uint32_t hit, float time) {
            const Range own = skewlets.of_hit[hit];
            for (uint32_t s = own.begin; s < own.end; ++s) test(all[s], time);
          });
        });
        continue;
      }
      const double origin = bunches.times[track.pivot];
      const auto time_of = [&](int64_t s) { return bunches.times[all[s].hit]; };
      const auto too_early = [&](int64_t s) { return time_of(s) < origin + track.from - 1; };
      for (int64_t s = partition_point(int64_t{0}, all.size(), too_early);
           s < all.size() && time_of(s) <= origin + track.to + 1; ++s) {
        const uint32_t hit = all[s].hit;
        if (skewlets.of_hit[hit].end > 0 && circle.passes(layout.wires[bunches.tubes[hit]], reach))
          test(all[s], time_between(near.origin, tick_of(time_of(s))));
      }
    }
    dips[i] = ballot.votes() > 0 ? ballot.winner() : NAN;
  }
};

}  // namespace

ConstSpan<float> find_dips(const Context& context, const Bunches& bunches, ConstSpan<GoodCandidate> tracks,
                           const Skewlets& skewlets, Arena& arena) {
  const Span<float> dips = arena.take<float>(tracks.size());
  launch<Kernel::straw_search>(context.exec, "tracker::find_dips", tracks.size(),
                               FindDips{bunches, tracks, skewlets, context.settings.straws.road,
                                        context.exec.tuning.straws.binned, dips});
  return dips;
}

}  // namespace driftline::tracker
