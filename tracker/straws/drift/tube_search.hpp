// The tubes that a circle crosses, and their hits, for a track in each lane.
//
// A loop over a few tubes or hits has another length for every track. So each search first does the cheap
// part for all of them, and only then calls the dear one, in step: for every lane's first tube, then for its
// second. That keeps a host's lanes busy, and the threads of a GPU's warp too. A lane that has run out is
// masked, and gets a valid tube or hit to read.
#pragma once

#include "tracker/straws/bunches.hpp"

namespace driftline::tracker {

/// A tube in each lane that has one.
struct LaneTubes {
  Mask present;
  Ints tube;
  Flats wire;
};

/// The few successive tubes of a layer among which a circle crosses it.
class TubeWindow {
 public:
  /// `azimuth` is that of the circle's heading. Only the lanes `which` get any tubes.
  KOKKOS_FORCEINLINE_FUNCTION TubeWindow(const StrawLayout& layout, int layer, Mask which,
                                         const Circles& circle, Floats azimuth, Floats within)
      : wires_(layout.wires), layer_(layout.layers[layer]), circle_(circle), within_(within) {
    constexpr int n_bins = StrawLayout::azimuth_bins;
    const Crossing<n_bins, Floats> bins(circle, azimuth, within, layer_.r_min, layer_.r_max);
    const auto tubes_before = [&](Ints bin) {
      return lanes_of<int32_t>([&](int l) { return layout.before_azimuth[layer * n_bins + lane(bin, l)]; });
    };
    begin_ = tubes_before(bins.begin);
    size_ = pick(which, tubes_before(bins.end) - begin_ + pick(bins.wraps, Ints(layer_.size), 0), 0);
  }

  KOKKOS_FORCEINLINE_FUNCTION LaneTubes middle() const { return tubes_at(size_ > 0, size_ >> 1); }

  /// Calls `visit(tubes)`, in the order of azimuth, for those whose wire the circle passes and that suit it.
  /// For that test the lanes hold successive tubes: `suits(l, tube, wires)` is about the track in lane l.
  template <class Suits, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Suits& suits, const Visit& visit) const {
    constexpr int word_tubes = 24;  // So many are marked at a time. They fit in a word, and in whole lanes.
    for (int first = 0; any_lane(size_ > first); first += word_tubes) {
      Words marked = lanes_of<uint32_t>([&](int l) {
        const Circles circle = lane_for_all(circle_, l);
        const int end = math::min(lane(size_, l), first + word_tubes);
        uint32_t bits = 0;
        for (int k = first; k < end;) {
          const int place = round_layer(lane(begin_, l) + k);
          const int n =
              lane_count == 1 ? 1 : math::min(math::min(end - k, layer_.size - place), int{lane_count});
          const Flats wires = load_flats(&wires_[layer_.first + place]);
          const Mask passed = circle.passes(wires, lane(within_, l)) && suits(l, layer_.first + place, wires);
          bits |= (lane_bits(passed) & ((1U << n) - 1)) << (k - first);
          k += n;
        }
        return bits;
      });
      for (; any_lane(marked != 0); marked = marked & (marked - 1))
        visit(tubes_at(marked != 0, first + math::lowest_bits(marked)));
    }
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Visit& visit) const {
    each([](int /*l*/, int /*tube*/, Flats /*wires*/) { return Mask(true); }, visit);
  }

 private:
  /// A window over the azimuth 0 goes on with the layer's first tubes.
  template <class Whole>
  KOKKOS_FORCEINLINE_FUNCTION Whole round_layer(Whole place) const {
    return pick(place >= int{layer_.size}, place - int{layer_.size}, place);
  }

  KOKKOS_FORCEINLINE_FUNCTION LaneTubes tubes_at(Mask present, Ints k) const {
    const Ints tube = layer_.first + pick(present, round_layer(begin_ + k), 0);
    return {present, tube, flats_of([&](int l) { return wires_[lane(tube, l)]; })};
  }

  ConstSpan<Flat> wires_;
  StrawLayer layer_;
  Circles circle_;
  Floats within_;
  Ints begin_ = 0, size_ = 0;
};

