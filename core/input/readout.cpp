#include "core/input/readout.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace driftline {
namespace {

/// The half more leaves room for a drift velocity or a delay that is not calibrated.
constexpr double latest_in_drift_times = 1.5;

/// Below the first figure of either pair the digits are triggered, and from the second of both they are
/// continuous. The gap between is wider than any one digit can bridge.
struct Thresholds {
  double triggered_below, continuous_from;
};
constexpr Thresholds late_fraction{0.02, 0.05};
constexpr Thresholds late_rows{6, 12};  ///< A hot pad has one row, and a track has more.

/// Calls `visit(i)` for each digit of a sector that has another on its next pad or in its next time bin.
/// Noise seldom has.
template <class Visit>
void each_paired(const HostDigits& digits, int sector, const Visit& visit) {
  constexpr uint64_t one_bin = 1 << 24;
  const auto cell = [&](uint64_t i) {
    return digits.time[i] * one_bin + (digits.row[i] << 16) + digits.pad[i];
  };
  const uint64_t end = digits.sector_offsets[sector + 1];
  uint64_t later = digits.sector_offsets[sector];
  for (uint64_t i = later; i + 1 < end; ++i) {
    while (later + 1 < end && cell(later) < cell(i) + one_bin) ++later;
    if (cell(i + 1) == cell(i) + 1 || cell(later) == cell(i) + one_bin) visit(i);
  }
}

}  // namespace

double latest_triggered_bin(const Detector& detector, const std::optional<Drift>& drift) {
  const Drift known = drift.value_or(Drift{detector.cm_per_time_bin, 0});
  return known.time_offset + latest_in_drift_times * detector.drift_length / known.cm_per_time_bin;
}

ReadoutGuess guess_readout(const HostDigits& digits, const Detector& detector,
                           const std::optional<Drift>& drift) {
  const double latest = latest_triggered_bin(detector, drift);
  const auto n_late =
      std::count_if(digits.time.begin(), digits.time.end(), [&](uint32_t time) { return time > latest; });
  if (n_late == 0) return {Readout::triggered, ""};

  double signal = 0;
  double late_signal = 0;
  double rows = 0;
  for (int sector = 0; sector < detector.n_sectors(); ++sector) {
    std::vector<bool> is_late(detector.n_rows());
    each_paired(digits, sector, [&](uint64_t i) {
      ++signal;
      if (digits.time[i] <= latest) return;
      ++late_signal;
      is_late[digits.row[i]] = true;
    });
    rows += static_cast<double>(std::count(is_late.begin(), is_late.end(), true));
  }
  ReadoutGuess guess{std::nullopt, fmt::format("{} of its {} digits come after {} drift times", n_late,
                                               digits.time.size(), latest_in_drift_times)};
  if (rows < late_rows.triggered_below || late_signal < late_fraction.triggered_below * signal)
    guess.readout = Readout::triggered;
  if (rows >= late_rows.continuous_from && late_signal >= late_fraction.continuous_from * signal)
    guess.readout = Readout::continuous;
  return guess;
}

}  // namespace driftline
