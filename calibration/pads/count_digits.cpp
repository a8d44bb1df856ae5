// Counts each pad's digits. A particle's charge nearly always spreads over two pads, and noise never does, so
// the digits that stand alone in their time bin are counted apart. A sector's digits are sorted by time, row
// and pad, which puts those neighbours next to each other. One thread takes a run of them.
#include "calibration/steps.hpp"

namespace driftline::calibration {
namespace {

struct CountDigits {
  Geometry geometry;
  Digits digits;
  Accumulators pads;

  /// On a CPU a long run keeps two threads out of each other's sector.
  static constexpr int run = policies::device_is_host ? 4096 : 1;

  KOKKOS_FUNCTION bool follows(int64_t i) const {
    return i > 0 && i < digits.pad.size() && digits.pad[i] == digits.pad[i - 1] + 1 &&
           digits.row[i] == digits.row[i - 1] && digits.time[i] == digits.time[i - 1];
  }

  KOKKOS_FUNCTION void operator()(int64_t item) const {
    const auto is_past = [&](int sector, int64_t i) {
      return static_cast<int64_t>(digits.sector_offsets[sector + 1]) <= i;
    };
    int sector = partition_point(0, geometry.n_sectors(), [&](int s) { return is_past(s, item * run); });
    for (int64_t i = item * run; i < math::min((item + 1) * run, digits.pad.size()); ++i) {
      while (is_past(sector, i)) ++sector;
      const int64_t pad =
          int64_t{sector * geometry.n_rows + digits.row[i]} * geometry.max_pads + digits.pad[i];
      pads.add(pad * n_pad_sums + all_digits, 1);
      if (!follows(i) && !follows(i + 1)) pads.add(pad * n_pad_sums + lone_digits, 1);
    }
  }
};

}  // namespace

void count_digits(const Context& context, const Digits& digits, const Accumulators& pads) {
  launch(context.exec, "calibration::count_digits",
         (digits.pad.size() + CountDigits::run - 1) / CountDigits::run,
         CountDigits{context.geometry, digits, pads});
}

}  // namespace driftline::calibration
