#include <algorithm>

#include <fmt/format.h>
#include "calibration/solvers.hpp"

namespace driftline::calibration {

std::vector<Verdict> judge_pedestals(const Pedestals& pedestals, size_t n_samples) {
  constexpr float odd_factor = 3;  // On the usual noise, either way.
  const double noise = median_of({pedestals.noise.begin(), pedestals.noise.end()});
  const auto n_channels = static_cast<double>(pedestals.channel.size());
  const auto count = [&](const auto& is_odd) {
    return std::count_if(pedestals.noise.begin(), pedestals.noise.end(), is_odd);
  };
  return {{"pedestals",
           fmt::format("{} channels, with a median baseline of {:.4g} and a noise of {:.3g}; each baseline "
                       "is known to {:.2g}. "
                       "{} are far quieter, and may be dead; {} are far noisier",
                       n_channels, median_of({pedestals.baseline.begin(), pedestals.baseline.end()}), noise,
                       noise * std::sqrt(n_channels / static_cast<double>(n_samples)),
                       count([&](float own) { return odd_factor * own < noise; }),
                       count([&](float own) { return own > odd_factor * noise; })),
           Verdict::found}};
}

}  // namespace driftline::calibration
