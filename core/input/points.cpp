#include "core/input/points.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/input/shapes.hpp"

namespace driftline {
namespace {

/// Indices within a batch of events have 32 bits, and the finder needs a few for each point.
constexpr size_t max_points = 100'000'000;

/// An optional column gets `none` for the rows that lacked it.
template <class T>
void add_optional(HostColumn<T>& column, size_t row, std::optional<T> value, T none) {
  if (!value && column.empty()) return;
  column.resize(row, none);
  column.push_back(value.value_or(none));
}

std::optional<int32_t> label_of(std::optional<double> particle) {
  return particle ? std::optional(particle_of(particle)) : std::nullopt;
}

void check_point(const Detector& detector, double x, double y, double z, double charge) {
  if (!(std::fabs(x) + std::fabs(y) + std::fabs(z) < farthest_hit))
    throw Stray("the position ({}, {}, {}) is not finite", x, y, z);
  if (!detector.chamber->may_hold({static_cast<float>(x), static_cast<float>(y), static_cast<float>(z)})) {
    throw Stray("({:g}, {:g}, {:g}) cm does not lie {}", x, y, z,
                detector.is_described() ? "in any module of " + detector.name : "within 100 m of the origin");
  }
  if (!(std::fabs(charge) < greatest_charge)) throw Error("charge is {}, but must be within +-1e18", charge);
}

void check_sample(const Detector& detector, double channel, double time, double adc) {
  const Chamber& chamber = *detector.chamber;
  if (chamber.strips.empty()) {
    throw Error("digits need the pads' places; give {}",
                detector.is_described() ? "a table of them with `pad_map`" : "`detector`");
  }
  if (channel != std::floor(channel) || time != std::floor(time))
    throw Error("channel and time are {} and {}, but must be whole numbers", channel, time);
  const PadStrip* strip =
      channel >= 0 && channel <= UINT32_MAX ? chamber.strip_of(static_cast<uint32_t>(channel)) : nullptr;
  if (strip == nullptr) throw Stray("{} has no channel {}", detector.name, channel);
  const Electronics& electronics = chamber.electronics;
  // Beyond this a point could not be stored.
  constexpr double longest_drift = 4000;
  const double bins = electronics.time_bins > 0 ? electronics.time_bins : max_time_bins;
  if (!(time >= 0 && time < bins)) throw Stray("time is {}, but must be from 0 to {}", time, bins - 1);
  if (std::fabs(time - electronics.time_offset) * detector.cm_per_time_bin > longest_drift)
    throw Stray("time is {}, which is a drift of over {} cm", time, longest_drift);
  if (!(std::fabs(adc) < detector.response.full_scale + 1))
    throw Error("adc is {}, beyond the full scale of {}, which is {}", adc, detector.name,
                detector.response.full_scale);
}

void check_channel_digits(const HostChannelDigits& digits, const Detector& detector) {
  check_lengths("channel_digits", digits, digits.channel.size());
  size_t i = 0;
  try {
    for (; i < digits.channel.size(); ++i) {
      check_sample(detector, digits.channel[i], digits.time[i], digits.adc[i]);
      if (i > 0 && std::pair(digits.channel[i], digits.time[i]) <=
                       std::pair(digits.channel[i - 1], digits.time[i - 1]))
        throw Error("it is out of order, or given twice: digits are sorted by channel and time");
    }
  } catch (const Error& error) {
    throw Error("digit {}: {}", i, error.what());
  }
}

void check_points(const HostPoints& points, const Frame& frame, const Detector& detector) {
  check_lengths("points", points, points.x.size());
  if (points.first_digit.size() != points.n_digits.size())
    throw Error("points must have both first_digit and n_digits, or neither");
  // A pulse may come at any time, which the digits' own check bounds.
  const Detector anywhere = point_cloud();
  size_t i = 0;
  try {
    for (; i < points.x.size(); ++i) {
      const bool is_pulse = !points.first_digit.empty();
      check_point(is_pulse ? anywhere : detector, points.x[i], points.y[i], points.z[i],
                  points.charge.empty() ? 0 : points.charge[i]);
      if (is_pulse && frame.channel_digits &&
          size_t{points.first_digit[i]} + points.n_digits[i] > frame.channel_digits->channel.size())
        throw Error("its digits lie past the last");
    }
  } catch (const Error& error) {
    throw Error("point {}: {}", i, error.what());
  }
}

}  // namespace

void add_point(const Detector& detector, const ListedHit& hit, HostPoints& points) {
  check_point(detector, hit.x, hit.y, hit.z, hit.charge.value_or(0));
  const size_t row = points.x.size();
  if (row == max_points) throw Error("an event has at most {} hits", max_points);
  add_optional(points.particle, row, label_of(hit.particle), no_particle);
  add_optional(points.charge, row, hit.charge ? std::optional(static_cast<float>(*hit.charge)) : std::nullopt,
               0.0F);
  points.x.push_back(static_cast<float>(hit.x));
  points.y.push_back(static_cast<float>(hit.y));
  points.z.push_back(static_cast<float>(hit.z));
  points.line.push_back(hit.line);
}

void add_sample(const Detector& detector, const ListedSample& sample, HostChannelDigits& digits) {
  check_sample(detector, sample.channel, sample.time, sample.adc);
  const size_t row = digits.channel.size();
  if (row == max_points) throw Error("an event has at most {} digits", max_points);
  add_optional(digits.particle, row, label_of(sample.particle), no_particle);
  digits.channel.push_back(static_cast<uint32_t>(sample.channel));
  digits.time.push_back(static_cast<uint32_t>(sample.time));
  digits.adc.push_back(static_cast<float>(sample.adc));
  digits.line.push_back(sample.line);
}

Frame frame_of_points(HostPoints points) {
  Frame frame;
  frame.points = std::move(points);
  return frame;
}

Frame frame_of_samples(const HostChannelDigits& digits, const char* lines) {
  const auto cell = [&](uint32_t i) { return std::pair(digits.channel[i], digits.time[i]); };
  std::vector<uint32_t> order(digits.channel.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [&](uint32_t a, uint32_t b) { return cell(a) < cell(b); });
  const auto twice = std::adjacent_find(order.begin(), order.end(),
                                        [&](uint32_t a, uint32_t b) { return cell(a) == cell(b); });
  if (twice != order.end())
    throw Error("{} {} and {} have the same channel and time", lines, digits.line[twice[0]],
                digits.line[twice[1]]);
  Frame frame;
  HostChannelDigits::columns(
      [&](const ColumnInfo& /*info*/, auto& to, const auto& from) {
        to.resize(from.size());
        for (size_t i = 0; i < from.size(); ++i) to[i] = from[order[i]];
      },
      frame.channel_digits.emplace(), digits);
  return frame;
}

void validate_points(const Frame& frame, const Detector& detector) {
  for (const size_t n : {frame.points ? frame.points->x.size() : 0,
                         frame.channel_digits ? frame.channel_digits->time.size() : 0}) {
    if (n > max_points) throw Error("an event has at most {} hits or digits", max_points);
  }
  if (frame.channel_digits) check_channel_digits(*frame.channel_digits, detector);
  if (frame.points) check_points(*frame.points, frame, detector);
  if (!frame.free_tracks) return;
  const HostFreeTracks& tracks = *frame.free_tracks;
  check_offsets("free_tracks/point_offsets", tracks.point_offsets, tracks.length.size(),
                tracks.point_index.size());
  const size_t n_points = frame.points ? frame.points->x.size() : 0;
  for (const uint32_t index : tracks.point_index) {
    if (index >= n_points)
      throw Error("free_tracks/point_index holds {}, past the {} points", index, n_points);
  }
}

void PedestalSums::add(const HostChannelDigits& digits) {
  for (size_t i = 0; i < digits.channel.size(); ++i) {
    Sums& sums = channels_[digits.channel[i]];
    const double adc = digits.adc[i];
    sums = {sums.count + 1, sums.sum + adc, sums.squares + adc * adc};
  }
}

Pedestals PedestalSums::pedestals() const {
  Pedestals result;
  for (const auto& [channel, sums] : channels_) {
    const double mean = sums.sum / sums.count;
    result.channel.push_back(channel);
    result.baseline.push_back(static_cast<float>(mean));
    result.noise.push_back(
        static_cast<float>(std::sqrt(std::max(sums.squares / sums.count - mean * mean, 0.0))));
  }
  return result;
}

}  // namespace driftline
