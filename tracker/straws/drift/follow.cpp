// Follows seeds through the axial layers with a Kalman filter (helix.hpp). A seed takes the best hit of each
// tube in its own block of axial layers. Across the skewed layers its error is too large for that, so the
// hits beyond first vote on where it arrives. Hits raise its score and empty tubes lower it, and each pivot
// keeps the one helix that scored best.
//
// One thread follows one seed, and writes only its own result. All seeds first cross a few layers, and only
// the best of each pivot are then followed all the way. The cuts here were chosen on simulated frames; their
// comments say what each trades off.
#include "tracker/straws/ballot.hpp"
#include "tracker/straws/drift/match.hpp"

namespace driftline::tracker {
namespace {

/// One seed on its way through the layers.
class HelixFollower {
  /// The errors with which a seed starts: of its azimuth in radians, its curvature in 1/cm, and its time as a
  /// part of the longest drift time. Axial layers say nothing of the dip, which stays fixed.
  static constexpr float azimuth_error = 0.06F, curvature_error = 0.003F, time_error = 0.03F;
  /// In 1/cm, added to the curvature from which the scattering is estimated. Three hits may well make a slow
  /// particle look faster.
  static constexpr float curvature_margin = 0.002F;
  /// The seed's place at its pivot and the outcome of a vote count as measurements with this many times a
  /// hit's variance. They are rough, and the hits behind them are about to be taken themselves.
  static constexpr int rough_variances = 4;

 public:
  KOKKOS_FORCEINLINE_FUNCTION HelixFollower(const Bunches& bunches, const StrawMatcher& matcher,
                                            const StrawSeed& seed)
      : layout_(bunches.layout),
        matcher_(matcher),
        near_(bunches.around(seed.pivot)),
        track_{seed.circle, seed.time0, 0, {}},
        fit_(track_, matcher.medium, matcher.medium.pt(math::fabs(seed.circle.curvature) + curvature_margin),
             {azimuth_error, curvature_error, time_error * matcher.curve.longest, 0}),
        slowness_(matcher.medium.slowness(track_)),
        azimuth_(azimuth_of(seed.circle)) {
    const Passage passage = pass_wire(track_, matcher.medium, layout_.wires[bunches.tubes[seed.pivot]]);
    track_.time0 -= slowness_ * passage.path;
    fit_.update(passage.gradient, fit_.lever(passage.gradient), 0, rough_variances * matcher.variance);
  }

  KOKKOS_FUNCTION const Helix& track() const { return track_; }

  /// Takes a layer's hits, and returns what they and its misses are worth.
  KOKKOS_FORCEINLINE_FUNCTION float cross_layer(int layer) {
    constexpr float max_chi2 = 11;  // Of one hit. About 1 true hit in 1000 would fail, were errors Gaussian.
    // These are in tube radii. The helix is uncertain, so tubes are searched a little beyond their wall, and
    // an empty one counts as a miss only if it is crossed well inside.
    constexpr float search_radii = 1.15F;
    constexpr float miss_radii = 0.85F;
    // In tube radii too. However large the helix's error, a hit that is further off is not taken.
    constexpr float max_residual = 0.4F;
    float score = 0;
    const Circle circle = matcher_.circle_in(layout_.layers[layer], track_);
    layout_.each_tube_near(
        layer, circle, azimuth_, search_radii * matcher_.curve.radius, [&](int tube, Flat wire) {
          Passage passage = pass_wire(track_, matcher_.medium, wire);
          const StrawMatch match =
              matcher_.match(near_, tube, track_.time0 + slowness_ * passage.path, passage);
          if (!match.busy && math::fabs(passage.distance) < miss_radii * matcher_.curve.radius)
            score -= StrawMatcher::miss_cost;
          if (math::fabs(match.residual) > max_residual * matcher_.curve.radius) return;
          const HelixFit::Lever lever = fit_.lever(passage.gradient);
          const float variance = lever.variance + matcher_.variance;
          const float chi2 = math::square(match.residual) / variance;
          const float gain =
              StrawMatcher::hit_gain - (chi2 + math::rough_log(variance / matcher_.variance)) / 2;
          if (!(chi2 < max_chi2)) return;
          score += gain;
          take(passage, lever, match.residual, matcher_.variance);
        });
    return score;
  }

