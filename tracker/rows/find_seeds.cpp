// Seeding by a cellular automaton, as in ALICE's TPC tracker. Each hit links itself to two neighbours
// (link_hits.cpp). A link is kept only if the other hit returns it, which leaves chains that share no hit. A
// chain that is long enough is a seed. Where few hits lie around, the last sweep also takes steep links, and
// lone triplets. Each decision is local to a hit, so all are made at once: a team takes one row of one
// sector.
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {
namespace {

/// Hits for each cm^2 of a row, below which three in line are a seed: about one hit in a thousand then makes
/// one by chance. A detector that is known to lose hits has few longer chains, and must bear more false
/// seeds.
constexpr float lone_density = 0.0025F, faint_lone_density = 0.05F, faint_efficiency = 0.6F;

/// Keeps a link only if the other hit returns it. That makes chains disjoint.
struct CleanLinks {
  Hits hits;
  Band band;
  Links links;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const BandRow here(band, team.item());
    const Range all = hits.in_row(here.sector, here.row);
    each_run(team, all.begin, all.end, [&](const LaneRun& run) {
      const Words next = here.index + 1 < band.n_rows ? run.load<uint32_t>(links.outward) : Words(no_hit);
      const Words back = look_up_where(next != no_hit, links.inward, next, no_hit);
      run.store(links.mutual, pick(back == convert<uint32_t>(run.rows()), next, no_hit));
    });
  }
};

/// Counts the chains that start in each row or, given the offsets that come of those counts, lists them.
template <bool Fill>
struct ListSeeds {
  Hits hits;
  Band band;
  int seed_hits;
  float lone_log_density;
  Links links;
  Span<uint32_t> offsets;
  Span<Seed> seeds;

  KOKKOS_FORCEINLINE_FUNCTION Mask start_seeds(const LaneRun& run, const BandRow& here) const {
    Words last = run.load<uint32_t>(links.mutual);
    if (here.index > 0) {
      const Words before = run.load<uint32_t>(links.inward);
      const Words returned = look_up_where(last != no_hit && before != no_hit, links.mutual, before, no_hit);
      last = pick(returned == convert<uint32_t>(run.rows()), Words(no_hit), last);
    }
    for (int n = 2; n < seed_hits && any_lane(last != no_hit); ++n)
      last = look_up_where(last != no_hit, links.mutual, last, no_hit);
    return run.real() && last != no_hit;
  }

  /// A faint track may never light enough rows in succession for a chain. Where chance would hardly do so, a
  /// hit that lines up with two neighbours is a seed by itself.
  KOKKOS_FORCEINLINE_FUNCTION Mask are_lone_triplets(const LaneRun& run, const BandRow& here) const {
    if (!band.gleans || here.index == 0 || here.index + 1 == band.n_rows) return false;
    return run.real() && run.load<uint32_t>(links.inward) != no_hit &&
           run.load<uint32_t>(links.mutual) == no_hit &&
           Hits::log_density_of(run.load<int32_t>(hits.occupancy)) < lone_log_density;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const BandRow here(band, team.item());
    const Range all = hits.in_row(here.sector, here.row);
    if constexpr (!Fill) {
      int n = 0;
      each_run(team, all.begin, all.end, [&](const LaneRun& run) {
        n += math::popcount(lane_bits(start_seeds(run, here) || are_lone_triplets(run, here)));
      });
      n = team.sum(n);
      if (team.rank() == 0) offsets[team.item()] = n;
      return;
    }
    uint32_t slot = offsets[team.item()];
    const uint32_t end = offsets[team.item() + 1];
    const auto sector = static_cast<int16_t>(here.sector);
    // All threads go round together, since they share out the slots.
    for (HitIndex base = all.begin; base < all.end && slot < end; base += team.size() * lane_count) {
      const HitIndex first = base + team.rank() * lane_count;
      const LaneRun run = LaneRun::up_to(first, all.end);
      const Mask starts = first < all.end ? start_seeds(run, here) : Mask(false);
      const Mask seeded = first < all.end ? starts || are_lone_triplets(run, here) : Mask(false);
      const Team::Prefix slots = team.prefix(math::popcount(lane_bits(seeded)));
      uint32_t own = slot + slots.before;
      slot += slots.total;
      each_lane(seeded, [&](int l) {
        const HitIndex hit = first + l;
        seeds[own++] = lane(starts, l) ? Seed{hit, links.mutual[hit], links.mutual[links.mutual[hit]], sector,
                                              static_cast<int16_t>(here.row)}
                                       : Seed{links.inward[hit], hit, links.outward[hit], sector,
                                              static_cast<int16_t>(here.row - band.stride)};
      });
    }
  }
};

}  // namespace

Seeds find_seeds(const Context& context, const Hits& hits, ConstSpan<uint8_t> claimed, Band band,
                 const Links& links, Arena& arena) {
  const Exec& exec = context.exec;
  const TrackerSettings& settings = context.settings.tracker;
  const int n_teams = band.n_sector_rows();
  Arena scratch(context.pool);

  link_hits(context, hits, claimed, band, links);
  launch_teams<Kernel::whole_row>(exec, "tracker::clean_links", n_teams, 0, CleanLinks{hits, band, links});

  const float lone_log_density =
      std::log(settings.hit_efficiency > faint_efficiency ? lone_density : faint_lone_density);
  const Span<uint32_t> offsets = scratch.take<uint32_t>(n_teams + 1);
  launch_teams<Kernel::whole_row>(
      exec, "tracker::count_seeds", n_teams, 0,
      ListSeeds<false>{hits, band, settings.seed_hits, lone_log_density, links, offsets, {}});
  const Span<Seed> seeds = arena.take<Seed>(count_total(exec, offsets));
  launch_teams<Kernel::whole_row>(
      exec, "tracker::list_seeds", n_teams, 0,
      ListSeeds<true>{hits, band, settings.seed_hits, lone_log_density, links, offsets, seeds});
  return {seeds, links.mutual, band.stride};
}

}  // namespace driftline::tracker
