// Skewed layers come in pairs of one skew. Two touching hits of such a double layer are a half-skewlet, and
// the place where two of successive double layers pass each other is a skewlet, which has a z.
//
// The steps are separate launches, so that the threads of each have like work: a thread for each hit finds
// its halves, one for each inner half lists the outer ones that pass a cheap test, and one for each such pair
// finds the closest approach of the two lines. Each fills a list of its own. The skewlets are then binned by
// time and azimuth for the vote in dips.cpp.
#include "core/base/error.hpp"
#include "tracker/straws.hpp"

namespace driftline::tracker {
namespace {

/// The line midway between two wires.
struct alignas(16) HalfSkewlet {
  Flat wire;
  uint32_t hit;        ///< The inner one.
  int16_t other_time;  ///< The outer one's, after that.
  uint16_t sector;
  Slant slant;
};

/// Pairs a hit of a double layer's inner layer with each live hit that touches it in the outer one.
struct FindHalves {
  Bunches bunches;
  ConstSpan<uint32_t> hits;
  float live_time;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<HalfSkewlet>& halves) const {
    const StrawLayout& layout = bunches.layout;
    const Surroundings near = bunches.around(hits[i]);
    const int tube = bunches.tubes[hits[i]];
    const ConstSpan<uint16_t> ring = layout.neighbours.slice(layout.neighbour_offsets, tube);
    for (int k = 0; k < ring.size(); ++k) {
      if (layout.layer_of[ring[k]] <= layout.layer_of[tube]) continue;
      near.each_hit(ring[k], -live_time, live_time, [&](uint32_t /*hit*/, float time) {
        const Slant a = layout.slants[tube];
        const Slant b = layout.slants[ring[k]];
        halves.add({0.5F * (layout.wires[tube] + layout.wires[ring[k]]),
                    hits[i],
                    static_cast<int16_t>(time),
                    layout.sector_of[tube],
                    {a.slope, math::max(a.z_min, b.z_min), math::min(a.z_max, b.z_max)}});
      });
    }
  }
};

struct alignas(8) HalfPair {
  uint32_t inner, outer;
  int16_t earliest, latest;  ///< Of the four hits, after the inner half's first.
};

/// The cheap test: one sector, near enough to cross, and all four hits alive at once.
struct PairHalves {
  ConstSpan<HalfSkewlet> inner, outer;
  HitTimes times;
  float reach, live_time;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<HalfPair>& pairs) const {
    const HalfSkewlet a = inner[i];
    const double origin = times[a.hit];
    const int early = math::min(0, int{a.other_time});
    const int late = math::max(0, int{a.other_time});
    const auto first_from = [&](double time) {
      return partition_point(0U, static_cast<uint32_t>(outer.size()),
                             [&](uint32_t k) { return times[outer[k].hit] < time; });
    };
    for (uint32_t k = first_from(origin + late - live_time), end = first_from(origin + early + live_time);
         k < end; ++k) {
      const HalfSkewlet& b = outer[k];
      if (b.sector != a.sector || dot(a.wire - b.wire, a.wire - b.wire) > reach * reach) continue;
      const auto time = static_cast<int>(times[b.hit] - origin);
      const int earliest = math::min(early, time + math::min(0, int{b.other_time}));
      const int latest = math::max(late, time + math::max(0, int{b.other_time}));
      if (static_cast<float>(latest - earliest) <= live_time)
        pairs.add(
            {static_cast<uint32_t>(i), k, static_cast<int16_t>(earliest), static_cast<int16_t>(latest)});
    }
  }
};

/// The closest approach must lie within all four tubes.
struct MeetHalves {
  ConstSpan<HalfSkewlet> inner, outer;
  ConstSpan<HalfPair> pairs;
  float middle_z;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<Skewlet>& skewlets) const {
    const HalfPair pair = pairs[i];
    const HalfSkewlet a = inner[pair.inner];
    const HalfSkewlet b = outer[pair.outer];
    const Flat closing = b.slant.slope - a.slant.slope;
    const float rise = dot(a.wire - b.wire, closing) / dot(closing, closing);
    const float z = middle_z + rise;
    if (!(z >= math::max(a.slant.z_min, b.slant.z_min) && z <= math::min(a.slant.z_max, b.slant.z_max)))
      return;
    const Flat gap = a.wire - b.wire - rise * closing;
    skewlets.add({a.wire + rise * a.slant.slope - 0.5F * gap, gap, z, cross(gap, closing) / dot(gap, gap),
                  a.hit, pair.earliest, pair.latest});
  }
};

