// Competition for hits. Stations are set out along each track, a step apart, from its vertex or from a little
// before its first knot to a little beyond its last. A thread takes one station, and bids for the hits in its
// road with their likelihood under that track. Each hit goes to the best bid, by an atomic minimum, so the
// order of the threads does not matter. The hits that a station has won are its slice.
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {
namespace {

/// A track may gain hits this far past its ends.
constexpr float steps_beyond = 2;
/// Where the first station stands.
constexpr float steps_from_vertex = 0.3F;
/// A track is carried at most this many of the longest gaps towards its vertex.
constexpr float gaps_to_vertex = 5;
/// Wide, so that a heavy track gets its halo.
constexpr float most_bid_chi2 = 20;
/// Slabs leave wedges between them on the outside of a bend, so they are this much thicker than a step.
constexpr float slab_overlap = 1.3F;
/// Charges have a long tail, so a hit counts as at most this many times the mean.
constexpr float most_charge_excess = 8;
/// This holds 99 % of a track's hits.
constexpr float good_fit_chi2 = 9;
/// A track with this many times the hits of another can shadow it.
constexpr float larger_track = 1.2F;

/// Which pads pass the threshold also tells where the track is, and taking off all of the bias would undo
/// that. Half gives the best momenta.
constexpr float pad_bias_part = 0.5F;

/// A track's knots in its direction of flight.
struct Flight {
  ConstSpan<Helix> knots;
  bool backwards;

  KOKKOS_FUNCTION Flight(const Path& path, ConstSpan<Helix> all)
      : knots(all.part(path.first_knot, path.n_knots)), backwards(path.backwards) {}
  KOKKOS_FUNCTION Helix operator[](int64_t k) const {
    return backwards ? knots[knots.size() - 1 - k].reversed() : knots[k];
  }
};

struct SetOutStations {
  ConstSpan<Scales> scales;
  Span<Path> paths;
  ConstSpan<Helix> knots;
  Span<uint32_t> offsets;
  Span<Slice> slices;  ///< Empty while they are only counted.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Path& path = paths[i];
    uint32_t n = 0;
    each_station(path, [&](const Helix& station) {
      if (!slices.empty()) {
        slices[offsets[i] + n].station = station;
        slices[offsets[i] + n].path = static_cast<uint32_t>(i);
      }
      ++n;
    });
    if (slices.empty()) offsets[i] = n;
    path.first_slice = offsets[i];
    path.n_slices = n;
  }

  template <class Visit>
  KOKKOS_FUNCTION void each_station(const Path& path, const Visit& visit) const {
    const Scales& own = scales[path.event];
    const Flight flight(path, knots);
    const float beyond = steps_beyond * own.step;
    // The path from the present knot to the next station.
    float next = -beyond - path.ends[path.backwards ? 1 : 0].hidden;
    if (path.vertex != no_vertex)
      next = math::max(flight[0].path_to(path.vertex_place) + steps_from_vertex * own.step,
                       -gaps_to_vertex * own.max_gap);
    for (; next < 0; next += own.step) visit(flight[0].at(next));
    for (uint32_t k = 0; k + 1 < path.n_knots; ++k) {
      const Helix from = flight[k];
      const Helix to = flight[k + 1];
      // Knots may overlap where pieces were joined.
      const float length = math::clamp(from.path_to(to.place), -own.max_gap, 5 * own.max_gap);
      for (; next < length; next += own.step) {
        const Helix a = from.at(next);
        const Helix b = to.at(next - length);
        const float part = length > 0 ? math::clamp(next / length, 0.0F, 1.0F) : 0;
        visit({a.place + part * (b.place - a.place), unit(a.direction + part * (b.direction - a.direction)),
               a.turn + part * (b.turn - a.turn)});
      }
      next -= length;
    }
    for (; next < beyond + path.ends[path.backwards ? 0 : 1].hidden; next += own.step)
      visit(flight[path.n_knots - 1].at(next));
  }
};

/// The best bid for a hit: a cost above a slice's number. And the first and the last track that it fits well.
struct Bids {
  atomic::Wide best;
  uint32_t first_path, last_path;
  uint32_t largest;  ///< The hits of the largest track that bids.
};

struct Bid {
  Batch batch;
  ConstSpan<Path> paths;
  ConstSpan<Slice> slices;
  Span<Bids> bids;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const uint32_t number = slices[i].path;
    const Helix station = slices[i].station;
    const Path& path = paths[number];
    const Scales& scales = batch.scales[path.event];
    const Road road(station, Across(station.direction), scales.variances(station, path.widening));
    const float gate = most_bid_chi2;
    const float half = scales.step / 2;
    const float reach = half * slab_overlap;
    // A wide track is less likely to put a hit in any one place. The constant keeps the cost positive.
    // Charges are taken as exponential, which gives a large one to the track that ionises most.
    const float base =
        200 + math::log(path.widening.level * path.widening.steep) + 2 * math::log(path.mean_charge);
    batch.cloud.each_near(path.event, road.box(reach, gate), [&](uint32_t hit) {
      const Road::Offset off = road.offset_of(batch.cloud.points[hit].place);
      const float chi2 = road.chi2(off);
      if (!(chi2 < gate && math::fabs(off.along) < reach)) return;
      const float excess = math::min(batch.cloud.points[hit].charge / path.mean_charge, most_charge_excess);
      const float cost = base + chi2 + 2 * excess + (math::fabs(off.along) > half ? gate : 0);
      const atomic::Wide bid = atomic::Wide{math::bits_of(cost)} << 32 | static_cast<atomic::Wide>(i);
      atomic::lower(bids[hit].best, bid);
      atomic::raise(bids[hit].largest, path.n_hits);
      if (chi2 < good_fit_chi2 && math::fabs(off.along) <= half) {
        atomic::lower(bids[hit].first_path, number);
        atomic::raise(bids[hit].last_path, number);
      }
    });
  }
};

