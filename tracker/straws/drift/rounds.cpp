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
    const HitShare share(i);
    const DriftTrack& track = tracks[share.track];
    if (track.score < least) return;
    share.each(track.hits, [&](int /*k*/, uint32_t hit) { taken[hit] = 1; });
  }
};

/// The tracks that the pivots of one layer give, among some hits.
ConstSpan<DriftTrack> find_from_layer(const Context& context, const Bunches& bunches, const DriftCurve& curve,
                                      float entry, Range hits, ConstSpan<uint8_t> taken, Arena& arena) {
  const int layer = axial_layer(bunches.layout, "straws.seed_layers", entry);
  Arena round(context.pool);
  const ConstSpan<uint32_t> pivots =
      hits_in_layers(context.exec, bunches, uint64_t{1} << layer, hits, taken, round);
  const Lists<StrawSeed> seeds = find_straw_seeds(context, bunches, curve, pivots, taken, round);
  const ConstSpan<DriftTrack> followed = follow_straw_seeds(context, bunches, curve, layer, seeds, round);
  return fit_straw_tracks(context, bunches, curve, followed, arena);
}

}  // namespace

HeadStart start_drift_tracks(const Context& context, const Bunches& early, uint32_t n_hits, Arena& arena) {
  Arena scratch(context.pool);
  return {find_from_layer(context, early, make_drift_curve(context, scratch),
                          *context.settings.straws.seed_layers.begin(), {0, n_hits},
                          filled(context.exec, scratch, early.times.size(), uint8_t{0}), arena),
          n_hits};
}

ConstSpan<DriftTrack> find_drift_tracks(const Context& context, const Bunches& bunches, const HeadStart& head,
                                        Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  Arena scratch(context.pool);
  const DriftCurve curve = make_drift_curve(context, scratch);
  const Span<uint8_t> taken = filled(exec, scratch, bunches.times.size(), uint8_t{0});
  const auto take_hits = [&](ConstSpan<DriftTrack> tracks) {
    launch(exec, "tracker::take_straw_hits", tracks.size() * HitShare::sharers,
           TakeHits{tracks, settings.sure_score, taken});
  };
  std::vector<ConstSpan<DriftTrack>> rounds{head.tracks};
  for (const float entry : settings.seed_layers) {
    const bool is_first = rounds.size() == 1;
    const Range hits{is_first ? head.n_hits : 0, static_cast<uint32_t>(taken.size())};
    rounds.push_back(find_from_layer(context, bunches, curve, entry, hits, taken, arena));
    if (is_first) take_hits(head.tracks);
    take_hits(rounds.back());
  }
  return concatenate<DriftTrack>(exec, rounds, arena);
}

}  // namespace driftline::tracker
