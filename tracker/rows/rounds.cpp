// The rounds of pattern recognition. Each finds seeds in a band of rows and follows them. It seeds only among
// hits that no earlier round has claimed, so a track is normally followed once, starting from its sparse
// outer end. The bands go from the outside in; then come the odd rows, all rows, and the loopers' next legs.
// A candidate may take claimed hits, so copies arise, and a selection after the last round removes them.
// No candidate crosses the central electrode, so a GPU may run the rounds of the two sides at once.
#include "tracker/tracker.hpp"

#include "core/track/observer.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {
namespace {

std::vector<Band> plan_rounds(const TrackerSettings& settings, int n_rows, int first_sector, int n_sectors) {
  std::vector<Band> bands;
  const auto add = [&](int first, int end, int stride) {
    const Band band{first, stride, (end - first + stride - 1) / stride, first_sector, n_sectors};
    if (band.n_rows >= settings.seed_hits) bands.push_back(band);
  };
  const int stride = settings.stride;
  for (int i = settings.bands; i > 0; --i)
    add(n_rows * (i - 1) / settings.bands / stride * stride, n_rows * i / settings.bands, stride);
  if (settings.sweeps >= 2) add(1, n_rows, 2);
  if (settings.sweeps >= 3) add(0, n_rows, 1);
  if (!bands.empty()) bands.back().gleans = true;
  return bands;
}

struct Round {
  int64_t n_seeds;
  ConstSpan<Tracklet> tracklets;
};

std::vector<Round> run_rounds(const Context& context, const Hits& hits, int first_sector, int n_sectors,
                              const Links& links, Span<uint8_t> claimed, Arena& arena) {
  std::vector<Round> rounds;
  for (const Band band :
       plan_rounds(context.settings.tracker, context.geometry.n_rows, first_sector, n_sectors)) {
    Arena scratch(context.pool);
    const Seeds seeds = find_seeds(context, hits, claimed, band, links, scratch);
    rounds.push_back({seeds.seeds.size(), follow_seeds(context, hits, seeds, claimed, arena)});
  }
  return rounds;
}

/// The tracklets come in the same order, whether or not the sides are taken apart.
std::vector<Round> run_rounds_on_both_sides(const Context& context, const Hits& hits, const Workers& workers,
                                            Span<uint8_t> claimed, Arena& arena) {
  const Geometry& geometry = context.geometry;
  Arena scratch(context.pool);
  const Links links(hits.size(), scratch);
  if (!workers.run) return run_rounds(context, hits, 0, geometry.n_sectors(), links, claimed, arena);
  std::vector<Round> sides[Workers::n_halves];
  workers.run([&](int side, const Context& own, Arena& lasting) {
    sides[side] = run_rounds(own, hits, side * geometry.sectors_per_side, geometry.sectors_per_side, links,
                             claimed, lasting);
  });
  std::vector<Round> rounds;
  for (size_t i = 0; i < sides[0].size(); ++i) rounds.insert(rounds.end(), {sides[0][i], sides[1][i]});
  return rounds;
}

}  // namespace

Tracklets find_tracklets(const Context& context, const Hits& hits, const Workers& workers, Arena& arena) {
  Arena scratch(context.pool);
  const Span<uint8_t> claimed = filled(context.exec, scratch, hits.size() + Hits::spare, uint8_t{0});
  std::vector<ConstSpan<Tracklet>> rounds;
  for (const Round& round : run_rounds_on_both_sides(context, hits, workers, claimed, arena)) {
    tally(context, "seeds", round.n_seeds);
    rounds.push_back(round.tracklets);
  }
  if (context.settings.tracker.turns > 0) {
    Arena round(context.pool);
    rounds.push_back(
        follow_turns(context, hits, concatenate<Tracklet>(context.exec, rounds, round), claimed, arena));
  }
  const ConstSpan<Tracklet> candidates = concatenate<Tracklet>(context.exec, rounds, scratch);
  const ConstSpan<Tracklet> tracklets = select_tracklets(context, hits.size(), candidates, arena);
  tally(context, "candidates", candidates.size());
  tally(context, "tracklets", tracklets.size());
  return {tracklets};
}

}  // namespace driftline::tracker