/// The `Surroundings` of a pivot in each lane.
class LaneSurroundings {
 public:
  /// One tube's hits in a span of time, of which it is at one. Times are in ns after the pivot.
  struct Cursor {
    Words at, end;
    Floats to;
    Words hit;
    Floats time;
    Floats time_before;  ///< Of the tube's last hit before the span.

    KOKKOS_FORCEINLINE_FUNCTION Mask has_hit() const { return time <= to; }
  };

  KOKKOS_FORCEINLINE_FUNCTION LaneSurroundings(const Bunches& bunches, Words pivots)
      : signals_(bunches.signals), earliest_(-bunches.before), latest_(bunches.after) {
    Surroundings near{};
    for (int l = 0; l < lane_count; ++l) {
      if (l == 0 || lane(pivots, l) != lane(pivots, l - 1)) near = bunches.around(lane(pivots, l));
      offsets_[l] = near.offsets;
      slots_[l] = bunches.slots.data() + (near.offsets.data() - bunches.offsets.data());
      set_lane(origin_, l, near.origin);
    }
  }

  /// A test for `TubeWindow::each`. It lets through the tubes that have a hit within a span of time, and few
  /// others.
  struct HitWithin {
    const LaneSurroundings& near;
    Words slots;

    KOKKOS_FORCEINLINE_FUNCTION Mask operator()(int l, int tube, Flats /*wires*/) const {
      return (load_lanes<uint32_t>(near.slots_[l] + tube) & lane(slots, l)) != 0;
    }
  };

  KOKKOS_FORCEINLINE_FUNCTION HitWithin hit_within(Floats from, Floats to) const {
    const auto tick_at = [&](Floats time, int spare) {
      const Floats ticks = math::clamp(time, Floats(earliest_), Floats(latest_)) * straw_ticks_per_ns;
      return origin_ + convert<uint32_t>(convert<int32_t>(ticks) + spare);
    };
    const Words first = tick_at(from, -1);
    const Words last = tick_at(to, 1);
    return {*this, lanes_of<uint32_t>([&](int l) { return time_slot::bits(lane(first, l), lane(last, l)); })};
  }

  KOKKOS_FORCEINLINE_FUNCTION Cursor first_hit(const LaneTubes& tubes, Floats from, Floats to) const {
    const WordPairs range = pairs_of([&](int l) {
      const int tube = lane(tubes.tube, l);
      return Range{offsets_[l][tube], offsets_[l][tube + 1]};
    });
    Cursor cursor{range.low, pick(tubes.present, range.high, range.low), math::min(to, Floats(latest_)), 0, 0,
                  -never};
    from = math::clamp(from, Floats(earliest_), Floats(never));
    for (read(cursor); any_lane(cursor.time < from);) {
      cursor.time_before = pick(cursor.time < from, cursor.time, cursor.time_before);
      advance(cursor.time < from, cursor);
    }
    return cursor;
  }

  KOKKOS_FORCEINLINE_FUNCTION void next_hit(Cursor& cursor) const { advance(cursor.has_hit(), cursor); }

  /// Whether the last hit before a span came no earlier than some time.
  KOKKOS_FORCEINLINE_FUNCTION Mask had_hit_since(const Cursor& cursor, Floats since) const {
    return cursor.time_before >= math::max(since, Floats(earliest_)) && cursor.time_before <= cursor.to;
  }

 private:
  static constexpr float never = 1e9F;  ///< ns. The time of a cursor that is past its tube's hits.

  KOKKOS_FORCEINLINE_FUNCTION void read(Cursor& cursor) const {
    const Mask is_left = cursor.at != cursor.end;
    cursor.time = never;
    if (lane_count == 1 && !any_lane(is_left)) return;
    const Words at = pick(is_left, cursor.at, 0U);
    const WordPairs signal = look_up_pairs(signals_, at);
    cursor.hit = signal.low;
    cursor.time = pick(is_left, time_between(origin_, signal.high), never);
  }

  KOKKOS_FORCEINLINE_FUNCTION void advance(Mask which, Cursor& cursor) const {
    cursor.at += pick(which, Words(1), 0U);
    read(cursor);
  }

  ConstSpan<Signal> signals_;
  ConstSpan<uint32_t> offsets_[lane_count];
  const uint16_t* slots_[lane_count]{};
  Words origin_ = 0;
  float earliest_, latest_;
};

}  // namespace driftline::tracker
