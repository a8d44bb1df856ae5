#include "validation/qa/residuals.hpp"

#include <cmath>
#include <complex>

#include "core/base/physics.hpp"

namespace driftline::validation {

std::optional<Residuals> residuals(const HostTracks& tracks, size_t track, const HostParticles& particles,
                                   size_t particle, double bz, double z_shift) {
  constexpr double max_distance = 5;
  const std::complex<double> to_frame = std::polar(1.0, -double{tracks.alpha[track]});
  const auto point = std::complex<double>(particles.ref_x[particle], particles.ref_y[particle]) * to_frame;
  const auto momentum =
      std::complex<double>(particles.ref_px[particle], particles.ref_py[particle]) * to_frame;
  if (!(std::abs(point - std::complex<double>(tracks.x[track], tracks.y[track])) < max_distance))
    return std::nullopt;

  // Over so short a step the chord serves for the arc, and only the direction's error adds to the position's.
  const double dx = point.real() - tracks.x[track];
  const double from = std::asin(tracks.sin_phi[track]);
  const double to = std::asin(tracks.sin_phi[track] + bend_per_kg * bz * tracks.q_over_pt[track] * dx);
  const double middle = (from + to) / 2;
  const double path = dx / std::cos(middle);
  const double lever = dx / std::pow(std::cos(middle), 3);
  const auto cov = [&](int i, int j) {
    return double{tracks.covariance[track * covariance_terms + i * (i + 1) / 2 + j]};
  };
  const double pt = std::abs(momentum);
  return Residuals{{tracks.y[track] + dx * std::tan(middle) - point.imag(),
                    tracks.z[track] - z_shift + path * tracks.tan_lambda[track] - particles.ref_z[particle],
                    to - std::arg(momentum), tracks.tan_lambda[track] - particles.ref_pz[particle] / pt,
                    bz != 0 ? tracks.q_over_pt[track] * pt / particles.charge[particle] - 1 : NAN},
                   {std::sqrt(cov(0, 0) + lever * (2 * cov(2, 0) + lever * cov(2, 2))),
                    std::sqrt(cov(1, 1) + path * (2 * cov(3, 1) + path * cov(3, 3))),
                    std::sqrt(cov(2, 2)) / std::cos(to), std::sqrt(cov(3, 3)), std::sqrt(cov(4, 4)) * pt}};
}

}  // namespace driftline::validation