/// A hit with very many skewlets lies in a crowd. It says nothing about z and would cost every track near it
/// much work, so its skewlets get no bin.
struct BinSkewlets {
  static constexpr int most = 16;
  static constexpr uint32_t no_bin = UINT32_MAX;
  ConstSpan<uint32_t> hits;
  ConstSpan<uint64_t> halves_of_hit, pairs_of_half;
  Lists<Skewlet> of_pair;
  Span<uint32_t> bins;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const auto start = [&](int64_t k) {
      return static_cast<int64_t>(of_pair.offsets[pairs_of_half[halves_of_hit[k]]]);
    };
    constexpr uint32_t n = Skewlets::azimuth_bins;
    const int64_t begin = start(i);
    const int64_t end = start(i + 1);
    for (int64_t s = begin; s < end; ++s) {
      const Flat place = of_pair.values[s].place;
      const auto sector = static_cast<uint32_t>((math::atan2(place.y, place.x) / (2 * math::pi) + 1) * n) % n;
      bins[s] = end - begin <= most ? hits[i] / Skewlets::block_hits * n + sector : no_bin;
    }
  }
};

struct DoubleLayer {
  int first;
  ConstSpan<uint32_t> hits;
  Lists<HalfSkewlet> halves;
};

}  // namespace

Skewlets find_skewlets(const Context& context, const Bunches& bunches, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawLayout& layout = bunches.layout;
  const float live_time = context.settings.straws.live_time;
  Arena scratch(context.pool);
  std::vector<DoubleLayer> doubles;
  for (int layer = 0; layer + 1 < layout.n_layers(); ++layer) {
    if (!layout.is_skewed(layer) || !layout.is_skewed(layer + 1)) continue;
    const ConstSpan<uint32_t> hits =
        hits_in_layers(exec, bunches, uint64_t{1} << layer, bunches.all_hits(), {}, scratch);
    doubles.push_back(
        {layer++, hits,
         list_each<HalfSkewlet, Kernel::straw_search>(exec, "tracker::find_half_skewlets", hits.size(),
                                                      FindHalves{bunches, hits, live_time}, scratch)});
  }

  // Two halves can meet only if they are near at the middle z: along the layers within the swing of both, and
  // across them within this many pitches, which is more than lies between successive double layers.
  constexpr int pitches_across = 3;
  Skewlets skewlets{};
  const int64_t n_bins = (bunches.times.size() / Skewlets::block_hits + 1) * Skewlets::azimuth_bins;
  for (size_t k = 0; k + 1 < doubles.size(); ++k) {
    const DoubleLayer& own = doubles[k];
    const ConstSpan<HalfSkewlet> inner = own.halves.values;
    const ConstSpan<HalfSkewlet> outer = doubles[k + 1].halves.values;
    Arena working(context.pool);
    const Lists<HalfPair> pairs = list_each<HalfPair, Kernel::straw_search>(
        exec, "tracker::pair_half_skewlets", inner.size(),
        PairHalves{inner, outer, bunches.times, std::hypot(2 * layout.swing, pitches_across * layout.pitch),
                   live_time},
        working);
    if (pairs.values.size() > UINT32_MAX) throw Error("it has over {} pairs of half-skewlets", UINT32_MAX);
    const Lists<Skewlet> met = list_each<Skewlet, Kernel::streaming>(
        exec, "tracker::meet_half_skewlets", pairs.values.size(),
        MeetHalves{inner, outer, pairs.values, layout.middle_z}, working);
    const Span<uint32_t> bins = working.take<uint32_t>(met.values.size());
    launch(exec, "tracker::bin_skewlets", own.hits.size(),
           BinSkewlets{own.hits, own.halves.offsets, pairs.offsets, met, bins});
    const Groups groups = group_by_key(context, bins, n_bins, arena);
    const ConstSpan<uint32_t> binned = groups.members.part(0, fetch_last(exec, groups.offsets));
    skewlets.ranges[skewlets.n_ranges++] = {own.first, doubles[k + 1].first + 1, groups.offsets,
                                            gather<Skewlet>(exec, met.values, binned, arena)};
  }
  return skewlets;
}

}  // namespace driftline::tracker
