#include "reco/cli/pictures/straw_scene.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/physics.hpp"

namespace driftline {

std::pair<double, double> put_straw_scene(const Drawing& drawing, const Tubes& tubes, const Frame& frame,
                                          std::optional<std::pair<double, double>> window) {
  const HostStrawHits& hits = *frame.straw_hits;
  const HostStrawTracks& tracks = *frame.straw_tracks;
  const auto [from, to] = window ? *window : busiest_window(hits.time.data(), hits.time.size(), 500);
  const size_t begin = std::lower_bound(hits.time.begin(), hits.time.end(), from) - hits.time.begin();
  const size_t end = std::upper_bound(hits.time.begin(), hits.time.end(), to) - hits.time.begin();

  std::vector<double> track_of(end - begin, -1);
  std::vector<float> shown;
  for (size_t t = 0; t < tracks.phi.size(); ++t) {
    bool seen = false;
    for (uint64_t k = tracks.hit_offsets[t]; k < tracks.hit_offsets[t + 1]; ++k) {
      const uint32_t hit = tracks.hit_index[k];
      if (hit < begin || hit >= end) continue;
      track_of[hit - begin] = static_cast<double>(shown.size()) / 4;
      seen = true;
    }
    const double curvature = bend_per_kg * frame.info.bz * tracks.q_over_pt[t];
    if (seen)
      append(shown, {frame.info.bz == 0 ? 0 : curvature, tracks.phi[t], tracks.tan_lambda[t],
                     tracks.time0[t] - from});
  }
  std::vector<float> all;
  for (size_t hit = begin; hit < end; ++hit) {
    const auto tube = std::partition_point(tubes.begin(), tubes.end(),
                                           [&](const Tube& t) { return t.number < hits.tube[hit]; });
    append(all, {static_cast<double>(tube - tubes.begin()), hits.time[hit] - from, track_of[hit - begin]});
  }
  const TubeOrder order(tubes);
  std::vector<float> wires;
  for (const Tube& tube : tubes) {
    const double z = tube.centre[2];
    append(wires, {tube.centre[0], tube.centre[1], z, tube.at(0, z + 1) - tube.centre[0],
                   tube.at(1, z + 1) - tube.centre[1], tube.skewed() ? 1.0 : 0.0});
  }
  drawing.put("tubes", wires, 6);
  drawing.put("hits", all, 3);
  drawing.put("tracks", shown, 4);
  drawing.put("ranges", {static_cast<float>(to - from), static_cast<float>(order.pitch)}, 2);
  drawing.put("time_label", fmt::format("ns after {}", from));
  return {from, to};
}

}  // namespace driftline
