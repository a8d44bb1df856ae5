// A helix from the axial layers gets its dip from a vote of the skewed hits. A skewed wire moves sideways
// with z, so each hit says at which z the track's circle touches its drift circle, and that gives a
// tan(lambda) for either side of the wire.
//
// The helix then walks through all layers from the inside out, picks the best hit of each tube that it
// crosses, and is fitted to them (helix.hpp). It does so twice, with less weight for hits that lie far off,
// and a last walk scores it. A thread takes a track in each lane, and writes only their results; tracks may
// share hits until write.cpp. The cuts here were chosen on simulated frames; their comments say what each
// trades off.
#include "tracker/straws/ballot.hpp"
#include "tracker/straws/drift/match.hpp"

namespace driftline::tracker {
namespace {

/// A pack of tracks as a walk sees them.
struct Walked {
  LaneSurroundings near;
  Helices helix;
  Mask has_dip;
  Floats score;
  Ints last_layer;  ///< Where the score was best.

  KOKKOS_FORCEINLINE_FUNCTION Walked(const Bunches& bunches, ConstSpan<DriftTrack> tracks, const Pack& pack)
      : near(bunches, pack.load<uint32_t>([&](uint32_t i) { return tracks[i].pivot; })),
        helix{},
        has_dip(pack.load<int32_t>([&](uint32_t i) { return tracks[i].has_dip ? 1 : 0; }) != 0),
        score(0),
        last_layer(0) {
    for (int l = 0; l < lane_count; ++l)
      each_number([&](Floats& to, float from) { set_lane(to, l, from); }, helix, tracks[pack.item[l]].helix);
  }

  KOKKOS_FORCEINLINE_FUNCTION void store(int l, DriftTrack& track) const {
    track.helix = helix_in_lane(helix, l);
    track.score = lane(score, l);
    track.has_dip = lane(has_dip, l);
  }
};

/// Takes helices through the tubes that they cross.
struct Walker {
  Bunches bunches;
  StrawMatcher matcher;
  float gate;  ///< The largest residual of a hit on a fitted track.

  KOKKOS_FORCEINLINE_FUNCTION Flats slopes_of(const LaneTubes& tubes) const {
    return flats_of([&](int l) { return bunches.layout.slopes[lane(tubes.tube, l)]; });
  }

  /// How far a z lies from the nearer end of a tube. It is negative outside.
  KOKKOS_FORCEINLINE_FUNCTION Floats depth_in(const LaneTubes& tubes, Floats z) const {
    const auto [z_min, z_max] = flats_of([&](int l) {
      const Slant& slant = bunches.layout.slants[lane(tubes.tube, l)];
      return Flat{slant.z_min, slant.z_max};
    });
    return math::min(z - z_min, z_max - z);
  }

