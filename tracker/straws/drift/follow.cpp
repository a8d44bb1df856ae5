// Follows seeds through the axial layers with a Kalman filter (helix.hpp). A seed takes the best hit of each
// tube in its own block of axial layers. Across the skewed layers its error is too large for that, so the
// hits beyond first vote on where it arrives. Hits raise its score and empty tubes lower it, and each pivot
// keeps the one helix that scored best.
//
// A thread follows a seed in each of its lanes, and writes only their results. All seeds first cross a few
// layers, and only the best of each pivot are then followed all the way. The cuts here were chosen on
// simulated frames; their comments say what each trades off.
#include "tracker/straws/ballot.hpp"
#include "tracker/straws/drift/match.hpp"

namespace driftline::tracker {
namespace {

/// A pack of seeds on its way through the layers.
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
                                            ConstSpan<StrawSeed> seeds, const Pack& pack)
      : layout_(bunches.layout),
        matcher_(matcher),
        near_(bunches, pack.load<uint32_t>([&](uint32_t i) { return seeds[i].pivot; })),
        track_{circles_of([&](int l) { return seeds[pack.item[l]].circle; }),
               pack.load<float>([&](uint32_t i) { return seeds[i].time0; }),
               0,
               {}},
        fit_(track_, matcher.medium,
             matcher.medium.pt(math::fabs(track_.circle.curvature) + curvature_margin),
             {azimuth_error, curvature_error, time_error * matcher.curve.longest, 0}),
        slowness_(matcher.medium.slowness(track_)),
        azimuth_(azimuths_of(track_.circle)) {
    const Flats pivot_wire =
        flats_of([&](int l) { return layout_.wires[bunches.tubes[seeds[pack.item[l]].pivot]]; });
    const Passage passage = pass_wire(track_, matcher.medium, pivot_wire);
    track_.time0 -= slowness_ * passage.path;
    fit_.update(true, passage, fit_.lever(passage), 0, rough_variances * matcher.variance);
    fit_.apply(false,
               track_);  // It has gathered nothing, but a compiler then knows that and needs fewer registers.
  }

  KOKKOS_FUNCTION const Helices& track() const { return track_; }

  /// Takes a layer's hits, and returns what they and its misses are worth.
  KOKKOS_FORCEINLINE_FUNCTION Floats cross_layer(Mask which, int layer) {
    constexpr float max_chi2 = 11;  // Of one hit. About 1 true hit in 1000 would fail, were errors Gaussian.
    // These are in tube radii. The helix is uncertain, so tubes are searched a little beyond their wall, and
    // an empty one counts as a miss only if it is crossed well inside.
    constexpr float search_radii = 1.15F;
    constexpr float miss_radii = 0.85F;
    // In tube radii too. However large the helix's error, a hit that is further off is not taken.
    constexpr float max_residual = 0.4F;
    const float radius = matcher_.curve.radius;
    Floats score = 0;
    const auto try_tube = [&](const LaneTubes& tubes) {
      Passage passage = pass_wire(track_, matcher_.medium, tubes.wire);
      const StrawMatch match = matcher_.match(near_, tubes, track_.time0 + slowness_ * passage.path, passage);
      const Mask missed = tubes.present && !match.busy && math::fabs(passage.distance) < miss_radii * radius;
      score -= pick(missed, Floats(StrawMatcher::miss_cost), 0.0F);
      const Mask is_near = math::fabs(match.residual) <= max_residual * radius;
      if (!any_lane(is_near)) return;
      const Fit::Lever lever = fit_.lever(passage);
      const Floats variance = lever.variance + matcher_.variance;
      const Floats chi2 = math::square(match.residual) / variance;
      const Mask fits = is_near && chi2 < max_chi2;
      if (!any_lane(fits)) return;
      const Floats gain =
          StrawMatcher::hit_gain - 0.5F * (chi2 + math::rough_log(variance * (1 / matcher_.variance)));
      score += pick(fits, gain, 0.0F);
      take(fits, passage, lever, match.residual, matcher_.variance);
    };
    window(which, layer, search_radii * radius).each(try_tube);
    return score;
  }

