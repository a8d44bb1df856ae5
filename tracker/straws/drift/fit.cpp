// A helix from the axial layers gets its dip from a vote of the skewed hits. A skewed wire moves sideways
// with z, so each hit says at which z the track's circle touches its drift circle, and that gives a
// tan(lambda) for either side of the wire.
//
// The helix then walks through all layers from the inside out, picks the best hit of each tube that it
// crosses, and is fitted to them (helix.hpp). It does so twice, with less weight for hits that lie far off,
// and a last walk scores it. One thread takes one track, and writes only its own result; tracks may share
// hits until write.cpp. The cuts here were chosen on simulated frames; their comments say what each trades
// off.
#include "tracker/straws/ballot.hpp"
#include "tracker/straws/drift/match.hpp"

namespace driftline::tracker {
namespace {

/// Takes a helix through the tubes that it crosses.
struct Walker {
  Bunches bunches;
  StrawMatcher matcher;
  float gate;  ///< The largest residual of a hit on a fitted track.

  /// Gives the helix the dip that most skewed hits agree on. Returns false if too few do.
  KOKKOS_FORCEINLINE_FUNCTION bool find_dip(const Surroundings& near, Helix& track) const {
    constexpr int dip_bins = 256;  // Of 1/32 in tan(lambda), about twice its resolution after the fit.
    constexpr int end_margin = 1;  // cm. A hit's z is rough, so it may lie this far beyond its tube's end.
    // A hit votes for each side of its wire only if its squared drift distance exceeds so many variances.
    // Otherwise the two votes would fall together, and count double.
    constexpr int two_sided_variances = 4;
    constexpr float least_votes = 2.2F;  // More than two hits give, which may agree by chance.

    const StrawLayout& layout = bunches.layout;
    Ballot<dip_bins> ballot(least_dip, most_dip);
    const float slowness = matcher.medium.slowness(track);
    const float azimuth = azimuth_of(track.circle);
    for (int layer = 0; layer < layout.n_layers(); ++layer) {
      if (!layout.is_skewed(layer)) continue;
      const StrawLayer tubes = layout.layers[layer];
      const Circle circle = matcher.circle_in(tubes, track);
      layout.each_tube_near(
          layer, circle, azimuth, matcher.curve.radius + tubes.swing, [&](int tube, Flat wire) {
            matcher.each_distance(near, tube, track.time0 + slowness * tubes.r_min, [&](float distance) {
              const Slant slant = layout.slants[tube];
              // Newton's method, for the z at which the wire meets the circle.
              const float rough = -circle.offset(wire) / dot(circle.normal(wire), slant.slope);
              const Flat place = wire + rough * slant.slope;
              const float per_offset = 1 / dot(circle.normal(place), slant.slope);
              const float meets = rough - circle.offset(place) * per_offset;
              const auto vote = [&](float offset) {
                const float rise = meets + offset * per_offset;
                const float z = layout.middle_z + rise;
                if (z > slant.z_min - end_margin && z < slant.z_max + end_margin)
                  ballot.vote(z / circle.path_to(wire + rise * slant.slope));
              };
              const bool two_sides = math::square(distance) > two_sided_variances * matcher.variance;
              vote(two_sides ? distance : 0);
              if (two_sides) vote(-distance);
            });
          });
    }
    if (ballot.votes() < least_votes) return false;
    track.tan_lambda = ballot.winner();
    return true;
  }

  /// Calls `visit(passage, match)` for the hits in the layers up to the track's last, from the inside out.
  /// Then sets its score, and as its last layer the one where that was best.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void walk(const Surroundings& near, DriftTrack& track, float widest,
                                        const Visit& visit) const {
    // These are in tube radii. The helix has an error, so tubes are searched a little beyond their wall, and
    // an empty one counts as a miss only if it is crossed well inside.
    constexpr float search_radii = 1.1F;
    constexpr float miss_radii = 0.9F;
    constexpr int rough_radii = 3;  // The same search for a skewed wire at a rough z, which needs more room.
    // cm. This near a tube's end, on either side, a hit is taken but not required.
    constexpr int end_margin = 2;
    // A hit loses its chi2 over this. A Gaussian would have 2; more allows for the helix's own error.
    constexpr int chi2_divisor = 3;

    const StrawLayout& layout = bunches.layout;
    const Helix& helix = track.helix;
    const float slowness = matcher.medium.slowness(helix);
    const float azimuth = azimuth_of(helix.circle);
    const float radius = matcher.curve.radius;
    const int last = track.last_layer;
    float score = track.score = 0;
    for (int layer = 0; layer <= last; ++layer) {
      const StrawLayer tubes = layout.layers[layer];
      if (tubes.skewed() && !track.has_dip) continue;
      const Circle circle = matcher.circle_in(tubes, helix);
      bool first = true;
      float rise = 0;
      layout.each_tube_near(
          layer, circle, azimuth, search_radii * radius + tubes.swing, [&](int tube, Flat wire) {
            const Slant slant = layout.slants[tube];
            Flat place = wire;
            if (tubes.skewed()) {
              const auto at_own_z = [&](Flat from) {
                return helix.tan_lambda * circle.path_to(from) - layout.middle_z;
              };
              // One z serves to rule out the layer's far wires.
              if (first) rise = at_own_z(wire);
              first = false;
              place = wire + rise * slant.slope;
              if (math::fabs(circle.offset(place)) > rough_radii * radius) return;
              place = wire + at_own_z(wire + at_own_z(place) * slant.slope) * slant.slope;
            }
            Passage passage = pass_wire(helix, matcher.medium, place, slant.slope);
            const float z = helix.tan_lambda * passage.path;
            const float inside = math::min(z - slant.z_min, slant.z_max - z);
            if (math::fabs(passage.distance) > search_radii * radius || inside < -end_margin) return;
            const StrawMatch match =
                matcher.match(near, tube, helix.time0 + slowness * passage.path, passage);
            if (math::fabs(match.residual) < widest) {
              score +=
                  StrawMatcher::hit_gain - math::square(match.residual) / (chi2_divisor * matcher.variance);
              visit(passage, match);
            } else if (!match.busy && math::fabs(passage.distance) < miss_radii * radius &&
                       inside > end_margin) {
              score -= StrawMatcher::miss_cost;
            }
          });
      if (score <= track.score) continue;
      track.score = score;
      track.last_layer = layer;
    }
  }
};

/// Finds each track's dip, fits it and scores it.
struct FitTracks {
  /// The second fit has the hits that the first one's better helix picks.
  static constexpr int n_fits = 2;
  /// The errors with which each fit starts: of the azimuth in radians, the curvature in 1/cm, the time as a
  /// part of the longest drift time, and tan(lambda). They are wide, so that the hits decide.
  static constexpr float azimuth_error = 0.03F, curvature_error = 0.002F, time_error = 0.05F,
                         dip_error = 0.2F;
  /// A dip lengthens the flight. The collision time moves so that the time of arrival stays the same after a
  /// path of this part of the outer radius, which is amid the tubes.
  static constexpr float mean_path = 0.7F;
  /// The first walk's gate is this much wider, since its dip is only the vote's.
  static constexpr float first_widening = 1.5F;
  /// A hit near the gate is often another particle's, so its variance grows by the fourth power of this times
  /// residual / gate. Its weight is halved at 0.7 of the gate.
  static constexpr float doubt_scale = 1.4F;

