// How far a track's own hits scatter, against what their errors say. The model of the errors cannot know
// every gas and every readout, and hits that come as bare positions have only a typical error. So the pass
// before the last fit sums the squared pulls of each coordinate, and the last fit scales the hits' variances
// by their mean. Scattering in the gas is not scaled, so it keeps its true weight against the hits.
#pragma once

#include "merger/steps.hpp"

namespace driftline::merger {

class Scatter {
 public:
  /// `crowding` is the factor that the last fit puts on the hit's variances.
  KOKKOS_FORCEINLINE_FUNCTION void add(const Visit& visit, Floats crowding) {
    constexpr float most_pull2 = 9;  // An outlier counts as no more.
    const Points& seen = visit.measured;
    const Points& expected = visit.expected;
    y_ += pick(
        visit.taken,
        math::min(math::square(seen.y - expected.y) / (crowding * seen.var_y + expected.var_y), most_pull2),
        0.0F);
    z_ += pick(
        visit.taken,
        math::min(math::square(seen.z - expected.z) / (crowding * seen.var_z + expected.var_z), most_pull2),
        0.0F);
  }

  KOKKOS_FUNCTION void store(int l, int n_hits, WorkingTrack& track) const {
    track.scatter_y = factor(lane(y_, l), n_hits - 3);
    track.scatter_z = factor(lane(z_, l), n_hits - 2);
  }

 private:
  KOKKOS_FUNCTION static float factor(float sum, int freedom) {
    constexpr float usual_pull2 =
        0.88F;                       // In the simulated ALICE frames that the other factors were chosen on.
    constexpr float prior_hits = 4;  // So many usual ones steady a short track.
    constexpr float least = 0.1F;
    constexpr float most = 3;
    return math::clamp(
        (sum / usual_pull2 + prior_hits) / (static_cast<float>(math::max(freedom, 0)) + prior_hits), least,
        most);
  }

  Floats y_ = 0.0F, z_ = 0.0F;
};

/// The factors of a pack's tracks.
struct Scatters {
  Floats y, z;

  KOKKOS_FORCEINLINE_FUNCTION Scatters(const Pack& pack, ConstSpan<WorkingTrack> tracks)
      : y(pack.load<float>([&](uint32_t k) { return tracks[k].scatter_y; })),
        z(pack.load<float>([&](uint32_t k) { return tracks[k].scatter_z; })) {}

  KOKKOS_FORCEINLINE_FUNCTION Points scaled(const Points& point) const {
    return {point.y, point.z, y * point.var_y, z * point.var_z};
  }

  /// A stored chi2 is against the model's errors, so that it still shows a poor fit.
  KOKKOS_FORCEINLINE_FUNCTION Floats unscaled(Floats chi2) const { return chi2 * (0.5F * (y + z)); }
};

}  // namespace driftline::merger
