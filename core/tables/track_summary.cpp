#include "core/tables/track_summary.hpp"

#include <cmath>

#include "core/base/physics.hpp"
#include "core/detector/detector.hpp"

namespace driftline {

TrackSummary summarise_track(const HostTracks& tracks, size_t track, double bz) {
  const double alpha = tracks.alpha[track];
  const Planar first = Planar(tracks.x[track], tracks.y[track]) * std::polar(1.0, alpha);
  const double heading = std::remainder(alpha + std::asin(tracks.sin_phi[track]), 2 * M_PI);
  TrackSummary summary{{}, 0, 0, 0, 0, 0, first.real(), first.imag(), tracks.z[track], heading};
  double q_over_pt = tracks.q_over_pt[track];
  double tan_lambda = tracks.tan_lambda[track];
  if (tracks.beam_phi.empty()) {
    const double curvature = bend_per_kg * bz * q_over_pt;
    const Planar seen = first * std::polar(1.0, -heading);  // Along the flight, and to its left.
    const Planar bent = Planar(1 + curvature * seen.imag(), curvature * seen.real());
    const double arc = curvature == 0 ? seen.real() : std::arg(bent) / curvature;
    summary.phi = std::remainder(heading - std::arg(bent), 2 * M_PI);
    summary.d0 = (2 * seen.imag() + curvature * std::norm(seen)) / (1 + std::abs(bent));
    summary.z0 = summary.z - arc * tan_lambda;
  } else {
    q_over_pt = tracks.beam_q_over_pt[track];
    tan_lambda = tracks.beam_tan_lambda[track];
    summary.phi = tracks.beam_phi[track];
    summary.d0 = tracks.beam_d0[track];
    summary.z0 = tracks.beam_z[track];
  }
  summary.eta = std::asinh(tan_lambda);
  if (q_over_pt != 0) {
    summary.pt = 1 / std::fabs(q_over_pt);
    summary.charge = q_over_pt > 0 ? 1 : -1;
  }
  return summary;
}

}  // namespace driftline