  Walker walker;
  ConstSpan<DriftTrack> followed;
  Span<DriftTrack> fitted;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const StrawMatcher& matcher = walker.matcher;
    DriftTrack track = followed[i];
    const Surroundings near = walker.bunches.around(track.pivot);
    Helix& helix = track.helix;
    const float slowness = matcher.medium.slowness(helix);
    track.has_dip = walker.find_dip(near, helix);
    helix.time0 -= (matcher.medium.slowness(helix) - slowness) * walker.bunches.layout.r_max * mean_path;
    // The last pass only scores.
    for (int pass = 0; pass <= n_fits; ++pass) {
      HelixFit fit(helix, matcher.medium, matcher.medium.pt(helix.circle.curvature),
                   {azimuth_error, curvature_error, time_error * matcher.curve.longest, dip_error});
      track.last_layer = walker.bunches.layout.n_layers() - 1;
      walker.walk(near, track, pass == 0 ? first_widening * walker.gate : walker.gate,
                  [&](const Passage& passage, const StrawMatch& match) {
                    if (pass == n_fits) return;
                    const float doubt =
                        math::square(math::square(doubt_scale * match.residual / walker.gate));
                    fit.update(passage.gradient, fit.lever(passage.gradient), match.residual,
                               matcher.variance * (1 + doubt));
                  });
      if (pass < n_fits) fit.apply(helix);
    }
    fitted[i] = track;
  }
};

struct ScoresEnough {
  ConstSpan<DriftTrack> tracks;
  float least;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return tracks[i].score >= least; }
};

/// Walks a fitted track once more, up to its last layer, to list its hits.
struct ListHits {
  Walker walker;
  ConstSpan<DriftTrack> tracks;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<uint32_t>& hits) const {
    DriftTrack track = tracks[i];
    walker.walk(walker.bunches.around(track.pivot), track, walker.gate,
                [&](const Passage& /*passage*/, const StrawMatch& match) { hits.add(match.hit); });
  }
};

struct AttachHits {
  Lists<uint32_t> hits;
  Span<DriftTrack> tracks;
  KOKKOS_FUNCTION void operator()(int64_t i) const { tracks[i].hits = hits[i]; }
};

}  // namespace

ConstSpan<DriftTrack> fit_straw_tracks(const Context& context, const Bunches& bunches,
                                       const DriftCurve& curve, ConstSpan<DriftTrack> followed,
                                       Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  // In resolutions. A wider gate keeps more of the true hits' tails, and more hits of other particles.
  constexpr float gate_sigmas = 3.7F;
  const Walker walker{bunches, make_straw_matcher(context, bunches, curve),
                      gate_sigmas * settings.resolution};
  Arena scratch(context.pool);
  const Span<DriftTrack> fitted = scratch.take<DriftTrack>(followed.size());
  launch<Kernel::straw_fit>(exec, "tracker::fit_straw_tracks", fitted.size(),
                            FitTracks{walker, followed, fitted});
  const Span<DriftTrack> good = gather<DriftTrack>(exec, fitted,
                                                   select(exec, "tracker::good_straw_tracks", fitted.size(),
                                                          ScoresEnough{fitted, settings.min_score}, scratch),
                                                   arena);
  const Lists<uint32_t> hits = list_each<uint32_t, Kernel::straw_search>(
      exec, "tracker::list_straw_hits", good.size(), ListHits{walker, good}, arena);
  launch(exec, "tracker::attach_straw_hits", good.size(), AttachHits{hits, good});
  return good;
}

}  // namespace driftline::tracker