  /// Gives each helix the dip that most skewed hits agree on, if enough do.
  KOKKOS_FORCEINLINE_FUNCTION void find_dip(Walked& tracks) const {
    constexpr int dip_bins = 256;  // Of 1/32 in tan(lambda), about twice its resolution after the fit.
    constexpr int end_margin = 1;  // cm. A hit's z is rough, so it may lie this far beyond its tube's end.
    // A hit votes for each side of its wire only if its squared drift distance exceeds so many variances.
    // Otherwise the two votes would fall together, and count double.
    constexpr int two_sided_variances = 4;
    constexpr float least_votes = 2.2F;  // More than two hits give, which may agree by chance.

    const StrawLayout& layout = bunches.layout;
    Helices& helix = tracks.helix;
    Ballots<dip_bins> ballots(least_dip, most_dip);
    const Floats slowness = matcher.medium.slowness(helix);
    const Floats azimuth = azimuths_of(helix.circle);
    for (int layer = 0; layer < layout.n_layers(); ++layer) {
      if (!layout.is_skewed(layer)) continue;
      const StrawLayer whole = layout.layers[layer];
      const Circles circle = matcher.circle_in(whole, helix);
      const Floats arrival = helix.time0 + slowness * whole.r_min;
      const auto let_vote = [&](const LaneTubes& tubes) {
        // Newton's method, for the z at which the wire meets the circle.
        const Flats slope = slopes_of(tubes);
        const Floats rough = -circle.offset(tubes.wire) / dot(circle.normal(tubes.wire), slope);
        const Flats place = tubes.wire + rough * slope;
        const Floats per_offset = 1 / dot(circle.normal(place), slope);
        const Floats meets = rough - circle.offset(place) * per_offset;
        const auto vote = [&](Mask which, Floats offset) {
          const Floats rise = meets + offset * per_offset;
          const Floats z = layout.middle_z + rise;
          ballots.vote(which && depth_in(tubes, z) > -end_margin,
                       z / circle.path_to(tubes.wire + rise * slope));
        };
        matcher.each_distance(tracks.near, tubes, arrival, [&](Mask which, Floats distance) {
          const Mask two_sides = math::square(distance) > two_sided_variances * matcher.variance;
          vote(which, pick(two_sides, distance, 0.0F));
          vote(which && two_sides, -distance);
        });
      };
      TubeWindow(layout, layer, true, circle, azimuth, matcher.curve.radius + whole.swing)
          .each(matcher.hit_in_time(tracks.near, arrival), let_vote);
    }
    tracks.has_dip = ballots.votes() >= least_votes;
    helix.tan_lambda = pick(tracks.has_dip, ballots.winner(), helix.tan_lambda);
  }

  /// Calls `visit(which, layer, passage, match)` for the hits, from the inside out. Then sets the best score
  /// that a track had after any layer.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void walk(Walked& tracks, float widest, const Visit& visit) const {
    // These are in tube radii. The helix has an error, so tubes are searched a little beyond their wall, and
    // an empty one counts as a miss only if it is crossed well inside.
    constexpr float search_radii = 1.1F;
    constexpr float miss_radii = 0.9F;
    constexpr float rough_radii =
        1.8F;  // The same search for a skewed wire at a rough z, which needs more room.
    // cm. This near a tube's end, on either side, a hit is taken but not required.
    constexpr int end_margin = 2;
    // A hit loses its chi2 over this. A Gaussian would have 2; more allows for the helix's own error.
    constexpr int chi2_divisor = 3;

    const StrawLayout& layout = bunches.layout;
    const Helices& helix = tracks.helix;
    const Floats slowness = matcher.medium.slowness(helix);
    const Floats azimuth = azimuths_of(helix.circle);
    const float radius = matcher.curve.radius;
    Floats score = tracks.score = 0;
    for (int layer = 0; layer < layout.n_layers(); ++layer) {
      const StrawLayer whole = layout.layers[layer];
      const Circles circle = matcher.circle_in(whole, helix);
      const auto rise_at = [&](Flats place) {
        return helix.tan_lambda * circle.path_to(place) - layout.middle_z;
      };
      const TubeWindow window(layout, layer, tracks.has_dip || Mask(!whole.skewed()), circle, azimuth,
                              search_radii * radius + whole.swing);
      // One z serves to rule out a skewed layer's far wires.
      const Floats rise = whole.skewed() ? rise_at(window.middle().wire) : 0;
      const auto is_near = [&](int l, int tube, Flats wires) {
        if (!whole.skewed()) return Mask(true);
        const Flats places = wires + lane(rise, l) * load_flats(&layout.slopes[tube]);
        return math::fabs(lane_for_all(circle, l).offset(places)) <= rough_radii * radius;
      };
      const auto try_tube = [&](LaneTubes tubes) {
        Flats slope{};
        Flats place = tubes.wire;
        if (whole.skewed()) {
          slope = slopes_of(tubes);
          place = tubes.wire + rise_at(tubes.wire + rise_at(tubes.wire + rise * slope) * slope) * slope;
        }
        Passage passage = pass_wire(helix, matcher.medium, place, slope);
        const Floats depth = depth_in(tubes, helix.tan_lambda * passage.path);
        const Floats distance = math::fabs(passage.distance);
        tubes.present = tubes.present && distance <= search_radii * radius && depth >= -end_margin;
        if (!any_lane(tubes.present)) return;
        const StrawMatch match =
            matcher.match(tracks.near, tubes, helix.time0 + slowness * passage.path, passage);
        const Mask found = math::fabs(match.residual) < widest;
        const Mask missed =
            tubes.present && !match.busy && distance < miss_radii * radius && depth > end_margin;
        const Floats gain =
            StrawMatcher::hit_gain - math::square(match.residual) * (1 / (chi2_divisor * matcher.variance));
        score += pick(found, gain, pick(missed, Floats(-StrawMatcher::miss_cost), 0.0F));
        if (any_lane(found)) visit(found, layer, passage, match);
      };
      window.each(is_near, try_tube);
      tracks.last_layer = pick(score > tracks.score, Ints(layer), tracks.last_layer);
      tracks.score = math::max(score, tracks.score);
    }
  }

