// Cuts hits that are sorted by time into bunches. A thread for each hit decides whether it starts a bunch's
// core, and a thread for each bunch finds its overlaps by binary search. One team then groups a bunch's hits
// by tube with a counting sort. Its threads take a tube's places in any order, so each tube's few hits are
// sorted afterwards, and the result does not depend on which thread came first.
#include "tracker/straws/bunches.hpp"

#include "core/base/error.hpp"
#include "tracker/straws/helix.hpp"

namespace driftline::tracker {
namespace {

struct PlaceTubes {
  ConstSpan<uint16_t> numbers, place_of_number;
  Span<uint16_t> places;
  KOKKOS_FUNCTION void operator()(int64_t hit) const { places[hit] = place_of_number[numbers[hit]]; }
};

/// A core is a stretch of fixed length. But a bunch costs a table of all tubes, so thin stretches are joined:
/// a block of hits starts at most one core. Only the range of the ticks limits that.
struct StartsCore {
  static constexpr uint32_t block = Bunches::block;
  /// In 1/ns. A core lasts at most 2^30 ticks, so differences within its bunch fit in 32 bits with a sign.
  static constexpr double per_longest = 1.0 / (1 << 26);
  ConstSpan<double> times;
  double per_length;

  KOKKOS_FUNCTION bool operator()(uint32_t hit) const {
    if (hit == 0) return true;
    const auto same = [&](uint32_t a, uint32_t b, double per_ns) {
      return math::floor(times[a] * per_ns) == math::floor(times[b] * per_ns);
    };
    // Most blocks lie within one stretch, and their other times need not be read.
    const uint32_t first = (hit - 1) / block * block;
    const auto last = static_cast<uint32_t>(math::min(int64_t{first} + block, times.size() - 1));
    if (same(first, last, per_length) && same(first, last, per_longest)) return false;
    return !same(hit - 1, hit, per_longest) ||
           (!same(hit - 1, hit, per_length) && same(first, hit - 1, per_length));
  }
};

/// Each bunch's first hit and number of hits, with those that its searches reach outside its core.
struct FindOverlaps {
  Bunches bunches;
  Span<uint32_t> firsts;
  Span<uint64_t> sizes;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const ConstSpan<double> times = bunches.times.given;
    const uint32_t begin = bunches.cores[i];
    const uint32_t end = bunches.core_end(static_cast<int>(i));
    constexpr int spare = 1;  // ns. It covers the rounding to ticks.
    const double from = times[begin] - bunches.before - spare;
    const double to = times[end - 1] + bunches.after + spare;
    firsts[i] = partition_point(0U, begin, [&](uint32_t hit) { return times[hit] < from; });
    sizes[i] = partition_point(end, static_cast<uint32_t>(times.size()),
                               [&](uint32_t hit) { return times[hit] <= to; }) -
               firsts[i];
  }
};

/// A counting sort of one bunch.
struct GroupByTube {
  Bunches bunches;
  ConstSpan<uint32_t> firsts;
  ConstSpan<uint64_t> starts;
  Span<uint32_t> offsets;
  Span<Signal> signals;
  Span<uint16_t> slots;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int bunch = team.item();
    const int n = bunches.layout.n_tubes() + 1;
    const auto start = static_cast<uint32_t>(starts[bunch]);
    const uint32_t first = firsts[bunch];
    const auto end = static_cast<uint32_t>(first + starts[bunch + 1] - start);
    const Span<uint32_t> own = offsets.part(int64_t{bunch} * n, n);
    auto* counts = team.scratch<uint32_t>(n);
    for (int tube = team.rank(); tube < n; tube += team.size()) counts[tube] = 0;
    team.barrier();
    for (uint32_t hit = first + team.rank(); hit < end; hit += team.size())
      Team::fetch_add(counts[bunches.tubes[hit]], 1U);
    team.exclusive_scan(counts, n);
    const Span<uint16_t> own_slots = slots.part(int64_t{bunch} * n, n);
    for (int tube = team.rank(); tube < n; tube += team.size()) {
      own[tube] = start + counts[tube];
      if constexpr (policies::solitary_teams) own_slots[tube] = 0;
    }
    team.barrier();  // The counts now become each tube's next free place.
    for (uint32_t hit = first + team.rank(); hit < end; hit += team.size()) {
      const int tube = bunches.tubes[hit];
      const uint32_t tick = tick_of(bunches.times.given[hit]);
      signals[start + Team::fetch_add(counts[tube], 1U)] = {hit, tick};
      if constexpr (policies::solitary_teams) own_slots[tube] |= time_slot::bits(tick, tick);
    }
    if constexpr (!policies::solitary_teams) {
      team.barrier();  // Threads have filled a tube's places in any order.
      for (int tube = team.rank(); tube < n; tube += team.size()) {
        const uint32_t begin = tube > 0 ? counts[tube - 1] : 0;
        const Span<Signal> of_tube = signals.part(start + begin, counts[tube] - begin);
        uint32_t bits = 0;
        bool in_order = true;
        Signal before{0, 0};
        for (int64_t k = 0; k < of_tube.size(); ++k) {
          const auto signal = load_as<Signal>(of_tube[k]);
          bits |= time_slot::bits(signal.tick, signal.tick);
          in_order = in_order && signal.hit >= before.hit;
          before = signal;
        }
        own_slots[tube] = static_cast<uint16_t>(bits);
        if (!in_order) serial_sort(of_tube, [](Signal a, Signal b) { return a.hit < b.hit; });
      }
    }
  }
};

