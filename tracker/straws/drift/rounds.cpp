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

/// The same, with the hits shared out among the workers.
std::vector<ConstSpan<DriftTrack>> find_in_halves(const Context& context, const Bunches& bunches,
                                                  const DriftCurve& curve, float entry, Range hits,
                                                  ConstSpan<uint8_t> taken, const Workers& workers,
                                                  Arena& arena) {
  if (!workers.run) return {find_from_layer(context, bunches, curve, entry, hits, taken, arena)};
  const auto start_of = [&](int part) {
    return hits.begin + static_cast<uint32_t>(int64_t{hits.end - hits.begin} * part / Workers::n_halves);
  };
  std::vector<ConstSpan<DriftTrack>> parts(Workers::n_halves);
  workers.run([&](int part, const Context& own, Arena& lasting) {
    parts[part] =
        find_from_layer(own, bunches, curve, entry, {start_of(part), start_of(part + 1)}, taken, lasting);
  });
  return parts;
}

}  // namespace

HeadStart start_drift_tracks(const Context& context, const Bunches& early, uint32_t n_hits,
                             const Workers& workers, Arena& arena) {
  Arena scratch(context.pool);
  const DriftCurve curve = make_drift_curve(context, scratch);
  const ConstSpan<uint8_t> taken = filled(context.exec, scratch, early.times.size(), uint8_t{0});
  const float entry = *context.settings.straws.seed_layers.begin();
  return {find_in_halves(context, early, curve, entry, {0, n_hits}, taken, workers, arena), n_hits};
}

ConstSpan<DriftTrack> find_drift_tracks(const Context& context, const Bunches& bunches, const HeadStart& head,
                                        const Workers& workers, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  Arena scratch(context.pool);
  const DriftCurve curve = make_drift_curve(context, scratch);
  const Span<uint8_t> taken = filled(exec, scratch, bunches.times.size(), uint8_t{0});
  std::vector<ConstSpan<DriftTrack>> found = head.parts;
  size_t n_marked = 0;
  int round = 0;
  for (const float entry : settings.seed_layers) {
    const bool is_first = round++ == 0;
    for (; !is_first && n_marked < found.size(); ++n_marked) {
      launch(exec, "tracker::take_straw_hits", found[n_marked].size() * HitShare::sharers,
             TakeHits{found[n_marked], settings.sure_score, taken});
    }
    const Range hits{is_first ? head.n_hits : 0, bunches.all_hits().end};
    for (const ConstSpan<DriftTrack> part :
         find_in_halves(context, bunches, curve, entry, hits, taken, workers, arena))
      found.push_back(part);
  }
  return concatenate<DriftTrack>(exec, found, arena);
}

}  // namespace driftline::tracker