  /// Fits the helices to the hits of one walk.
  KOKKOS_FORCEINLINE_FUNCTION void fit(Walked& tracks, float widest) const {
    // With these errors it starts; that of the time is a part of the longest drift time. They are wide, so
    // that the hits decide.
    constexpr HelixErrors wide{0.03F, 0.002F, 0.05F, 0.2F};
    // A hit near the gate is often another particle's, so its variance grows by the fourth power of this
    // times residual / gate. Its weight is halved at 0.7 of the gate.
    constexpr float doubt_scale = 1.4F;

    HelixFit<helix::size> filter(
        tracks.helix, matcher.medium, matcher.medium.pt(tracks.helix.circle.curvature),
        {wide.azimuth, wide.curvature, wide.time0 * matcher.curve.longest, wide.tan_lambda});
    walk(tracks, widest, [&](Mask which, int /*layer*/, const Passage& passage, const StrawMatch& match) {
      const Floats doubt = math::square(math::square(doubt_scale / gate * match.residual));
      filter.update(which, passage, filter.lever(passage), match.residual, matcher.variance * (1 + doubt));
    });
    filter.apply(true, tracks.helix);
  }
};

/// Finds each track's dip, and fits it for the first time.
struct StartTracks {
  /// A dip lengthens the flight. The collision time moves so that the time of arrival stays the same after a
  /// path of this part of the outer radius, which is amid the tubes.
  static constexpr float mean_path = 0.7F;
  /// This walk's gate is so much wider, since its dip is only the vote's.
  static constexpr float widening = 1.5F;

  Walker walker;
  ConstSpan<DriftTrack> followed;
  Span<DriftTrack> started;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const StrawMedium& medium = walker.matcher.medium;
    const Pack pack = successive(i, followed.size());
    Walked tracks(walker.bunches, followed, pack);
    const Floats slowness = medium.slowness(tracks.helix);
    walker.find_dip(tracks);
    tracks.helix.time0 -=
        (medium.slowness(tracks.helix) - slowness) * (walker.bunches.layout.r_max * mean_path);
    walker.fit(tracks, widening * walker.gate);
    pack.each([&](int l, uint32_t track) {
      started[track].pivot = followed[track].pivot;
      tracks.store(l, started[track]);
    });
  }
};

/// Fits each track again, to the hits that its better helix picks. A last walk scores it, and lists its hits
/// up to the layer where the score was best.
struct FinishTracks {
  Walker walker;
  Span<DriftTrack> finished;
  int room;  ///< For the hits of each track.
  Span<uint32_t> hits;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = successive(i, finished.size());
    Walked tracks(walker.bunches, finished, pack);
    walker.fit(tracks, walker.gate);
    const Mask in_pack = counting_from(0) < pack.size;
    Ints n_hits = 0;
    Ints n_kept = 0;
    Ints layer_before = 0;  // Of the hit before.
    const auto keep_up_to_best = [&] { n_kept = pick(tracks.last_layer >= layer_before, n_hits, n_kept); };
    tracks.last_layer = -1;
    walker.walk(tracks, walker.gate,
                [&](Mask which, int layer, const Passage& /*passage*/, const StrawMatch& match) {
                  keep_up_to_best();
                  which = which && in_pack && n_hits < room;
                  each_lane(which, [&](int l) {
                    hits[int64_t{pack.item[l]} * room + lane(n_hits, l)] = lane(match.hit, l);
                  });
                  n_hits += one_if(which);
                  layer_before = pick(which, Ints(layer), layer_before);
                });
    keep_up_to_best();
    pack.each([&](int l, uint32_t track) {
      tracks.store(l, finished[track]);
      finished[track].hits = hits.part(int64_t{track} * room, lane(n_kept, l));
    });
  }
};

