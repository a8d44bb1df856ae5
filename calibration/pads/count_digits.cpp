// Counts each pad's digits. A particle's charge nearly always spreads over two pads, and noise never does, so
// the digits that stand alone in their time bin are counted apart.
#include "calibration/digit_runs.hpp"
#include "calibration/steps.hpp"

namespace driftline::calibration {
namespace {

struct CountDigits {
  Geometry geometry;
  Digits digits;
  int64_t period;  ///< In time bins.
  Accumulators pads;

  KOKKOS_FUNCTION void operator()(int64_t item) const {
    each_digit_of_run(geometry, digits, item, [&](int sector, int64_t i) {
      const int64_t pad =
          int64_t{sector * geometry.n_rows + digits.row[i]} * geometry.max_pads + digits.pad[i];
      pads.add(pad * n_pad_sums + all_digits, 1);
      if (!follows_neighbour(digits, i) && !follows_neighbour(digits, i + 1))
        pads.add(pad * n_pad_sums + lone_digits + digits.time[i] / period % n_periods, 1);
    });
  }
};

}  // namespace

void count_digits(const Context& context, const Digits& digits, const Accumulators& pads) {
  launch(context.exec, "calibration::count_digits", count_runs(digits),
         CountDigits{context.geometry, digits, context.frame.n_time_bins / n_periods + 1, pads});
}

}  // namespace driftline::calibration
