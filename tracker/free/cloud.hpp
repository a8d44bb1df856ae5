// The points of a batch, sorted so that neighbours are quick to find.
#pragma once

#include "core/context/chamber_view.hpp"
#include "core/parallel/primitives.hpp"
#include "tracker/free/helix.hpp"

namespace driftline::tracker::free {

struct alignas(16) Point {
  Vec place;
  float charge;  ///< 1 if none is known.
};

struct Box {
  Vec low, high;

  KOKKOS_FORCEINLINE_FUNCTION static Box round(Vec centre, Vec half) {
    return {centre - half, centre + half};
  }

  KOKKOS_FORCEINLINE_FUNCTION bool meets(const Box& other) const {
    const Vec below = low - other.high;
    const Vec above = other.low - high;
    return math::max(math::max(math::max(below.x, above.x), math::max(below.y, above.y)),
                     math::max(below.z, above.z)) <= 0;
  }
  KOKKOS_FORCEINLINE_FUNCTION void add(const Box& other) {
    low = {math::min(low.x, other.low.x), math::min(low.y, other.low.y), math::min(low.z, other.low.z)};
    high = {math::max(high.x, other.high.x), math::max(high.y, other.high.y),
            math::max(high.z, other.high.z)};
  }
};

/// Each event's points lie along a Morton curve, so a run of them is compact in space. Every 8 have a box
/// round them, every 4 of those boxes a larger one, and so on. Unlike a grid, such a tree needs no size of
/// cell: it serves searches of any radius, before anything is known of the detector.
struct Cloud {
  static constexpr int leaf_bits = 3, fan_bits = 2, max_levels = 14;
  static constexpr uint32_t leaf_size = 1 << leaf_bits;

  Events events;
  ConstSpan<Point> points;         ///< They may be read to the end of the last leaf.
  ConstSpan<uint32_t> input_row;   ///< Of each point.
  ConstSpan<uint32_t> outside_in;  ///< Each event's points, by falling distance from their mean.
  ConstSpan<Box> boxes;
  uint32_t first_box[max_levels];  ///< Of each level.

  KOKKOS_FORCEINLINE_FUNCTION static int bits_of(int level) { return leaf_bits + fan_bits * level; }

  /// A bit for each point of the leaf that starts at `first`. The tests have no branch and do not wait for
  /// one another.
  KOKKOS_FORCEINLINE_FUNCTION uint32_t in_box(uint32_t first, const Box& box) const {
    const Point* leaf = points.data() + first;
    uint32_t bits = 0;
    for (uint32_t k = 0; k < leaf_size; ++k)
      bits |= (box.meets({leaf[k].place, leaf[k].place}) ? 1U : 0U) << k;
    return bits;
  }

  /// Calls `visit(i)`, in rising order, for an event's points in a box.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_near(uint32_t event, const Box& box, const Visit& visit) const {
    const uint32_t end = events.offsets[event + 1];
    uint32_t i = events.offsets[event];
    const int top = math::max(math::bit_width(end - i) - leaf_bits - 2, 0) / fan_bits;
    for (int level = top; i < end;) {
      const int bits = bits_of(level);
      const bool meets = boxes[first_box[level] + (i >> bits)].meets(box);
      if (meets && level > 0) {
        --level;
        continue;
      }
      const uint32_t next = ((i >> bits) + 1) << bits;
      if (meets) {
        const uint32_t leaf = next - leaf_size;
        uint32_t inside = in_box(leaf, box) >> (i - leaf) << (i - leaf);
        if (end < next) inside &= (1U << (end - leaf)) - 1;
        for (; inside != 0; inside &= inside - 1) visit(leaf + math::lowest_bit(inside));
      }
      i = next;
      level = math::min((math::lowest_bit(next) - leaf_bits) / fan_bits, top);
    }
  }
};

/// `axis` is that of the drift, which becomes z. Does not wait.
Cloud make_cloud(const Context& context, const InEvents<PointColumns>& points, int axis, Arena& arena);

}  // namespace driftline::tracker::free