struct TakeWinners {
  ConstSpan<Bids> bids;
  Span<uint32_t> winners;
  Span<uint8_t> settled;

  KOKKOS_FUNCTION void operator()(int64_t hit) const {
    winners[hit] = static_cast<uint32_t>(bids[hit].best);
    settled[hit] = bids[hit].first_path <= bids[hit].last_path ? 1 : 0;
  }
};

struct SumSlices {
  Batch batch;
  ConstSpan<Path> paths;
  ConstSpan<Bids> bids;
  Groups hits;
  Span<Slice> slices;

  /// On wide pads a centroid leans towards the nearest pad's centre, and away from a dead pad or an edge.
  /// This is the centroid's offset from a station, for a Gaussian cloud along the station that lights just
  /// these pads.
  KOKKOS_FUNCTION Vec pad_bias(const Helix& station, ConstSpan<uint32_t> own, const Scales& scales) const {
    constexpr float least_share = 1e-3F;  // For a hit that the cloud does not explain.
    const Road road(station, Across(station.direction), {1, 1});
    const float cloud =
        scales.cloud_variance + scales.diffusion_across * scales.beyond_typical_drift(station.place.z);
    const float per_cm = 1 / math::sqrt(2 * math::max(cloud, least_share * scales.cloud_variance));
    const float half = scales.coarse_pad / 2;
    float sum = 0;
    float moment = 0;
    for (int64_t k = 0; k < own.size(); ++k) {
      const float off = road.offset_of(batch.cloud.points[own[k]].place).level;
      const float share = math::erf((off + half) * per_cm) - math::erf((off - half) * per_cm) + least_share;
      sum += share;
      moment += share * off;
    }
    return (moment / sum) * road.across.level;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Slice slice = slices[i];
    const ConstSpan<Point> points = batch.cloud.points;
    const Span<uint32_t> own = hits.members.slice(hits.offsets, i);
    const auto along = [&](uint32_t hit) {
      return dot(points[hit].place - slice.station.place, slice.station.direction);
    };
    serial_sort(own,
                [&](uint32_t a, uint32_t b) { return along(a) != along(b) ? along(a) < along(b) : a < b; });
    slice = {slice.station, slice.path, static_cast<uint32_t>(own.size()), {}, 0, 0, 0, {}, {}};
    const Across across(slice.station.direction);
    for (int64_t k = 0; k < own.size(); ++k) {
      const Point& point = points[own[k]];
      slice.centroid = slice.centroid + point.charge * (point.place - slice.station.place);
      slice.charge += point.charge;
      const Bids& bid = bids[own[k]];
      if (static_cast<float>(bid.largest) > larger_track * static_cast<float>(paths[slice.path].n_hits))
        slice.shadowed += 1 / static_cast<float>(own.size());
      if (bid.first_path < bid.last_path) slice.contested += 1 / static_cast<float>(own.size());
    }
    if (!own.empty()) slice.centroid = slice.station.place + (1 / slice.charge) * slice.centroid;
    const Scales& scales = batch.scales[paths[slice.path].event];
    if (!own.empty() && scales.coarse_pad > 0)
      slice.centroid = slice.centroid - pad_bias_part * pad_bias(slice.station, own, scales);
    const Pair usual = scales.variances(slice.station);
    for (int64_t k = 0; k < own.size(); ++k) {
      const Vec off = points[own[k]].place - slice.station.place;
      slice.spread.level += math::square(dot(off, across.level)) / usual.level;
      slice.spread.steep += math::square(dot(off, across.steep)) / usual.steep;
    }
    slices[i] = slice;
  }
};

}  // namespace

Slices share_out_hits(const Context& context, const Batch& batch, const Paths& paths, Arena& arena) {
  const Exec& exec = context.exec;
  SetOutStations stations{
      batch.scales, paths.paths, paths.knots, arena.take<uint32_t>(paths.paths.size() + 1), {}};
  launch<Kernel::free_fit>(exec, "free::count_stations", paths.paths.size(), stations);
  const Span<Slice> slices = stations.slices = arena.take<Slice>(count_total(exec, stations.offsets));
  if (!slices.empty()) launch<Kernel::free_fit>(exec, "free::set_out_stations", paths.paths.size(), stations);

  Arena work(context.pool);
  const int64_t n_hits = batch.cloud.points.size();
  const Span<Bids> bids = filled(exec, work, n_hits, Bids{~atomic::Wide{0}, UINT32_MAX, 0, 0});
  launch<Kernel::free_search>(exec, "free::bid", slices.size(), Bid{batch, paths.paths, slices, bids});
  const Span<uint32_t> winners = work.take<uint32_t>(n_hits);
  const Span<uint8_t> settled = arena.take<uint8_t>(n_hits);
  launch(exec, "free::take_winners", n_hits, TakeWinners{bids, winners, settled});
  const Groups hits = group_by_key(context, winners, slices.size(), arena);
  launch<Kernel::free_search>(exec, "free::sum_slices", slices.size(),
                              SumSlices{batch, paths.paths, bids, hits, slices});
  return {slices, hits, settled};
}

}  // namespace driftline::tracker::free
