// Electrons drift in small groups. Each group diffuses, is spread by the pad response, lands on one pad, and
// gives a Gaussian pulse there. A single electron's gain is exponential.
#include "validation/simulation/modules/chamber_digitiser.hpp"

#include <algorithm>

namespace driftline::validation {

void ChamberDigitiser::add(Vec from, Vec to, double electrons, int32_t particle, Random& random) {
  constexpr double most_groups = 24;  // More only take longer: the pads already see their mean.
  const Chamber& chamber = *detector_.chamber;
  const Gas& gas = detector_.gas;
  const Response& response = detector_.response;
  const double n_groups = std::min(std::floor(electrons + random.flat()), most_groups);
  const double size = std::max(electrons / most_groups, 1.0);
  for (int group = 0; group < n_groups; ++group) {
    const Vec place = from + static_cast<float>(random.flat()) * (to - from);
    const auto module = std::find_if(chamber.modules.begin(), chamber.modules.end(),
                                     [&](const Module& each) { return each.depth(place) > 0; });
    if (module == chamber.modules.end()) continue;
    const Vec local = module->to_local(place);
    const double across =
        std::hypot(gas.diffusion_transverse * std::sqrt(local.z), response.pad_spread * chamber.pad_width);
    const double u = local.x + across * random.gauss();
    const double v = local.y + across * random.gauss();
    const double drift = local.z + gas.diffusion_longitudinal * std::sqrt(local.z) * random.gauss();
    const double gain = 1 + (random.exponential() - 1) / std::sqrt(size);
    if (const std::optional<uint32_t> channel = pads_.channel_at(module - chamber.modules.begin(), u, v)) {
      add_pulse(*channel, chamber.electronics.time_offset + drift / detector_.cm_per_time_bin,
                size * gain * response.adc_per_electron, particle);
    }
  }
}

void ChamberDigitiser::add_pulse(uint32_t channel, double bin, double charge, int32_t particle) {
  constexpr double reach = 3.5;  // sigmas
  const double sigma = detector_.response.shaping;
  const int time_bins = detector_.chamber->electronics.time_bins;
  const auto end =
      std::min<int64_t>(std::llround(bin + reach * sigma) + 1, time_bins > 0 ? time_bins : max_time_bins);
  const auto below = [&](int64_t time) {
    return std::erf((static_cast<double>(time) - 0.5 - bin) / (M_SQRT2 * sigma)) / 2;
  };
  for (int64_t time = std::max(std::llround(bin - reach * sigma), 0LL); time < end; ++time) {
    Sample& sample = samples_[{channel, static_cast<uint32_t>(time)}];
    const double part = charge * (below(time + 1) - below(time));
    sample.total += part;
    sample.of_latest = part + (sample.latest == particle ? sample.of_latest : 0);
    sample.latest = particle;
    if (sample.of_latest <= sample.of_largest) continue;
    sample.of_largest = sample.of_latest;
    sample.largest = particle;
  }
}

HostChannelDigits ChamberDigitiser::read_out(Random& random) const {
  const Electronics& electronics = detector_.chamber->electronics;
  const Response& response = detector_.response;
  HostChannelDigits digits;
  for (const auto& [cell, sample] : samples_) {
    const double signal = std::round(sample.total + electronics.noise * random.gauss());
    if (signal <= 0 || signal < electronics.threshold) continue;
    digits.channel.push_back(cell.first);
    digits.time.push_back(cell.second);
    digits.adc.push_back(static_cast<float>(std::min(response.pedestal + signal, response.full_scale)));
    digits.particle.push_back(sample.largest);
  }
  return digits;
}

}  // namespace driftline::validation
