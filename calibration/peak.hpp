// Robust estimates: the median of some values, and the peak of a histogram that has a broad background.
#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>

#include "calibration/sums.hpp"

namespace driftline::calibration {

/// 0 if there are none.
inline double median_of(std::vector<double> values) {
  const auto middle = values.begin() + static_cast<ptrdiff_t>(values.size() / 2);
  std::nth_element(values.begin(), middle, values.end());
  return values.empty() ? 0 : *middle;
}

struct Peak {
  double place = 0, error = 0;
  double entries = 0;  ///< Within reach of it.
};

/// The median of the fullest window that reaches so far to either side.
inline Peak find_peak(const double* counts, const Binning& binning, double reach) {
  const int width =
      std::clamp(static_cast<int>(2 * reach / (binning.value(1) - binning.value(0))), 1, binning.n);
  Peak peak;
  int first = 0;
  for (int start = 0; start + width <= binning.n; ++start) {
    const double entries = std::accumulate(counts + start, counts + start + width, 0.0);
    if (entries > peak.entries) {
      peak.entries = entries;
      first = start;
    }
  }
  if (peak.entries == 0) return peak;
  const auto quantile = [&](double share) {
    double left = share * peak.entries;
    int bin = first;
    for (; counts[bin] < left; ++bin) left -= counts[bin];
    return binning.value(bin + left / counts[bin]);
  };
  peak.place = quantile(0.5);
  // A median errs by 0.93 of the distance between the quartiles, over the root of the entries. Few entries
  // say little of that distance, so the window's own size weighs in.
  peak.error = (quantile(0.75) - quantile(0.25) + reach / peak.entries) / std::sqrt(peak.entries);
  return peak;
}

}  // namespace driftline::calibration
