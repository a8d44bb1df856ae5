// Dead pads, hot pads and gains of a TPC of modules. It has no like sectors, so a pad is judged against a
// patch of pads round it. What changes from patch to patch thus stays.
#include <fmt/format.h>

#include <algorithm>

#include "calibration/modules/module_sums.hpp"

namespace driftline::calibration {
namespace {

using Patch = std::vector<uint32_t>;

/// The channels that are not known to be dead.
std::vector<Patch> make_patches(const Chamber& chamber, const std::vector<float>& gain) {
  constexpr float side = 6;  // Pads.
  std::map<std::tuple<int, int64_t, int64_t>, Patch> by_place;
  for (const PadStrip& strip : chamber.strips) {
    for (uint32_t pad = 0; pad < strip.n_pads; ++pad) {
      if (gain[strip.first_channel + pad] == 0) continue;
      const Vec centre = strip.centre(static_cast<float>(pad));
      const Module& module = chamber.modules[strip.module];
      by_place[{strip.module, static_cast<int64_t>((centre.x - module.low_u) / (side * chamber.pad_width)),
                static_cast<int64_t>((centre.y - module.low_v) / (side * chamber.pad_height))}]
          .push_back(strip.first_channel + pad);
    }
  }
  std::vector<Patch> patches;
  patches.reserve(by_place.size());
  for (auto& [place, patch] : by_place) patches.push_back(std::move(patch));
  return patches;
}

/// Sets their gains to 0.
std::vector<Verdict> mark_bad_channels(const std::vector<Patch>& patches, const ModuleSums& sums,
                                       std::vector<float>& gain) {
  // A live pad that expects so many pulses has none once in 160,000 times.
  constexpr double least_pulses = 12;
  // A hot pad has so many times the usual pulses on no track, and so many more.
  constexpr double hot_factor = 10;
  constexpr double hot_excess = 20;
  size_t n_pads = 0;
  size_t n_unsure = 0;
  size_t n_dead = 0;
  size_t n_hot = 0;
  for (const Patch& patch : patches) {
    std::vector<double> all;
    std::vector<double> astray;
    for (const uint32_t channel : patch) {
      astray.push_back(static_cast<double>(sums.channels[channel].astray));
      all.push_back(astray.back() + static_cast<double>(sums.channels[channel].on_tracks));
    }
    // The lower quartile, as a beam may light only a part of the patch.
    std::vector<double> sorted = all;
    std::sort(sorted.begin(), sorted.end());
    const bool is_busy = sorted[sorted.size() / 4] >= least_pulses;
    const double most_astray = hot_factor * median_of(astray) + hot_excess;
    n_pads += patch.size();
    n_unsure += is_busy ? 0 : patch.size();
    for (size_t k = 0; k < patch.size(); ++k) {
      const bool is_dead = is_busy && all[k] == 0;
      const bool is_hot = astray[k] > most_astray && 2 * astray[k] > all[k];
      n_dead += is_dead ? 1 : 0;
      n_hot += is_hot ? 1 : 0;
      if (is_dead || is_hot) gain[patch[k]] = 0;
    }
  }
  return judge_bad_pads(n_pads, n_unsure, n_dead, n_hot);
}

/// Each pad's mean log charge, against its patch's. The two halves of the events share only the gains, so
/// their product tells the spread of those, and their difference the noise. Wiener's filter does the rest.
Verdict fit_channel_gains(const std::vector<Patch>& patches, const ModuleSums& sums,
                          std::vector<float>& gain) {
  constexpr double clear_sigmas = 3;
  // Pads differ in more than their gain, such as their size and the tracks that they see.
  constexpr double least_channel_spread = 0.05;
  std::vector<std::array<ModuleSums::Charges, 2>> excess(gain.size());
  ModuleSums::Charges all;
  for (const Patch& patch : patches) {
    for (size_t half = 0; half < 2; ++half) {
      ModuleSums::Charges usual;
      for (const uint32_t channel : patch) {
        if (gain[channel] > 0) excess[channel][half] = sums.channels[channel].halves[half];
        usual = {usual.weight + excess[channel][half].weight, usual.sum + excess[channel][half].sum};
      }
      if (usual.weight == 0) continue;
      for (const uint32_t channel : patch)
        excess[channel][half].sum -= excess[channel][half].weight * usual.sum / usual.weight;
      all = {all.weight + usual.weight, all.sum + usual.sum};
    }
  }
  HalfSums halves;
  // How quickly a mean follows the log gain.
  const double slope =
      (sums.unclipped + sums.by_weight.sum - sums.by_weight.weight * all.sum / all.weight) / all.weight;
  for (const auto& [a, b] : excess) halves.add(a.weight, a.sum, b.weight, b.sum, slope * slope);
  if (!(halves.variance_error() > 0)) return {"gains", "they need more tracks", Verdict::no_data};
  const double variance = halves.variance();
  const double least = least_channel_spread * least_channel_spread + clear_sigmas * halves.variance_error();
  if (variance < least)
    return {"gains", fmt::format("they show no spread above {:.0f} %", 100 * std::sqrt(least)),
            Verdict::no_need};

  double left = 0;
  double n_pads = 0;
  for (size_t channel = 0; channel < gain.size(); ++channel) {
    const auto& [a, b] = excess[channel];
    if (a.weight + b.weight == 0) continue;
    const double posterior = 1 / (1 / variance + (a.weight + b.weight) * halves.precision() * slope * slope);
    gain[channel] = changed_gain(gain[channel], posterior * halves.precision() * slope * (a.sum + b.sum));
    left += posterior;
    n_pads += 1;
  }
  return {"gains",
          fmt::format("a spread of {:.1f} % between pads, each known to {:.1f} %", 100 * std::sqrt(variance),
                      100 * std::sqrt(left / n_pads)),
          Verdict::found};
}

}  // namespace

std::vector<Verdict> step_channels(const Detector& detector, const ModuleSums& sums,
                                   Calibration& calibration) {
  if (sums.n_events == 0) return {{"pads", "they need digits, and the input has none", Verdict::no_data}};
  std::vector<float> gain = calibration.gain ? calibration.gain->values : std::vector<float>{};
  gain.resize(std::max(gain.size(), sums.channels.size()), 1);
  const std::vector<Patch> patches = make_patches(*detector.chamber, gain);
  std::vector<Verdict> verdicts = mark_bad_channels(patches, sums, gain);
  verdicts.push_back(fit_channel_gains(patches, sums, gain));
  if (std::any_of(verdicts.begin(), verdicts.end(),
                  [](const Verdict& each) { return each.kind == Verdict::found; }))
    calibration.gain = {{gain.size()}, gain};
  return verdicts;
}

}  // namespace driftline::calibration