  /// Moves the helix to where most hits of some layers put it. Returns the lanes in which enough agree.
  KOKKOS_FORCEINLINE_FUNCTION Mask jump(Mask which, int first, int last) {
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

    const Circles circle = track_.circle;
    const StrawLayer middle = layout_.layers[(first + last) / 2];
    const float radius = (middle.r_min + middle.r_max) / 2;
    const Floats sine = math::clamp(circle.curvature * (radius / 2), Floats(-max_sine), Floats(max_sine));
    const Flats place =
        radius * (math::sqrt(1 - sine * sine) * circle.heading + sine * left_of(circle.heading));
    const Passage there = pass_wire(track_, matcher_.medium, place);
    const Fit::Lever lever = fit_.lever(there);
    const float error = math::sqrt(matcher_.variance);
    const Floats reach = math::min(reach_sigmas * math::sqrt(lever.variance) + reach_resolutions * error,
                                   Floats(most_pitches * layout_.pitch));

    // So far out, one combination of the parameters makes up nearly all of the helix's error. Each hit's
    // residual is scaled along that combination to a shift at `place`, on which the hits then vote.
    constexpr int bins = 128;
    const Floats range = math::max(reach, Floats(half_bin * error * bins));
    Ballots<bins> ballots(-range, range);
    const Floats arrival = track_.time0 + slowness_ * there.path;
    const auto let_vote = [&](const LaneTubes& tubes) {
      const Passage passage = pass_wire(track_, matcher_.medium, tubes.wire);
      matcher_.each_distance(near_, tubes, arrival, [&](Mask has_hit, Floats distance) {
        Floats shape = 0;
        DRIFTLINE_UNROLL
        for (int i = 0; i < helix::tan_lambda; ++i) shape += passage.gradient[i] * lever.covariance[i];
        const Floats scale = lever.variance / shape;
        const Mask two_sides = distance >= two_sided_from * error;
        const Floats left = (pick(two_sides, distance, 0.0F) - passage.distance) * scale;
        const Floats right = (-distance - passage.distance) * scale;
        ballots.vote(has_hit && math::fabs(left) < reach, left);
        ballots.vote(has_hit && two_sides && math::fabs(right) < reach, right);
      });
    };
    const auto has_hit = matcher_.hit_in_time(near_, arrival);
    for (int layer = first; layer <= last; ++layer)
      window(which, layer, matcher_.curve.radius + reach).each(has_hit, let_vote);
    const Mask agreed = which && ballots.votes() >= least_votes;
    take(agreed, there, lever, ballots.winner(), rough_variances * matcher_.variance);
    return agreed;
  }

 private:
  using Fit = HelixFit<helix::tan_lambda>;

  KOKKOS_FORCEINLINE_FUNCTION TubeWindow window(Mask which, int layer, Floats within) const {
    return {layout_, layer, which, matcher_.circle_in(layout_.layers[layer], track_), azimuth_, within};
  }

  /// Filters one measurement, and moves the helix at once, so that the next tube is predicted from it.
  KOKKOS_FORCEINLINE_FUNCTION void take(Mask which, const Passage& passage, const Fit::Lever& lever,
                                        Floats residual, float variance) {
    const Flats before = track_.circle.heading;
    fit_.update(which, passage, lever, residual, variance);
    fit_.apply(which, track_);
    azimuth_ += pick(which, cross(before, track_.circle.heading), 0.0F);
  }

  const StrawLayout& layout_;
  const StrawMatcher& matcher_;
  LaneSurroundings near_;
  Helices track_;
  Fit fit_;
  Floats slowness_, azimuth_;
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

/// How far a score may fall below its best: two misses in succession are forgiven, but not three.
constexpr float give_up = 2.5F * StrawMatcher::miss_cost;

/// A slow particle crosses a layer at a slant, through several tubes, and all the lanes of its pack or the
/// threads of its warp wait for it. So seeds of like curvature are tried together. A team sorts a stretch of
/// them by counting, and they stay near their neighbours in time, whose hits are in the cache.
struct SortSeeds {
  /// The classes are steps of the curvature times the tubes' outer radius. From 2 on, a circle turns back
  /// within the tubes. These change only the speed.
  static constexpr int n_classes = 32, classes_per_unit = 6, stretch = 2048;

  ConstSpan<StrawSeed> seeds;
  float r_max;
  Span<uint32_t> order;

  KOKKOS_FUNCTION int class_of(int64_t i) const {
    const float bend = math::fabs(seeds[i].circle.curvature) * r_max;
    return n_classes - 1 - static_cast<int>(math::clamp(bend * classes_per_unit, 0.0F, n_classes - 1.0F));
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int64_t first = int64_t{team.item()} * stretch;
    const int64_t end = math::min(first + stretch, seeds.size());
    auto* next = team.scratch<uint32_t>(n_classes);
    for (int k = team.rank(); k < n_classes; k += team.size()) next[k] = 0;
    team.barrier();
    for (int64_t i = first + team.rank(); i < end; i += team.size()) Team::fetch_add(next[class_of(i)], 1U);
    team.exclusive_scan(next, n_classes);
    for (int64_t i = first + team.rank(); i < end; i += team.size())
      order[first + Team::fetch_add(next[class_of(i)], 1U)] = static_cast<uint32_t>(i);
  }
};

/// Takes each seed through a route without jumps, and gives its highest score.
struct TrySeeds {
  Bunches bunches;
  StrawMatcher matcher;
  Route route;
  Packs packs;
  ConstSpan<StrawSeed> seeds;
  Span<float> scores;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = packs[i];
    HelixFollower follower(bunches, matcher, seeds, pack);
    Floats score = 0;
    Floats best = 0;
    Mask alive = true;
    for (int k = 0; k < route.size && any_lane(alive); ++k) {
      score += follower.cross_layer(alive, route.steps[k].layer);
      best = math::max(score, best);
      alive = alive && score > best - give_up;
    }
    pack.each([&](int l, uint32_t seed) { scores[seed] = lane(best, l); });
  }
};

