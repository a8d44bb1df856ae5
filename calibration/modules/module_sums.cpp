#include "calibration/modules/module_sums.hpp"

#include "core/base/error.hpp"

namespace driftline::calibration {
namespace {

/// The pulses of one track.
struct TrackPulses {
  const HostPoints& points;
  const HostChannelDigits& digits;
  const uint32_t* index;
  size_t size;

  uint32_t channel(size_t k) const { return digits.channel[points.first_digit[index[k]]]; }
  double charge(size_t k) const { return points.charge[index[k]]; }
  Vec place(size_t k) const { return {points.x[index[k]], points.y[index[k]], points.z[index[k]]}; }
};

/// A pulse is compared with those before and after it, since a slow particle's loss rises along its path. A
/// small one counts for little: whether it was seen at all depends on the gain.
void add_charges(const TrackPulses& pulses, ModuleSums& sums) {
  constexpr size_t n_around = 15;
  constexpr double highest = 1.5;  // Of the logarithm. Beyond it lies Landau's tail.
  for (size_t k = 0; k < pulses.size; ++k) {
    const size_t first = k - std::min(k, n_around);
    const size_t end = std::min(k + n_around + 1, pulses.size);
    double around = 0;
    for (size_t other = first; other < end; ++other)
      around += other == k ? 0 : std::log(pulses.charge(other));
    const double log_ratio =
        std::min(std::log(pulses.charge(k)) - around / static_cast<double>(end - first - 1), highest);
    if (!std::isfinite(log_ratio)) continue;
    const double weight = std::exp(2 * std::min(log_ratio, 0.0));
    sums.channels[pulses.channel(k)].halves[sums.n_events % 2].add(weight, log_ratio);
    if (log_ratio < 0) sums.by_weight.add(2 * weight, log_ratio);
    if (log_ratio < highest) sums.unclipped += weight;
  }
}

/// A track that ends far from a module's edges has stopped, or has left through the pads or the cathode.
void add_ends(const Chamber& chamber, const TrackPulses& pulses, bool has_vertex, ModuleSums& sums) {
  constexpr float margin = 3;  // Pads.
  // The sine of the angle to the pads. A flatter track may end anywhere, and a steeper one's last pulse is
  // long.
  constexpr float least_dip = 0.2F;
  constexpr float most_dip = 0.9F;
  constexpr float last_share = 1.0F / 3;  // Of the drift across a pad: from the last pulse to the end.
  const float pad = std::sqrt(chamber.pad_width * chamber.pad_height);
  for (const bool at_start : {true, false}) {
    if (at_start && has_vertex) continue;
    const auto from_end = [&](size_t k) { return at_start ? k : pulses.size - 1 - k; };
    const Module& module = chamber.modules[chamber.strip_of(pulses.channel(from_end(0)))->module];
    const Vec last = module.to_local(pulses.place(from_end(0)));
    const float dip = unit(last - module.to_local(pulses.place(from_end(pulses.size / 2)))).z;
    if (module.depth_in_plane(last) < margin * pad ||
        !(std::fabs(dip) > least_dip && std::fabs(dip) < most_dip))
      continue;
    const float drift = (last.z + last_share * pad * dip / std::sqrt(1 - dip * dip)) / module.drift_length;
    const float inside = dip > 0 ? 1 - drift : drift;
    if (end_bins().has(inside)) ++sums.ends[dip > 0 ? 1 : 0][end_bins().bin(inside)];
  }
}

}  // namespace

void ModuleSums::add(const Detector& detector, const Frame& input, const Frame& result) {
  constexpr size_t least_pulses = 10;
  constexpr size_t most_channels = 20'000'000;
  if (!input.channel_digits || detector.chamber->strips.empty()) return;
  const Chamber& chamber = *detector.chamber;
  const size_t n_channels = size_t{chamber.strips.back().first_channel} + chamber.strips.back().n_pads;
  if (n_channels > most_channels)
    throw Error("{} has a channel {}, and those that can be calibrated are below {}", detector.name,
                n_channels - 1, most_channels);
  channels.resize(n_channels);
  for (std::vector<double>& counts : ends) counts.resize(end_bins().n);

  const HostPoints& points = *result.points;
  const HostFreeTracks& tracks = *result.free_tracks;
  std::vector<bool> is_on_track(points.x.size());
  for (const uint32_t point : tracks.point_index) is_on_track[point] = true;
  for (size_t i = 0; i < is_on_track.size(); ++i) {
    Channel& channel = channels[input.channel_digits->channel[points.first_digit[i]]];
    ++(is_on_track[i] ? channel.on_tracks : channel.astray);
  }
  for (size_t i = 0; i < tracks.length.size(); ++i) {
    const TrackPulses pulses{points, *input.channel_digits,
                             tracks.point_index.data() + tracks.point_offsets[i],
                             tracks.point_offsets[i + 1] - tracks.point_offsets[i]};
    if (pulses.size < least_pulses) continue;
    add_charges(pulses, *this);
    add_ends(chamber, pulses, tracks.vertex[i] >= 0, *this);
  }
  ++n_events;
}

}  // namespace driftline::calibration
