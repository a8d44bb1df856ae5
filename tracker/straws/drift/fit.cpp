// A helix from the axial layers gets its dip from a vote of the skewed hits. It then picks its hits and is
// fitted to them, several times over.
#include "tracker/straws/ballot.hpp"
#include "tracker/straws/drift/match.hpp"

namespace driftline::tracker {
namespace {

struct Walker {
  Bunches bunches;
  StrawMatcher matcher;
  float gate;  ///< The largest residual of a hit on a fitted track.

  /// Gives the helix the dip that most skewed hits agree on. Returns false if too few do.
  KOKKOS_FORCEINLINE_FUNCTION bool find_dip(const Surroundings& near, Helix& track) const {
    const StrawLayout& layout = bunches.layout;
    Ballot<256> ballot(least_dip, most_dip);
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
                if (z > slant.z_min - 1 && z < slant.z_max + 1)
                  ballot.vote(z / circle.path_to(wire + rise * slant.slope));
              };
              const bool two_sides = math::square(distance) > 4 * matcher.variance;
              vote(two_sides ? distance : 0);
              if (two_sides) vote(-distance);
            });
          });
    }
    if (ballot.votes() < 2.2F) return false;
    track.tan_lambda = ballot.winner();
    return true;
  }

  /// Calls `visit(passage, match)` for the hits in the layers up to the track's last, from the inside out.
  /// Then sets its score, and as its last layer the one where that was best.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void walk(const Surroundings& near, DriftTrack& track, float widest,
                                        const Visit& visit) const {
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
      layout.each_tube_near(layer, circle, azimuth, 1.1F * radius + tubes.swing, [&](int tube, Flat wire) {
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
          if (math::fabs(circle.offset(place)) > 3 * radius) return;
          place = wire + at_own_z(wire + at_own_z(place) * slant.slope) * slant.slope;
        }
        Passage passage = pass_wire(helix, matcher.medium, place, slant.slope);
        const float z = helix.tan_lambda * passage.path;
        const float inside = math::min(z - slant.z_min, slant.z_max - z);
        if (math::fabs(passage.distance) > 1.1F * radius || inside < -2) return;
        const StrawMatch match = matcher.match(near, tube, helix.time0 + slowness * passage.path, passage);
        if (math::fabs(match.residual) < widest) {
          score += StrawMatcher::hit_gain - math::square(match.residual) / (3 * matcher.variance);
          visit(passage, match);
        } else if (!match.busy && math::fabs(passage.distance) < 0.9F * radius && inside > 2) {
          score -= StrawMatcher::miss_cost;
        }
      });
      if (score <= track.score) continue;
      track.score = score;
      track.last_layer = layer;
    }
  }
};

struct FitTracks {
  Walker walker;
  ConstSpan<DriftTrack> followed;
  Span<DriftTrack> fitted;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int n_fits = 2;
    const StrawMatcher& matcher = walker.matcher;
    DriftTrack track = followed[i];
    const Surroundings near = walker.bunches.around(track.pivot);
    Helix& helix = track.helix;
    const float slowness = matcher.medium.slowness(helix);
    track.has_dip = walker.find_dip(near, helix);
    helix.time0 -= (matcher.medium.slowness(helix) - slowness) * walker.bunches.layout.r_max * 0.7F;
    // The last pass only scores.
    for (int pass = 0; pass <= n_fits; ++pass) {
      HelixFit fit(helix, matcher.medium, matcher.medium.pt(helix.circle.curvature),
                   {0.03F, 0.002F, 0.05F * matcher.curve.longest, 0.2F});
      track.last_layer = walker.bunches.layout.n_layers() - 1;
      walker.walk(near, track, pass == 0 ? 1.5F * walker.gate : walker.gate,
                  [&](const Passage& passage, const StrawMatch& match) {
                    if (pass == n_fits) return;
                    // A hit near the gate is often another particle's.
                    const float doubt = math::square(math::square(1.4F * match.residual / walker.gate));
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
  const Walker walker{bunches, make_straw_matcher(context, bunches, curve), 3.7F * settings.resolution};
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
