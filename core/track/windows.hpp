// Finding the hits in a window of a row, with a window in each lane. The row's cells give the run of hits
// that are in time. A scan without branches then picks out the few of those that lie in the window, and only
// they are left for the costly tests.
#pragma once

#include "core/track/hits.hpp"
#include "policies/simd/crew.hpp"
#include "policies/simd/scan.hpp"

namespace driftline {

/// In the units of `Hit`. Both ranges include their ends.
struct RowWindows {
  Ints bin;         ///< Any time bin nearby,
  Ints from, span;  ///< and ticks from its start.
  Ints low_y, span_y;

  KOKKOS_FORCEINLINE_FUNCTION Mask hold(const WordPairs& hit) const {
    const Words first_time = (convert<uint32_t>(bin) << tick_bits) + convert<uint32_t>(from);  // It may wrap.
    return convert<uint32_t>(Hit::y_of(hit) - low_y) <= convert<uint32_t>(span_y) &&
           hit.low - first_time <= convert<uint32_t>(span);
  }

  /// For a hit that a scan has given. A host's scan goes by y alone, and also gives some that are just out of
  /// time.
  KOKKOS_FORCEINLINE_FUNCTION Mask confirm(const WordPairs& hit) const {
    return lane_count == 1 ? Mask(true) : hold(hit);
  }
};

/// The hits of a row that are in the windows' time, and perhaps a few beyond.
struct HitRuns {
  /// A scan takes so many at a time.
  static constexpr int stretch = 32;
  static_assert(stretch <= Hits::spare);

  Ints begin, end;

  KOKKOS_FORCEINLINE_FUNCTION Range operator[](int l) const {
    return {static_cast<HitIndex>(lane(begin, l)), static_cast<HitIndex>(lane(end, l))};
  }
  KOKKOS_FORCEINLINE_FUNCTION void set(int l, Range range) {
    set_lane(begin, l, static_cast<int32_t>(range.begin));
    set_lane(end, l, static_cast<int32_t>(range.end));
  }
};

/// The entry of `Hits::cells` in which each window starts.
KOKKOS_FORCEINLINE_FUNCTION Ints first_cells(const Hits& hits, Ints sector, int row,
                                             const RowWindows& windows) {
  return hits.cell_of_bin(sector, row, windows.bin + (windows.from >> tick_bits));
}

/// The runs are empty where they are not `wanted`.
KOKKOS_FORCEINLINE_FUNCTION HitRuns find_runs(const Hits& hits, Ints sector, int row,
                                              const RowWindows& windows, Mask wanted) {
  const Ints last = hits.cell_of_bin(sector, row, windows.bin + ((windows.from + windows.span) >> tick_bits));
  const Ints begin = look_up<int32_t>(hits.cells, first_cells(hits, sector, row, windows));
  HitRuns runs{begin, pick(wanted, look_up<int32_t>(hits.cells, last + 1), begin)};
  constexpr int crowded = 64;  // An uneven frame can have cells that are worth a binary search.
  each_lane(runs.end - runs.begin > crowded, [&](int l) {
    const Ticks from = Ticks{lane(windows.bin, l)} * position_scale + lane(windows.from, l);
    const Ticks to = from + lane(windows.span, l);
    Range run = runs[l];
    run.begin = partition_point(run.begin, run.end, [&](HitIndex h) { return hits.hit[h].time < from; });
    run.end = partition_point(run.begin, run.end, [&](HitIndex h) { return hits.hit[h].time <= to; });
    runs.set(l, run);
  });
  return runs;
}

/// A bit for each hit in the first stretch of a run that lies in the window. `RowWindows::confirm` has the
/// last word. A host also leaves out those that are `claimed`, if that is not null. The members of a crew
/// take the hits in turn, and each has a stretch of its own.
KOKKOS_FORCEINLINE_FUNCTION Words scan_runs(const Hits& hits, const HitRuns& runs, const RowWindows& windows,
                                            const uint8_t* claimed, const Crew& crew = {}) {
  const Ints n =
      math::clamp((runs.end - runs.begin + (crew.size() - 1)) >> crew.size_bits(), 0, int{HitRuns::stretch});
  Words bits = 0U;
  if constexpr (lane_count > 1) {
    bits = scan_32(hits.ys.data(), claimed, pick(n > 0, runs.begin, 0), windows.low_y,
                   windows.low_y + windows.span_y);
  } else {
    constexpr int at_once = 4;  // So that a GPU's loads wait together, and not in turn.
    static_assert(at_once * Crew::most_members <= Hits::spare);
    const Hit* next = hits.hit.data() + runs[0].begin;
    for (int first = 0; any_lane(first < n); first += at_once) {
      DRIFTLINE_UNROLL
      for (int k = first; k < first + at_once; ++k, next += crew.size())
        bits |= lane_bits(windows.hold(load_pairs(next))) << k;
    }
  }
  return pick(n == HitRuns::stretch, bits, bits & ((Words(1U) << convert<uint32_t>(n & 31)) - 1U));
}

/// Calls `visit(inside, index, hit)` until each lane has had all the hits in its window, in their order, but
/// for any that are `claimed`, or that are another member's. The lanes that are not `inside` have hit 0.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_inside(const Hits& hits, HitRuns runs, const RowWindows& windows,
                                             const uint8_t* claimed, const Crew& crew, const Visit& visit) {
  for (runs.begin += crew.member(); any_lane(runs.begin < runs.end);
       runs.begin += HitRuns::stretch * crew.size()) {
    for (Words bits = scan_runs(hits, runs, windows, claimed, crew); any_lane(bits != 0U);
         bits &= bits - 1U) {
      const Words index = pick(bits == 0U, Words(0U),
                               convert<uint32_t>(runs.begin + (math::lowest_bits(bits) << crew.size_bits())));
      const WordPairs hit = look_up_pairs(hits.hit, index);
      if (lane_count == 1 && claimed != nullptr && claimed[lane(index, 0)] != 0) continue;
      visit(bits != 0U && windows.confirm(hit), index, hit);
    }
  }
}

}  // namespace driftline
