// How the kernels of a survey go through a frame's digits: one thread takes a run of them.
#pragma once

#include "core/parallel/primitives.hpp"

namespace driftline::calibration {

/// On a CPU a long run keeps two threads out of each other's sector.
inline constexpr int digits_in_run = policies::device_is_host ? 4096 : 1;

inline int64_t count_runs(const Digits& digits) {
  return (digits.pad.size() + digits_in_run - 1) / digits_in_run;
}

/// Calls `visit(sector, digit)`.
template <class Visit>
KOKKOS_FUNCTION void each_digit_of_run(const Geometry& geometry, const Digits& digits, int64_t run,
                                       const Visit& visit) {
  const auto is_past = [&](int sector, int64_t i) {
    return static_cast<int64_t>(digits.sector_offsets[sector + 1]) <= i;
  };
  int sector =
      partition_point(0, geometry.n_sectors(), [&](int s) { return is_past(s, run * digits_in_run); });
  for (int64_t i = run * digits_in_run; i < math::min((run + 1) * digits_in_run, digits.pad.size()); ++i) {
    while (is_past(sector, i)) ++sector;
    visit(sector, i);
  }
}

/// Whether the digit before this one is of the pad before, in the same time bin. A sector's digits are sorted
/// by time, row and pad, so no other can be.
KOKKOS_INLINE_FUNCTION bool follows_neighbour(const Digits& digits, int64_t i) {
  return i > 0 && i < digits.pad.size() && digits.pad[i] == digits.pad[i - 1] + 1 &&
         digits.row[i] == digits.row[i - 1] && digits.time[i] == digits.time[i - 1];
}

}  // namespace driftline::calibration
