// Pulses. A thread takes one channel of one event. It subtracts the baseline: the pedestal if one is known,
// or else the median of a whole waveform. Channels that share a wandering baseline then lose that too, time
// bin by time bin. A pulse is a run of samples above the threshold. It is parted at clear minima, and a long
// one, from a track along the drift, is cut into pieces. Each gives a point at its pad's centre and its mean
// time.
#include "clusterer/pulses.hpp"
#include "core/parallel/list_each.hpp"

namespace driftline::clusterer {
namespace {

struct StartsChannel {
  InEvents<ChannelDigits> digits;

  KOKKOS_FUNCTION bool operator()(uint32_t i) const {
    return i == 0 || digits.table.channel[i] != digits.table.channel[i - 1] ||
           digits.events.offsets[digits.events.of_row(i)] == i;
  }
};

/// The digits of each channel of each event.
struct Channels {
  InEvents<ChannelDigits> digits;
  ConstSpan<uint32_t> starts;
  Electronics electronics;
  ConstSpan<uint16_t> inverse_gain;  ///< By channel, as far as it reaches.
  Span<float> signal;                ///< For each digit.
  Span<float> thresholds;            ///< For each channel.

  KOKKOS_FUNCTION Range range(int64_t k) const {
    return {starts[k], k + 1 < starts.size() ? starts[k + 1] : static_cast<uint32_t>(signal.size())};
  }
  KOKKOS_FUNCTION uint32_t channel(int64_t k) const { return digits.table.channel[starts[k]]; }
  /// What a channel's charge is multiplied by: 0 if it is dead.
  KOKKOS_FUNCTION float factor(uint32_t of_channel) const {
    return of_channel < inverse_gain.size()
               ? static_cast<float>(inverse_gain[of_channel]) / Conditions::unit_factor
               : 1;
  }
  KOKKOS_FUNCTION bool is_whole(int64_t k) const {
    return static_cast<int64_t>(range(k).end - starts[k]) == electronics.time_bins;
  }
};

struct SubtractBaselines {
  Channels all;
  ChamberView chamber;
  float pedestal;
  Span<uint8_t>
      is_measured;  ///< For each channel, whether its baseline is still to be found from its samples.

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    // So many sigmas of noise come about once in 30,000 samples.
    constexpr float threshold_sigmas = 4;
    const Range own = all.range(k);
    const ConstSpan<float> adc = all.digits.table.adc.part(own.begin, own.end - own.begin);
    const Span<float> signal = all.signal.part(own.begin, adc.size());
    const ConstSpan<uint32_t> known = chamber.pedestal_channels;
    const int64_t at =
        partition_point(int64_t{0}, known.size(), [&](int64_t i) { return known[i] < all.channel(k); });
    float baseline = pedestal;
    all.thresholds[k] = all.electronics.threshold;
    const bool has_pedestal = at < known.size() && known[at] == all.channel(k);
    if (has_pedestal) {
      baseline = chamber.baselines[at];
      if (all.thresholds[k] == 0) all.thresholds[k] = threshold_sigmas * chamber.noises[at];
    }
    for (int64_t i = 0; i < adc.size(); ++i) signal[i] = adc[i] - baseline;
    is_measured[k] = has_pedestal || !all.is_whole(k) ? 0 : 1;
  }
};

struct SubtractMedians {
  Channels all;
  ConstSpan<uint8_t> is_measured;
  Span<float> room;  ///< For each digit.

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    if (is_measured[k] == 0) return;
    const Span<float> signal = all.signal.part(all.starts[k], all.electronics.time_bins);
    const Span<float> sorted = room.part(all.starts[k], signal.size());
    for (int64_t i = 0; i < signal.size(); ++i) sorted[i] = signal[i];
    serial_sort(sorted, [](float a, float b) { return a < b; });
    for (int64_t i = 0; i < signal.size(); ++i) signal[i] -= sorted[sorted.size() / 2];
  }
};

/// The first channel of a group does the work for all.
struct SubtractCommonMode {
  Channels all;

  KOKKOS_FUNCTION bool same_group(int64_t a, int64_t b) const {
    const auto size = static_cast<uint32_t>(all.electronics.common_mode);
    const Events& events = all.digits.events;
    return all.channel(a) / size == all.channel(b) / size &&
           events.of_row(all.starts[a]) == events.of_row(all.starts[b]);
  }