struct ScoresEnough {
  ConstSpan<DriftTrack> tracks;
  float least;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return tracks[i].score >= least; }
};

Span<DriftTrack> those_that_score(const Context& context, ConstSpan<DriftTrack> tracks, float least,
                                  Arena& arena) {
  Arena scratch(context.pool);
  return gather<DriftTrack>(
      context.exec, tracks,
      select(context.exec, "tracker::good_straw_tracks", tracks.size(), ScoresEnough{tracks, least}, scratch),
      arena);
}

struct CountHits {
  ConstSpan<DriftTrack> tracks;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[i].hits.size(); }
};

struct CopyHits {
  ConstSpan<DriftTrack> tracks;
  ConstSpan<uint64_t> offsets;
  Span<uint32_t> hits;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const HitShare share(i);
    const Span<uint32_t> own = hits.slice(offsets, share.track);
    share.each(tracks[share.track].hits, [&](int k, uint32_t hit) { own[k] = hit; });
  }
};

struct AttachHits {
  Lists<uint32_t> hits;
  Span<DriftTrack> tracks;
  KOKKOS_FUNCTION void operator()(int64_t i) const { tracks[i].hits = hits[i]; }
};

}  // namespace

Lists<uint32_t> list_straw_hits(const Exec& exec, ConstSpan<DriftTrack> tracks, Arena& arena) {
  const Span<uint64_t> offsets = arena.take<uint64_t>(tracks.size() + 1);
  launch(exec, "tracker::count_straw_hits", tracks.size(), CountHits{tracks, offsets});
  const CopyHits copy{tracks, offsets, arena.take<uint32_t>(count_total(exec, offsets))};
  launch(exec, "tracker::copy_straw_hits", tracks.size() * HitShare::sharers, copy);
  return {offsets, copy.hits};
}

ConstSpan<DriftTrack> fit_straw_tracks(const Context& context, const Bunches& bunches,
                                       const DriftCurve& curve, ConstSpan<DriftTrack> followed,
                                       Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  // In resolutions. A wider gate keeps more of the true hits' tails, and more hits of other particles.
  constexpr float gate_sigmas = 3.7F;
  // Of the least score. The second fit all but never raises a track to that from less.
  constexpr float promising = 0.4F;
  // A track has about one hit in a layer, and up to a dozen in the one where it turns back.
  const int room = 2 * bunches.layout.n_layers() + 32;

  const Walker walker{bunches, make_straw_matcher(context, bunches, curve),
                      gate_sigmas * settings.resolution};
  Arena scratch(context.pool);
  const Span<DriftTrack> started = scratch.take<DriftTrack>(followed.size());
  launch<Kernel::straw_fit>(exec, "tracker::start_straw_tracks", count_packs(started.size()),
                            StartTracks{walker, followed, started});
  const Span<DriftTrack> finished =
      those_that_score(context, started, promising * settings.min_score, scratch);
  launch<Kernel::straw_fit>(
      exec, "tracker::finish_straw_tracks", count_packs(finished.size()),
      FinishTracks{walker, finished, room, scratch.take<uint32_t>(finished.size() * room)});
  const Span<DriftTrack> good = those_that_score(context, finished, settings.min_score, arena);
  launch(exec, "tracker::attach_straw_hits", good.size(),
         AttachHits{list_straw_hits(exec, good, arena), good});
  return good;
}

}  // namespace driftline::tracker
