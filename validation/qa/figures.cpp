#include "validation/qa/figures.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace driftline::validation {

double width(std::vector<double> values) {
  values.erase(std::remove_if(values.begin(), values.end(), [](double v) { return !std::isfinite(v); }),
               values.end());
  if (values.size() < 2) return NAN;
  std::sort(values.begin(), values.end());
  const auto quantile = [&](double q) {
    return values[std::lround(q * static_cast<double>(values.size() - 1))];
  };
  return (quantile(0.8413) - quantile(0.1587)) / 2;
}

std::string number(double value, double factor) {
  return std::isfinite(value) ? fmt::format("{:.2f}", factor * value) : "-";
}

std::string bin_label(double low, double high) {
  return std::isinf(high) ? fmt::format("> {}", low) : fmt::format("{}, {}", low, high);
}

void start_sample(const Place& place, int value, std::vector<float>& samples) {
  samples.insert(samples.end(), place.begin(), place.begin() + by_occupancy);
  samples.push_back(static_cast<float>(value));
}

double CountedTracks::fake_rate(double low, double high, Axis axis) const {
  double n = 0;
  double n_fakes = 0;
  for (const Track& track : tracks_) {
    if (!is_in_bin(track.place[axis], low, high)) continue;
    ++n;
    n_fakes += track.fake ? 1 : 0;
  }
  return n > 0 ? n_fakes / n : NAN;
}

std::vector<float> CountedTracks::samples() const {
  std::vector<float> all;
  for (const Track& track : tracks_) start_sample(track.place, track.fake ? 1 : 0, all);
  return all;
}

}  // namespace driftline::validation