  /// Moves the helix to where most hits of some layers put it. Returns false if too few agree.
  KOKKOS_FORCEINLINE_FUNCTION bool jump(int first, int last) {
    // Of the angle between the heading and the place of arrival. It gives a place even to a helix that curls
    // up before these layers.
    constexpr float max_sine = 0.9F;
    // Hits vote within so many errors of the prediction plus so many resolutions, but at most so many
    // pitches. A wider window would cost time, and let in more hits of other tracks.
    constexpr float reach_sigmas = 3.5F;
    constexpr int reach_resolutions = 4;
    constexpr int most_pitches = 3;
    // In resolutions: half the least width of a bin. In finer bins the votes of true hits would not pile up.
    constexpr float half_bin = 0.8F;
    // In resolutions. Nearer its wire, a hit's two sides cannot be told apart, and it votes once.
    constexpr int two_sided_from = 2;
    constexpr float least_votes = 1.4F;  // More than one hit gives, and less than two that nearly agree.

    const Circle circle = track_.circle;
    const StrawLayer middle = layout_.layers[(first + last) / 2];
    const float radius = (middle.r_min + middle.r_max) / 2;
    const float sine = math::clamp(circle.curvature * radius / 2, -max_sine, max_sine);
    const Flat place =
        radius * (math::sqrt(1 - sine * sine) * circle.heading + sine * left_of(circle.heading));
    const Passage there = pass_wire(track_, matcher_.medium, place);
    const HelixFit::Lever lever = fit_.lever(there.gradient);
    const float error = math::sqrt(matcher_.variance);
    const float reach = math::min(reach_sigmas * math::sqrt(lever.variance) + reach_resolutions * error,
                                  most_pitches * layout_.pitch);

    // So far out, one combination of the parameters makes up nearly all of the helix's error. Each hit's
    // residual is scaled along that combination to a shift at `place`, on which the hits then vote.
    constexpr int bins = 128;
    const float range = math::max(reach, half_bin * error * bins);
    Ballot<bins> ballot(-range, range);
    const auto vote = [&](const Passage& passage, float distance) {
      float shape = 0;
      DRIFTLINE_UNROLL
      for (int i = 0; i < helix::size; ++i) shape += passage.gradient[i] * lever.covariance[i];
      const float scale = lever.variance / shape;
      const float left = (distance - passage.distance) * scale;
      const float right = (-distance - passage.distance) * scale;
      if (distance < two_sided_from * error) {
        if (math::fabs(left + right) < 2 * reach) ballot.vote((left + right) / 2);
        return;
      }
      if (math::fabs(left) < reach) ballot.vote(left);
      if (math::fabs(right) < reach) ballot.vote(right);
    };
    for (int layer = first; layer <= last; ++layer) {
      const Circle own = matcher_.circle_in(layout_.layers[layer], track_);
      layout_.each_tube_near(layer, own, azimuth_, matcher_.curve.radius + reach, [&](int tube, Flat wire) {
        const Passage passage = pass_wire(track_, matcher_.medium, wire);
        const float arrival = track_.time0 + slowness_ * passage.path;
        matcher_.each_distance(near_, tube, arrival, [&](float distance) { vote(passage, distance); });
      });
    }
    if (ballot.votes() < least_votes) return false;
    take(there, lever, ballot.winner(), rough_variances * matcher_.variance);
    return true;
  }

 private:
  /// Filters one measurement, and moves the helix at once, so that the next tube is predicted from it.
  KOKKOS_FORCEINLINE_FUNCTION void take(const Passage& passage, const HelixFit::Lever& lever, float residual,
                                        float variance) {
    const Flat before = track_.circle.heading;
    fit_.update(passage.gradient, lever, residual, variance);
    fit_.apply(track_);
    azimuth_ += cross(before, track_.circle.heading);
  }