struct FindBunchOfBlock {
  ConstSpan<uint32_t> cores;
  Span<uint32_t> bunch_of_block;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const auto starts_by = [&](uint32_t bunch) { return cores[bunch] <= i * Bunches::block; };
    bunch_of_block[i] = partition_point(0U, static_cast<uint32_t>(cores.size()), starts_by) - 1;
  }
};

struct InLayers {
  ConstSpan<uint16_t> tubes;
  ConstSpan<uint8_t> layer_of, taken;
  uint64_t layers;
  uint32_t first;

  KOKKOS_FUNCTION bool operator()(uint32_t hit) const {
    return hit >= first && (layers >> layer_of[tubes[hit]] & 1) != 0 && (taken.empty() || taken[hit] == 0);
  }
};

}  // namespace

Bunches make_bunches(const Context& context, const StrawLayout& layout, const StrawHits& hits, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  const int64_t n_hits = hits.time.size();
  const Span<uint16_t> tubes = arena.take<uint16_t>(n_hits);
  launch(exec, "tracker::place_tubes", n_hits, PlaceTubes{hits.tube, layout.place_of_number, tubes});

  // In drift mode a search also asks which tubes were still dead.
  const bool drift = settings.mode == StrawMode::drift;
  const float after = drift ? DriftCurve::latest_factor * settings.drift_times.back() : settings.live_time;
  Bunches bunches{layout, {hits.time}, tubes, {}, {}, {}, after + (drift ? settings.dead_time : 0),
                  after,  {},          {}};
  Arena scratch(context.pool);
  bunches.cores = concatenate<uint32_t>(exec,
                                        {select(exec, "tracker::cut_bunches", n_hits,
                                                StartsCore{hits.time, 1.0 / settings.bunch_length}, scratch)},
                                        arena);

  const int n = bunches.size();
  const Span<uint32_t> firsts = scratch.take<uint32_t>(n);
  const Span<uint64_t> starts = scratch.take<uint64_t>(n + 1);
  launch(exec, "tracker::find_overlaps", n, FindOverlaps{bunches, firsts, starts});
  const int64_t n_signals = count_total(exec, starts);
  if (n_signals > UINT32_MAX)
    throw Error("its bunches would hold {} hits with their overlaps; raise straws.bunch_length", n_signals);

  const Span<uint32_t> offsets = arena.take<uint32_t>(int64_t{n} * (layout.n_tubes() + 1));
  const Span<Signal> signals = arena.take<Signal>(n_signals);
  const Span<uint16_t> slots = arena.take<uint16_t>(offsets.size() + lane_count);
  launch_teams<Kernel::whole_row>(exec, "tracker::group_by_tube", n,
                                  Team::bytes<uint32_t>(layout.n_tubes() + 1),
                                  GroupByTube{bunches, firsts, starts, offsets, signals, slots});
  bunches.offsets = offsets;
  bunches.signals = signals;
  bunches.slots = slots;

  const Span<uint32_t> of_blocks = arena.take<uint32_t>((n_hits + Bunches::block - 1) / Bunches::block);
  launch(exec, "tracker::find_bunch_of_block", of_blocks.size(), FindBunchOfBlock{bunches.cores, of_blocks});
  bunches.bunch_of_block = of_blocks;
  return bunches;
}

ConstSpan<uint32_t> hits_in_layers(const Exec& exec, const Bunches& bunches, uint64_t layers, Range hits,
                                   ConstSpan<uint8_t> taken, Arena& arena) {
  return select(exec, "tracker::hits_in_layers", hits.end,
                InLayers{bunches.tubes, bunches.layout.layer_of, taken, layers, hits.begin}, arena);
}

int axial_layer(const StrawLayout& layout, const char* setting, float entry) {
  const auto layer = static_cast<int>(entry);
  if (static_cast<float>(layer) != entry || !layout.is_axial(layer))
    throw Error("{} has {}, which is not an axial layer of these tubes", setting, entry);
  return layer;
}

}  // namespace driftline::tracker
