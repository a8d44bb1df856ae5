// How a fitted state becomes a row of the track table.
#pragma once

#include "core/track/navigator.hpp"
#include "core/track/track.hpp"

namespace driftline::merger {

/// As the lower triangle of the track table.
KOKKOS_INLINE_FUNCTION void store_covariance(const Covariance<float>& c, float* to) {
  const float triangle[covariance_terms] = {c.y_y,     0,     c.z_z, c.y_sin, 0, c.sin_sin, 0, c.z_tan, 0,
                                            c.tan_tan, c.y_q, 0,     c.sin_q, 0, c.q_q};
  for (int k = 0; k < covariance_terms; ++k) to[k] = triangle[k];
}

/// A number for each of a track's five parameters.
struct PerParameter {
  float y, z, sin, tan, q;
};

/// The filter takes the rows as independent. But diffusion carries charge between them, and a neighbour pulls
/// at several in the same way. So the fitted errors are scaled, the more the more crowded a track's
/// surroundings.
class ErrorWidening {
 public:
  explicit ErrorWidening(const ErrorSettings& e)
      : occupancy_(e.occupancy),
        base_{e.track_y, e.track_z, e.track_sin_phi, e.track_tan_lambda, e.track_q_over_pt},
        crowded_{e.crowded_y, e.crowded_z, e.crowded_sin_phi, e.crowded_tan_lambda, e.crowded_q_over_pt},
        alone_(factors(0)) {}

  /// Among so many hits for each cm^2 of a row.
  KOKKOS_FUNCTION Covariance<float> operator()(const Covariance<float>& c, float density) const {
    return scaled(c, factors(occupancy_ * density));
  }

  /// At a track's outer end, where there is no crowd to speak of.
  KOKKOS_FUNCTION Covariance<float> operator()(const Covariance<float>& c) const { return scaled(c, alone_); }

 private:
  KOKKOS_FUNCTION PerParameter factors(float crowding) const {
    return {math::sqrt(base_.y + crowded_.y * crowding), math::sqrt(base_.z + crowded_.z * crowding),
            math::sqrt(base_.sin + crowded_.sin * crowding), math::sqrt(base_.tan + crowded_.tan * crowding),
            math::sqrt(base_.q + crowded_.q * crowding)};
  }

  KOKKOS_FUNCTION static Covariance<float> scaled(const Covariance<float>& c, const PerParameter& by) {
    const auto [y, z, sin, tan, q] = by;
    return {c.y_y * y * y, c.y_sin * y * sin, c.sin_sin * sin * sin, c.y_q * y * q,        c.sin_q * sin * q,
            c.q_q * q * q, c.z_z * z * z,     c.z_tan * z * tan,     c.tan_tan * tan * tan};
  }

  float occupancy_;
  PerParameter base_, crowded_;  ///< Of variances.
  PerParameter alone_;           ///< Of errors.
};

/// Writes a fitted track into row i, with its z for a collision at `ticks`.
KOKKOS_INLINE_FUNCTION void store_inner_state(const Navigator& navigator, const WorkingTrack& track,
                                              double ticks, const ErrorWidening& widened,
                                              const TrackTable<Span>& out, int64_t i) {
  const Geometry& geometry = navigator.geometry;
  const Hits& hits = navigator.hits;
  TrackState state = track.inner.state;
  if (!hits.off_row.empty()) {
    propagate(state, state.x + hits.off_row[track.path.hits[0]], navigator.medium.bend, Material<float>{},
              navigator.max_sin);
  }
  const float shift =
      static_cast<float>(ticks - static_cast<double>(track.inner.origin)) * geometry.cm_per_tick;
  out.time0[i] = (ticks - static_cast<double>(hits.trigger_time)) / position_scale;
  out.alpha[i] = geometry.alpha(track.inner.sector);
  out.x[i] = state.x;
  out.y[i] = state.y;
  out.z[i] = state.z + geometry.side(track.inner.sector) * shift;
  out.sin_phi[i] = state.sin_phi;
  out.tan_lambda[i] = state.tan_lambda;
  store_covariance(widened(state.cov, math::exp(hits.log_density(track.path.hits[0]))),
                   &out.covariance[i * covariance_terms]);
  out.q_over_pt[i] = state.q_over_pt;
  out.chi2[i] = track.chi2;
  out.ndf[i] = 2 * track.n_hits - (navigator.medium.has_field() ? 5 : 4);
}

}  // namespace driftline::merger