  KOKKOS_FUNCTION void operator()(int64_t first) const {
    if (first > 0 && same_group(first - 1, first)) return;
    int64_t end = first + 1;
    while (end < all.starts.size() && same_group(first, end)) ++end;
    const float noise = math::max(all.electronics.noise, 1.0F);
    for (int bin = 0; bin < all.electronics.time_bins; ++bin) {
      const auto each_sample = [&](const auto& visit) {
        for (int64_t k = first; k < end; ++k) {
          if (all.is_whole(k)) visit(all.signal[all.starts[k] + bin]);
        }
      };
      const auto count_below = [&](float limit) {
        float count = 0;
        each_sample([&](float value) { count += value < limit ? 1 : 0; });
        return count;
      };
      // A track along a row of pads lights most of a group, so a median would follow it. The lowest few may
      // have a wrong baseline. The level starts at a low quantile, by bisection, and is then centred on the
      // noise.
      constexpr float quantile = 0.2F;
      constexpr float window = 2.5F;  // sigmas
      constexpr int most_bisections = 24;
      float low = INFINITY;
      float level = -INFINITY;
      each_sample([&](float value) {
        low = math::min(low, value);
        level = math::max(level, value);
      });
      const float wanted = quantile * count_below(INFINITY);
      for (int round = 0; round < most_bisections && level - low > noise; ++round) {
        const float middle = (low + level) / 2;
        (count_below(middle) < wanted ? low : level) = middle;
      }
      for (int round = 0; round < 3; ++round) {
        float sum = 0;
        float count = 0;
        each_sample([&](float value) {
          const bool is_near = math::fabs(value - level) < window * noise;
          sum += is_near ? value : 0;
          count += is_near ? 1 : 0;
        });
        if (count > 0) level = sum / count;
      }
      each_sample([&](float& value) { value -= level; });
    }
  }
};

struct ListPulses {
  Channels all;
  uint32_t longest;

  /// Whether a sample is a minimum well below the peak before it and the samples just after it. Those beyond
  /// a gap in time are another pulse's.
  KOKKOS_FUNCTION bool is_valley(uint32_t i, uint32_t end, float peak) const {
    constexpr uint32_t look_ahead = 4;
    constexpr float depth = 0.8F;
    const ConstSpan<float> signal = all.signal;
    const auto follows = [&](uint32_t j) {
      return j < end && all.digits.table.time[j] - all.digits.table.time[i] == j - i;
    };
    if (!follows(i + 1) || signal[i] > signal[i - 1] || signal[i] >= signal[i + 1]) return false;
    float ahead = 0;
    for (uint32_t j = i + 1; j <= i + look_ahead && follows(j); ++j) ahead = math::max(ahead, signal[j]);
    return signal[i] < depth * math::min(peak, ahead) - 2 * all.electronics.noise;
  }

  KOKKOS_FUNCTION void operator()(int64_t k, Sink<Range>& sink) const {
    if (all.factor(all.channel(k)) == 0) return;
    const Range own = all.range(k);
    const ConstSpan<uint32_t> time = all.digits.table.time;
    const auto counts = [&](uint32_t i) { return all.signal[i] > 0 && all.signal[i] >= all.thresholds[k]; };
    for (uint32_t begin = own.begin, end = 0; begin < own.end; begin = end) {
      end = begin + 1;
      if (!counts(begin)) continue;
      float peak = all.signal[begin];
      for (; end < own.end && counts(end) && time[end] == time[end - 1] + 1 && !is_valley(end, own.end, peak);
           ++end)
        peak = math::max(peak, all.signal[end]);
      const uint64_t length = end - begin;
      const uint64_t pieces = (length + longest - 1) / longest;
      for (uint64_t piece = 0; piece < pieces; ++piece)
        sink.add({begin + static_cast<uint32_t>(length * piece / pieces),
                  begin + static_cast<uint32_t>(length * (piece + 1) / pieces)});
    }
  }
};

