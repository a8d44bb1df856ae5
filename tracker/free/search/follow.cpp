// The search for tracks. One thread takes an event's hits from the outside in, seeds a track at each that is
// still free (seeds.hpp), follows it (follower.hpp) and lets it claim its hits. No track is then followed
// twice, and the work is linear in the hits. Clean seeds go first, and crowded ones in later sweeps, when
// their surroundings have been claimed. The claims are not final: compete.cpp shares the hits out again.
#include "core/parallel/merge_sort.hpp"
#include "tracker/free/search/follower.hpp"
#include "tracker/free/search/join.hpp"

namespace driftline::tracker::free {
namespace {

/// Fewer say nothing of a curve.
constexpr uint32_t least_knots = 3;
/// A track with more of others' hits in its road for each of its own is their halo.
constexpr float most_covered_hits = 1.5F;

/// No track has fewer hits, which bounds their number.
constexpr uint32_t hits_per_slot = 4;

/// A word for each event, which rises as its size falls, and ends in its number.
struct KeyBySize {
  Events events;
  Span<uint64_t> keys;

  KOKKOS_FUNCTION void operator()(int64_t event) const {
    keys[event] = uint64_t{~(events.offsets[event + 1] - events.offsets[event])} << 32 | event;
  }
};

struct SearchEvents {
  Batch batch;
  uint32_t min_hits;
  Span<HitState> hits;
  Span<uint32_t> near, taken;
  Span<Helix> knots, joined_knots;
  Span<Path> slots;
  Span<Link> links;
  Span<Range> used;
  ConstSpan<uint64_t>
      by_size;  ///< The largest events go first, so that none is left to run alone at the end.

  /// The line through all of an event's points. Blobs far apart leave nothing to follow.
  KOKKOS_FUNCTION Path whole_line(uint32_t event) const {
    const ConstSpan<Point> points = batch.cloud.points.slice(batch.cloud.events.offsets, event);
    const Vec outermost = batch.cloud.points[batch.cloud.outside_in[batch.cloud.events.offsets[event]]].place;
    Path path{};
    Moments moments;
    for (int64_t i = 0; i < points.size(); ++i) {
      moments.add(points[i].place - outermost);
      path.mean_charge += points[i].charge / static_cast<float>(points.size());
    }
    Helix line{outermost + moments.mean(), moments.covariance().principal_axis(), 0};
    if (dot(line.direction, moments.mean()) < 0) line = line.reversed();
    line = line.at(line.path_to(outermost));
    for (int64_t i = 0; i < points.size(); ++i)
      path.length = math::max(path.length, line.path_to(points[i].place));
    path.event = event;
    path.first_knot = batch.cloud.events.offsets[event];
    path.n_knots = 2;
    path.n_hits = static_cast<uint32_t>(points.size());
    path.widening = {1, 1};
    path.vertex = no_vertex;
    joined_knots[path.first_knot] = line;
    joined_knots[path.first_knot + 1] = line.at(path.length);
    return path;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    if (team.rank() > 0) return;
    const auto event = static_cast<uint32_t>(by_size[team.item()]);
    const Cloud& cloud = batch.cloud;
    const Scales& scales = batch.scales[event];
    const uint32_t begin = cloud.events.offsets[event];
    const uint32_t end = cloud.events.offsets[event + 1];
    const uint32_t slot = begin / hits_per_slot + event;
    if (scales.is_one_line && end - begin >= min_hits) {
      slots[slot] = whole_line(event);
      used[event] = {slot, slot + 1};
      return;
    }
    Seeder seeder(cloud, event, scales, hits, near.part(begin, end - begin));
    Follower follower(cloud, event, scales, hits, taken.part(begin, end - begin));
    uint32_t next_knot = begin;
    int32_t found = 0;
    for (int sweep = 0; sweep < Seeder::n_sweeps; ++sweep) {
      for (uint32_t k = begin; k < end; ++k) {
        const uint32_t hit = cloud.outside_in[k];
        if (hits[hit].owner != no_owner || hits[hit].tried > sweep) continue;
        const Seed seed = seeder.seed_at(hit, sweep);
        if (seed.n_hits == 0) continue;
        float n_covered = 0;
        Path path = follower.follow(seed, knots.part(next_knot, end - next_knot), n_covered);
        const bool kept = path.n_hits >= min_hits && path.n_knots >= least_knots &&
                          n_covered < most_covered_hits * static_cast<float>(path.n_hits);
        for (uint32_t i = 0; i < path.n_hits; ++i) {
          path.mean_charge += cloud.points[follower.hit(i)].charge / static_cast<float>(path.n_hits);
          HitState& own = hits[follower.hit(i)];
          own.tried = math::max(own.tried, sweep + 1);
          if (kept) own.owner = found;
        }
        if (!kept) continue;
        path.first_knot = next_knot;
        next_knot += path.n_knots;
        slots[slot + found++] = path;
      }
    }
    used[event] = {slot, slot + found};
    Joiner(cloud, event, scales, hits, slots.part(slot, found), links.part(2 * slot, 2 * found))
        .join(knots, joined_knots, begin);
  }
};

struct KeepPaths {
  ConstSpan<Range> used;
  ConstSpan<Path> slots;

  KOKKOS_FUNCTION void operator()(int64_t event, Sink<Path>& sink) const {
    for (uint32_t slot = used[event].begin; slot < used[event].end; ++slot) {
      if (slots[slot].n_knots > 0) sink.add(slots[slot]);
    }
  }
};

}  // namespace

Paths follow_tracks(const Context& context, const Batch& batch, Arena& arena) {
  const Exec& exec = context.exec;
  const Events& events = batch.cloud.events;
  const int64_t n = batch.cloud.points.size();
  const int64_t n_slots = n / hits_per_slot + events.size();
  const Span<Helix> knots = arena.take<Helix>(n);
  Arena work(context.pool);
  const Span<uint64_t> keys = work.take<uint64_t>(events.size());
  launch(exec, "free::key_by_size", keys.size(), KeyBySize{events, keys});
  const Span<Range> used = work.take<Range>(events.size());
  const Span<Path> slots = work.take<Path>(n_slots);
  launch_teams<Kernel::free_event>(
      exec, "free::search_events", static_cast<int>(events.size()), 0,
      SearchEvents{batch, static_cast<uint32_t>(context.settings.free.min_hits),
                   filled(exec, work, n, HitState{no_owner, 0, 0}), work.take<uint32_t>(n),
                   work.take<uint32_t>(n), work.take<Helix>(n), knots, slots, work.take<Link>(2 * n_slots),
                   used, merge_sort(exec, keys, Rising(), work)});
  return pack_paths(exec, used, slots, knots, arena);
}

Paths pack_paths(const Exec& exec, ConstSpan<Range> used, ConstSpan<Path> slots, Span<Helix> knots,
                 Arena& arena) {
  return as_paths(
      list_each<Path, Kernel::free_fit>(exec, "free::pack_paths", used.size(), KeepPaths{used, slots}, arena),
      knots);
}

}  // namespace driftline::tracker::free