  const StrawLayout& layout_;
  const StrawMatcher& matcher_;
  Surroundings near_;
  Helix track_;
  HelixFit fit_;
  float slowness_, azimuth_;
};

/// The order in which the seeds of one layer cross the axial layers.
struct Route {
  static constexpr int no_jump = -1;
  struct Step {
    int16_t layer;
    int16_t block_end;  ///< At the first layer beyond skewed ones, the far end of its block, or `no_jump`.
  };
  Step steps[max_straw_layers];
  int size;
};

/// The seed's own block goes from its layer to both sides in turn. The others follow, going away from it.
Route plan_route(const StrawLayout& layout, int start) {
  Route route{};
  const auto add = [&](int layer, int block_end) {
    route.steps[route.size++] = {static_cast<int16_t>(layer), static_cast<int16_t>(block_end)};
  };
  add(start, Route::no_jump);
  int ends[] = {start, start};
  while (layout.is_axial(ends[0] - 1) || layout.is_axial(ends[1] + 1)) {
    if (layout.is_axial(ends[0] - 1)) add(--ends[0], Route::no_jump);
    if (layout.is_axial(ends[1] + 1)) add(++ends[1], Route::no_jump);
  }
  for (const int step : {-1, 1}) {
    for (int layer = ends[step > 0 ? 1 : 0] + step; layer >= 0 && layer < layout.n_layers(); layer += step) {
      if (layout.is_skewed(layer)) continue;
      int end = layer;
      while (layout.is_axial(end + step)) end += step;
      add(layer, layout.is_skewed(layer - step) ? end : Route::no_jump);
    }
  }
  return route;
}

/// Takes each seed along a route, and gives the helix and the score where that was highest.
struct FollowStrawSeeds {
  Bunches bunches;
  StrawMatcher matcher;
  Route route;
  ConstSpan<StrawSeed> seeds;
  Span<DriftTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    // How far the score may fall below its best: two misses in succession are forgiven, but not three.
    constexpr float give_up = 2.5F * StrawMatcher::miss_cost;
    HelixFollower follower(bunches, matcher, seeds[i]);
    // A particle may end in any layer, so the track is the one that scored best.
    DriftTrack best{follower.track(), seeds[i].pivot, 0, 0, false, {}};
    float score = 0;
    for (int k = 0; k < route.size && score > best.score - give_up; ++k) {
      const int layer = route.steps[k].layer;
      if (const int end = route.steps[k].block_end; end >= 0) {
        if (!follower.jump(math::min(layer, end), math::max(layer, end))) break;
      }
      score += follower.cross_layer(layer);
      if (score <= best.score) continue;
      best.score = score;
      best.helix = follower.track();
    }
    tracks[i] = best;
  }
};

/// The first of those with the best score, or -1 if none has the least score.
KOKKOS_INLINE_FUNCTION int64_t best_of(ConstSpan<DriftTrack> tracks, float least) {
  int64_t best = -1;
  for (int64_t k = tracks.size() - 1; k >= 0; --k) {
    if (tracks[k].score < least) continue;
    best = k;
    least = tracks[k].score;
  }
  return best;
}

/// Gives those of a pivot's seeds that score nearly as well as its best.
struct Shortlist {
  /// In hits' worth of score. A few layers cannot decide between seeds that differ by one hit.
  static constexpr float margin = 1.25F;

  Lists<StrawSeed> seeds;
  ConstSpan<DriftTrack> tracks;
  float least;

  KOKKOS_FUNCTION void operator()(int64_t pivot, Sink<StrawSeed>& picked) const {
    const ConstSpan<DriftTrack> own = tracks.slice(seeds.offsets, pivot);
    const int64_t best = best_of(own, least);
    for (int64_t k = 0; best >= 0 && k < own.size(); ++k) {
      if (own[k].score >= own[best].score - margin * StrawMatcher::hit_gain) picked.add(seeds[pivot][k]);
    }
  }
};

/// Gives a pivot's best track, if that has the least score.
struct PickBest {
  ConstSpan<uint64_t> offsets;
  ConstSpan<DriftTrack> tracks;
  float least;

  KOKKOS_FUNCTION void operator()(int64_t pivot, Sink<DriftTrack>& picked) const {
    const ConstSpan<DriftTrack> own = tracks.slice(offsets, pivot);
    const int64_t best = best_of(own, least);
    if (best >= 0) picked.add(own[best]);
  }
};

}  // namespace

ConstSpan<DriftTrack> follow_straw_seeds(const Context& context, const Bunches& bunches,
                                         const DriftCurve& curve, int layer, const Lists<StrawSeed>& seeds,
                                         Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  const int64_t n_pivots = seeds.offsets.size() - 1;
  Arena scratch(context.pool);
  const auto follow = [&](const char* label, const Route& route, ConstSpan<StrawSeed> from) {
    const Span<DriftTrack> tracks = scratch.take<DriftTrack>(from.size());
    launch<Kernel::straw_fit>(
        exec, label, from.size(),
        FollowStrawSeeds{bunches, make_straw_matcher(context, bunches, curve), route, from, tracks});
    return tracks;
  };

  // Most seeds are wrong, and a few layers show that. Only the rest are followed all the way, in full warps.
  constexpr int trial_layers = 6;
  const Route whole = plan_route(bunches.layout, layer);
  Route start = whole;
  start.size = 1;
  while (start.size < math::min(whole.size, trial_layers) && whole.steps[start.size].block_end < 0)
    ++start.size;
  const Lists<StrawSeed> shortlist = list_each<StrawSeed, Kernel::streaming>(
      exec, "tracker::shortlist_seeds", n_pivots,
      Shortlist{seeds, follow("tracker::try_straw_seeds", start, seeds.values), settings.seed_score},
      scratch);
  return list_each<DriftTrack, Kernel::streaming>(
             exec, "tracker::pick_best_seeds", n_pivots,
             PickBest{shortlist.offsets, follow("tracker::follow_straw_seeds", whole, shortlist.values),
                      settings.axial_score},
             arena)
      .values;
}

}  // namespace driftline::tracker
