// The stream of straw hits, cut into bunches whose hits are grouped by tube.
//
// Every search starts from one hit, and looks only at hits within a fixed time of it. The bunch whose core
// has that hit overlaps its neighbours by that time, so no result depends on where the cuts fall.
#pragma once

#include "core/base/limits.hpp"
#include "core/parallel/primitives.hpp"
#include "tracker/straws/layout.hpp"

namespace driftline::tracker {

/// Times are whole ticks that wrap round. Within a bunch their differences are exact, however long the frame.
KOKKOS_FORCEINLINE_FUNCTION uint32_t tick_of(double time) {
  return static_cast<uint32_t>(static_cast<int64_t>(math::floor(time * straw_ticks_per_ns)));
}

/// The hits' times in ns, rounded down to ticks. So sums and differences of them are exact.
struct HitTimes {
  ConstSpan<double> given;

  KOKKOS_FUNCTION int64_t size() const { return given.size(); }
  KOKKOS_FUNCTION double operator[](int64_t hit) const { return on_straw_tick(given[hit]); }
};

/// In ns.
template <class Ticks>
KOKKOS_FORCEINLINE_FUNCTION auto time_between(Ticks earlier, Ticks later) {
  return convert<float>(convert<int32_t>(later - earlier)) * (1.0F / straw_ticks_per_ns);
}

/// Time is cut into slots, which repeat after 16. A bit for each tells roughly when a tube has hits.
namespace time_slot {
/// A slot lasts 128 ns, about half a drift time. So a search covers a fifth of the bits.
inline constexpr int tick_bits = 11, count = 16;

/// The bits of the slots from one tick to a later one.
KOKKOS_FORCEINLINE_FUNCTION uint32_t bits(uint32_t first, uint32_t last) {
  const uint32_t start = first >> tick_bits;
  const uint32_t n = math::min(((last - (start << tick_bits)) >> tick_bits) + 1, uint32_t{count});
  const uint32_t run = ((1U << n) - 1) << start % count;
  return (run | run >> count) & UINT16_MAX;
}
}  // namespace time_slot

/// A hit as its tube lists it: its index in the frame, and its time.
struct alignas(8) Signal {
  uint32_t hit, tick;
};

/// The hits round one, with times in ns that count from it.
struct Surroundings {
  ConstSpan<uint32_t> offsets;
  ConstSpan<Signal> signals;
  uint32_t origin;
  float earliest, latest;

  /// Calls `visit(hit, time)` for a tube's hits within a span of time, in order.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_hit(int tube, float from, float to, const Visit& visit) const {
    from = math::max(from, earliest);
    to = math::min(to, latest);
    for (uint32_t k = offsets[tube], end = offsets[tube + 1]; k < end; ++k) {
      const Signal signal = signals[k];
      const float time = time_between(origin, signal.tick);
      if (time >= from && time <= to) visit(signal.hit, time);
    }
  }
};

/// A frame's hits. The bunches' cores divide them up; `signals` has each bunch with its overlaps.
struct Bunches {
  StrawLayout layout;
  HitTimes times;
  ConstSpan<uint16_t> tubes;    ///< The place of each hit's tube.
  ConstSpan<uint32_t> cores;    ///< The first hit of each bunch's core.
  ConstSpan<uint32_t> offsets;  ///< For each bunch, where each tube starts in `signals`, and the end.
  ConstSpan<Signal> signals;
  float before, after;        ///< The overlaps, in ns.
  ConstSpan<uint16_t> slots;  ///< Beside `offsets`: the time slots of the tube's hits. With spare lanes.
  ConstSpan<uint32_t> bunch_of_block;  ///< Of the first of each `block` hits.

  /// So many successive hits seldom start more than one core.
  static constexpr uint32_t block = 256;

  KOKKOS_FUNCTION int size() const { return static_cast<int>(cores.size()); }
  Range all_hits() const { return {0, static_cast<uint32_t>(times.size())}; }
  KOKKOS_FUNCTION int layer_of(uint32_t hit) const { return layout.layer_of[tubes[hit]]; }
  KOKKOS_FUNCTION uint32_t core_end(int bunch) const {
    return bunch + 1 < size() ? cores[bunch + 1] : static_cast<uint32_t>(times.size());
  }
  KOKKOS_FUNCTION ConstSpan<uint32_t> offsets_of(int bunch) const {
    return offsets.part(int64_t{bunch} * (layout.n_tubes() + 1), layout.n_tubes() + 1);
  }

  /// What a search from a hit may see. `bunch` is the one whose core has that hit.
  KOKKOS_FUNCTION Surroundings around(uint32_t hit, int bunch) const {
    return {offsets_of(bunch), signals, tick_of(times.given[hit]), -before, after};
  }
  KOKKOS_FUNCTION Surroundings around(uint32_t hit) const {
    auto bunch = static_cast<int>(bunch_of_block[hit / block]);
    while (core_end(bunch) <= hit) ++bunch;
    return around(hit, bunch);
  }
};

/// Cuts validated hits into bunches, and groups each by tube. Waits for the device, to learn their sizes.
Bunches make_bunches(const Context& context, const StrawLayout& layout, const StrawHits& hits, Arena& arena);

/// Those of a range of hits that lie in some layers, given as a bit for each, in order. Those that are
/// `taken` are left out. Waits.
ConstSpan<uint32_t> hits_in_layers(const Exec& exec, const Bunches& bunches, uint64_t layers, Range hits,
                                   ConstSpan<uint8_t> taken, Arena& arena);

/// The layer that an entry of a setting names. Throws an Error unless it is an axial one.
int axial_layer(const StrawLayout& layout, const char* setting, float entry);

}  // namespace driftline::tracker
