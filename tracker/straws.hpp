// Track finding in straw tubes (docs/straws.md). Unless it says otherwise, a function here waits for the
// device.
//
// A hit gives a wire and a time. The time is that of the collision, which is unknown, plus those of the
// flight and of the drift to the wire. Axial tubes run along the beam and give a track's circle; skewed ones
// are tilted by a few degrees and give its dip, tan(lambda). Every search starts from a pivot, which is a hit
// in one of a few chosen axial layers. Lengths are in cm and times in ns.
#pragma once

#include <vector>

#include "core/parallel/list_each.hpp"
#include "tracker/straws/bunches.hpp"
#include "tracker/straws/helix.hpp"
#include "tracker/workers.hpp"

namespace driftline::tracker {

// Triplet mode

/// The circle through the origin and two triplets.
struct StrawCandidate {
  Circle circle;
  uint32_t pivot;    ///< The inner triplet's.
  float other_time;  ///< The outer pivot's, after that one.
};

/// The circles through pairs of triplets, in the order of their inner pivots.
ConstSpan<StrawCandidate> find_candidates(const Context& context, const Bunches& bunches, Arena& arena);

/// A candidate that has enough axial hits to be a track.
struct GoodCandidate {
  Circle circle;
  uint32_t pivot;
  float from, to;  ///< The span of time in which its hits lie, after that pivot.
};

/// The tracks of triplet mode, as rows of the output and as the vote on their dips needs them.
struct Associated {
  StrawTracks table;  ///< Without `tan_lambda`.
  ConstSpan<GoodCandidate> tracks;
};

/// The candidates that have enough axial hits, with those hits.
Associated associate_tubes(const Context& context, const Bunches& bunches,
                           ConstSpan<StrawCandidate> candidates, Arena& arena);

/// Where the lines of two half-skewlets pass each other.
struct alignas(16) Skewlet {
  Flat place;
  Flat gap;                  ///< From the outer line to the inner one.
  float z, twist;            ///< The lines' slopes differ by `twist` times the gap, turned to the left.
  uint32_t hit;              ///< The one in the first of its four layers.
  int16_t earliest, latest;  ///< Of its hits, in ns after that one.
};

/// A frame's skewlets, binned so that a track need only test those near it in time and azimuth.
struct Skewlets {
  /// A bin holds the skewlets of one block of successive hits, in one sector of azimuth.
  static constexpr int block_hits = 512, azimuth_bins = 128;

  /// Those between two successive double layers, by block and then by azimuth.
  struct Between {
    int first_layer, last_layer;
    ConstSpan<uint32_t> offsets;  ///< Where each bin starts, and the end.
    ConstSpan<Skewlet> all;
  };
  Between ranges[max_straw_layers / 2];
  int n_ranges;
};

/// The points in space that the hits of successive skewed double layers give.
Skewlets find_skewlets(const Context& context, const Bunches& bunches, Arena& arena);

/// For each track, the tan(lambda) that the skewlets on its circle vote for, or NaN. It does not wait.
ConstSpan<float> find_dips(const Context& context, const Bunches& bunches, ConstSpan<GoodCandidate> tracks,
                           const Skewlets& skewlets, Arena& arena);

// Drift mode

/// A first guess at a track, from three drift circles.
struct StrawSeed {
  Circle circle;
  float time0;  ///< After the pivot.
  uint32_t pivot;
};

/// For each pivot, the circles from the origin that touch its drift circle and those of two neighbours.
Lists<StrawSeed> find_straw_seeds(const Context& context, const Bunches& bunches, const DriftCurve& curve,
                                  ConstSpan<uint32_t> pivots, ConstSpan<uint8_t> taken, Arena& arena);

/// A track of drift mode. Only `fit_straw_tracks` fills in its dip and its hits.
struct DriftTrack {
  Helix helix;
  uint32_t pivot;
  float score;  ///< Its log-likelihood against chance.
  bool has_dip;
  ConstSpan<uint32_t> hits;
};

/// On a GPU a few neighbouring threads share a track's hits, and so read and write neighbours.
struct HitShare {
  static constexpr int sharers = (policies::warp_threads + 3) / 4;

  int64_t track;
  int first;

  /// That of thread i.
  KOKKOS_FUNCTION explicit HitShare(int64_t i) : track(i / sharers), first(static_cast<int>(i % sharers)) {}

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(ConstSpan<uint32_t> hits, const Visit& visit) const {
    for (int k = first; k < hits.size(); k += sharers) visit(k, hits[k]);
  }
};

/// For each pivot of a layer, the best helix that its seeds give in the axial layers, if that is good enough.
ConstSpan<DriftTrack> follow_straw_seeds(const Context& context, const Bunches& bunches,
                                         const DriftCurve& curve, int layer, const Lists<StrawSeed>& seeds,
                                         Arena& arena);

/// Adds the skewed layers, fits, and gives those tracks that are good, with their hits.
ConstSpan<DriftTrack> fit_straw_tracks(const Context& context, const Bunches& bunches,
                                       const DriftCurve& curve, ConstSpan<DriftTrack> followed, Arena& arena);

/// Copies the tracks' hits into one list.
Lists<uint32_t> list_straw_hits(const Exec& exec, ConstSpan<DriftTrack> tracks, Arena& arena);

/// What the first round has found from the pivots among a frame's first hits.
struct HeadStart {
  std::vector<ConstSpan<DriftTrack>> parts;
  uint32_t n_hits = 0;
};

/// Runs the first round for the first `n_hits`. The bunches must also hold all hits that those can reach.
HeadStart start_drift_tracks(const Context& context, const Bunches& early, uint32_t n_hits,
                             const Workers& workers, Arena& arena);

/// Seeds, follows and fits in one round for each seed layer. A particle may give several tracks.
ConstSpan<DriftTrack> find_drift_tracks(const Context& context, const Bunches& bunches, const HeadStart& head,
                                        const Workers& workers, Arena& arena);

/// The table of the tracks that own most of their hits, in the order of their pivots.
StrawTracks write_drift_tracks(const Context& context, const Bunches& bunches, ConstSpan<DriftTrack> tracks,
                               Arena& arena);

// Both modes

/// Room for n tracks, without their dips and their hits. It does not wait.
StrawTrackTable<Span> make_straw_tracks(int64_t n, Arena& arena);

/// What turns a curvature into q/pT. It is NaN without a field.
float q_over_pt_per_curvature(float bz);

/// The values of tan(lambda) that a vote allows.
inline constexpr float least_dip = -3, most_dip = 5;

}  // namespace driftline::tracker
