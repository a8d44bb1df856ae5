// Chi2 alone would not do. A distorted track is cut into pieces that each fit well, but those no longer
// point to the beam line.
#include "reco/job/fit_health.hpp"

#include <fmt/format.h>
#include "core/base/physics.hpp"
#include "core/tables/track_summary.hpp"

namespace driftline {
namespace {

/// The error of d0, from those of y, sin(phi) and q/pT as if they all added up.
double most_d0_error(const HostTracks& tracks, size_t i, float bz) {
  const float* covariance = &tracks.covariance[i * covariance_terms];
  const double x = tracks.x[i];
  return std::sqrt(covariance[0]) + x * std::sqrt(covariance[5]) +
         std::fabs(bend_per_kg * bz) * x * x / 2 * std::sqrt(covariance[covariance_terms - 1]);
}

}  // namespace

void count_suspect_tracks(const Detector& detector, const Frame& result,
                          std::map<std::string, size_t>& counts) {
  constexpr double stiff = 0.5;    // GeV/c. A softer track scatters too much before the gas.
  constexpr double poor_chi2 = 2;  // For each degree of freedom.
  // As shares of the first row's x. Material moves a primary by less, and a distortion by no more.
  constexpr double near = 0.015;
  constexpr double far = 0.2;
  constexpr double least_sigmas = 2;
  if (!result.tracks) return;
  const HostTracks& tracks = *result.tracks;
  const double radius = detector.rows.front().x;
  for (size_t i = 0; i < tracks.x.size(); ++i) {
    if (2 * (tracks.cluster_offsets[i + 1] - tracks.cluster_offsets[i]) < detector.rows.size() ||
        std::fabs(tracks.q_over_pt[i]) * stiff > 1)
      continue;
    ++counts["long_tracks"];
    if (tracks.chi2[i] > poor_chi2 * tracks.ndf[i]) ++counts["poor_fits"];
    const double miss = std::fabs(summarise_track(tracks, i, result.info.bz).d0);
    if (miss > near * radius && miss < far * radius &&
        miss > least_sigmas * most_d0_error(tracks, i, result.info.bz))
      ++counts["beside_beam"];
  }
}

std::string describe_suspect_tracks(std::map<std::string, size_t> counts) {
  constexpr size_t least_tracks = 100;
  // Decays give about a sixth.
  constexpr double most_share = 0.4;
  const size_t n = counts["long_tracks"];
  for (const auto& [name, fault] :
       {std::pair{"beside_beam", "narrowly miss the beam line, as in a distorted detector"},
        std::pair{"poor_fits", "have over twice the expected chi2"}}) {
    const double share = static_cast<double>(counts[name]) / static_cast<double>(std::max<size_t>(n, 1));
    if (n >= least_tracks && share > most_share)
      return fmt::format("{:.0f} % of its long, stiff tracks {}; `reco monitor` looks for the cause",
                         100 * share, fault);
  }
  return "";
}

}  // namespace driftline