/// Gives those of a pivot's seeds that score nearly as well as its best. Even those that have taken the same
/// hits all go on: they differ in their collision times, and leaving out all but one loses 0.3 % of the
/// tracks.
struct Shortlist {
  /// In hits' worth of score. A few layers cannot decide between seeds that differ by one hit.
  static constexpr float margin = 1.25F;

  Lists<StrawSeed> seeds;
  ConstSpan<float> scores;
  float least;

  KOKKOS_FUNCTION void operator()(int64_t pivot, Sink<StrawSeed>& picked) const {
    const ConstSpan<float> own = scores.slice(seeds.offsets, pivot);
    float best = 0;
    for (int64_t k = 0; k < own.size(); ++k) best = math::max(own[k], best);
    for (int64_t k = 0; best >= least && k < own.size(); ++k) {
      if (own[k] >= best - margin * StrawMatcher::hit_gain) picked.add(seeds[pivot][k]);
    }
  }
};

/// Takes each seed along a route, and gives the helix and the score where that was highest: a particle may
/// end in any layer.
struct FollowSeeds {
  Bunches bunches;
  StrawMatcher matcher;
  Route route;
  ConstSpan<StrawSeed> seeds;
  Span<DriftTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = successive(i, seeds.size());
    HelixFollower follower(bunches, matcher, seeds, pack);
    Helices best = follower.track();
    Floats score = 0;
    Floats best_score = 0;
    Mask alive = true;
    for (int k = 0; k < route.size && any_lane(alive); ++k) {
      const int layer = route.steps[k].layer;
      if (const int end = route.steps[k].block_end; end >= 0)
        alive = follower.jump(alive, math::min(layer, end), math::max(layer, end));
      score += follower.cross_layer(alive, layer);
      const Mask better = score > best_score;
      best_score = pick(better, score, best_score);
      each_number([&](Floats& to, const Floats& from) { to = pick(better, from, to); }, best,
                  follower.track());
      alive = alive && score > best_score - give_up;
    }
    pack.each([&](int l, uint32_t seed) {
      tracks[seed] = {helix_in_lane(best, l), seeds[seed].pivot, lane(best_score, l), false, {}};
    });
  }
};

/// Gives the first of a pivot's best tracks, if that has the least score.
struct PickBest {
  ConstSpan<uint64_t> offsets;
  ConstSpan<DriftTrack> tracks;
  float least;

  KOKKOS_FUNCTION void operator()(int64_t pivot, Sink<DriftTrack>& picked) const {
    const ConstSpan<DriftTrack> own = tracks.slice(offsets, pivot);
    int64_t best = 0;
    for (int64_t k = 1; k < own.size(); ++k) best = own[k].score > own[best].score ? k : best;
    if (!own.empty() && own[best].score >= least) picked.add(own[best]);
  }
};

}  // namespace

ConstSpan<DriftTrack> follow_straw_seeds(const Context& context, const Bunches& bunches,
                                         const DriftCurve& curve, int layer, const Lists<StrawSeed>& seeds,
                                         Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  const StrawMatcher matcher = make_straw_matcher(context, bunches, curve);
  const int64_t n_pivots = seeds.offsets.size() - 1;
  Arena scratch(context.pool);

  // Most seeds are wrong, and a few layers show that. Only the rest are followed all the way, packed anew.
  constexpr int trial_layers = 6;
  const Route whole = plan_route(bunches.layout, layer);
  Route start = whole;
  start.size = 1;
  while (start.size < math::min(whole.size, trial_layers) && whole.steps[start.size].block_end < 0)
    ++start.size;
  const SortSeeds sort{seeds.values, bunches.layout.r_max, scratch.take<uint32_t>(seeds.values.size())};
  launch_teams<Kernel::whole_row>(
      exec, "tracker::sort_straw_seeds",
      static_cast<int>((sort.order.size() + SortSeeds::stretch - 1) / SortSeeds::stretch),
      Team::bytes<uint32_t>(SortSeeds::n_classes), sort);
  const Span<float> trials = scratch.take<float>(seeds.values.size());
  launch<Kernel::straw_fit>(exec, "tracker::try_straw_seeds", count_packs(trials.size()),
                            TrySeeds{bunches, matcher, start, Packs{sort.order}, seeds.values, trials});
  const Lists<StrawSeed> shortlist = list_each<StrawSeed, Kernel::streaming>(
      exec, "tracker::shortlist_seeds", n_pivots, Shortlist{seeds, trials, settings.seed_score}, scratch);

  const Span<DriftTrack> tracks = scratch.take<DriftTrack>(shortlist.values.size());
  launch<Kernel::straw_fit>(exec, "tracker::follow_straw_seeds", count_packs(tracks.size()),
                            FollowSeeds{bunches, matcher, whole, shortlist.values, tracks});
  return list_each<DriftTrack, Kernel::streaming>(exec, "tracker::pick_best_seeds", n_pivots,
                                                  PickBest{shortlist.offsets, tracks, settings.axial_score},
                                                  arena)
      .values;
}

}  // namespace driftline::tracker