struct PlacePulses {
  Channels all;
  ConstSpan<Range> pulses;
  ChamberView chamber;
  float cm_per_time_bin, time_offset, attachment;
  PointTable<Span> points;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    const Range pulse = pulses[k];
    const ChannelDigits& digits = all.digits.table;
    float charge = 0;
    float moment = 0;
    for (uint32_t i = pulse.begin; i < pulse.end; ++i) {
      charge += all.signal[i];
      moment += all.signal[i] * static_cast<float>(i - pulse.begin);
    }
    const uint32_t channel = digits.channel[pulse.begin];
    const PadStrip& strip =
        chamber.strips[strip_below(chamber.strips.data(), chamber.strips.size(), channel)];
    Vec local = strip.centre(static_cast<float>(channel - strip.first_channel));
    local.z =
        (static_cast<float>(digits.time[pulse.begin]) - time_offset + moment / charge) * cm_per_time_bin;
    const Vec place = chamber.modules[strip.module].to_global(local);
    points.x[k] = place.x;
    points.y[k] = place.y;
    points.z[k] = place.z;
    const float drift = math::clamp(local.z, 0.0F, chamber.modules[strip.module].drift_length);
    points.charge[k] = charge * all.factor(channel) * math::exp(attachment * drift);
    points.first_digit[k] = pulse.begin;
    points.n_digits[k] = pulse.end - pulse.begin;
  }
};

struct FindFirstPulses {
  ConstSpan<uint32_t> digit_offsets;
  ConstSpan<Range> pulses;
  Span<uint32_t> offsets;

  KOKKOS_FUNCTION void operator()(int64_t event) const {
    offsets[event] = static_cast<uint32_t>(partition_point(
        int64_t{0}, pulses.size(), [&](int64_t k) { return pulses[k].begin < digit_offsets[event]; }));
  }
};

}  // namespace

InEvents<PointColumns> find_pulses(const Context& context, const ChamberView& chamber,
                                   const InEvents<ChannelDigits>& digits, Arena& arena) {
  const Exec& exec = context.exec;
  const Response& response = context.detector.response;
  Arena work(context.pool);
  const ConstSpan<uint32_t> starts =
      select(exec, "pulses::find_channels", digits.table.channel.size(), StartsChannel{digits}, work);
  const Channels channels{digits,
                          starts,
                          chamber.host->electronics,
                          context.conditions.inverse_gain.values,
                          work.take<float>(digits.table.channel.size()),
                          work.take<float>(starts.size())};
  const Span<uint8_t> is_measured = work.take<uint8_t>(starts.size());
  launch<Kernel::walk_path>(
      exec, "pulses::subtract_baselines", starts.size(),
      SubtractBaselines{channels, chamber, static_cast<float>(response.pedestal), is_measured});
  launch<Kernel::walk_path>(exec, "pulses::subtract_medians", starts.size(),
                            SubtractMedians{channels, is_measured, work.take<float>(channels.signal.size())});
  if (channels.electronics.common_mode > 0)
    launch<Kernel::walk_path>(exec, "pulses::subtract_common_mode", starts.size(),
                              SubtractCommonMode{channels});

  // The pulse of a point of charge lies within 4 sigma of its peak, and diffusion adds a few bins.
  const auto longest = static_cast<uint32_t>(8 * response.shaping + 4);
  const ConstSpan<Range> pulses =
      list_each<Range, Kernel::walk_path>(exec, "pulses::list_pulses", starts.size(),
                                          ListPulses{channels, longest}, work)
          .values;
  PointTable<Span> points;
  for (Span<float>* column : {&points.x, &points.y, &points.z, &points.charge})
    *column = arena.take<float>(pulses.size());
  for (Span<uint32_t>* column : {&points.first_digit, &points.n_digits})
    *column = arena.take<uint32_t>(pulses.size());
  launch(exec, "pulses::place_pulses", pulses.size(),
         PlacePulses{channels, pulses, chamber, context.detector.cm_per_time_bin,
                     channels.electronics.time_offset +
                         static_cast<float>(context.conditions.time_offset) / position_scale,
                     context.conditions.attachment, points});
  const Span<uint32_t> offsets = arena.take<uint32_t>(digits.events.offsets.size());
  launch(exec, "pulses::find_first_pulses", offsets.size(),
         FindFirstPulses{digits.events.offsets, pulses, offsets});
  return {read_only(points), {digits.events.bz, offsets}};
}

}  // namespace driftline::clusterer
