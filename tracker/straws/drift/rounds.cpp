// Drift mode's loop. Each round seeds from the hits of one layer, follows the seeds and fits them. The hits
// of tracks with a sure score then seed no more, so later rounds spend their time on the particles that
// earlier ones missed. Following and fitting still see every hit, so a wrong track takes none away from a
// true one; write.cpp removes the copies.
#include "tracker/straws.hpp"

namespace driftline::tracker {
namespace {

/// Marks the hits of each track that has the least score.
struct TakeHits {
  ConstSpan<DriftTrack> tracks;
  float least;
  Span<uint8_t> taken;

  // Threads that share a hit store the same value.
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const DriftTrack& track = tracks[i];
    if (track.score < least) return;
    for (int64_t k = 0; k < track.hits.size(); ++k) taken[track.hits[k]] = 1;
  }
};

}  // namespace

ConstSpan<DriftTrack> find_drift_tracks(const Context& context, const Bunches& bunches, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  Arena scratch(context.pool);
  const DriftCurve curve = make_drift_curve(context, scratch);
  const Span<uint8_t> taken = filled(exec, scratch, bunches.times.size(), uint8_t{0});
  std::vector<ConstSpan<DriftTrack>> rounds;
  for (const float entry : settings.seed_layers) {
    const int layer = axial_layer(bunches.layout, "straws.seed_layers", entry);
    Arena round(context.pool);
    const ConstSpan<uint32_t> pivots = hits_in_layers(exec, bunches, uint64_t{1} << layer, taken, round);
    const Lists<StrawSeed> seeds = find_straw_seeds(context, bunches, curve, pivots, taken, round);
    const ConstSpan<DriftTrack> followed = follow_straw_seeds(context, bunches, curve, layer, seeds, round);
    rounds.push_back(fit_straw_tracks(context, bunches, curve, followed, arena));
    launch(exec, "tracker::take_straw_hits", rounds.back().size(),
           TakeHits{rounds.back(), settings.sure_score, taken});
  }
  return concatenate<DriftTrack>(exec, rounds, arena);
}

}  // namespace driftline::tracker
