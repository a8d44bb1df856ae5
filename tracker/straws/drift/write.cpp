// Removes the copies among drift tracks, and writes the table.
//
// Tracks compete for their hits in a few rounds, a thread to a track. Each claims its hits with an atomic
// maximum of its score and index, so the best track owns a hit whichever thread comes first. A track that
// owns most of its hits is kept, and one that has lost too many to kept tracks is dropped, which frees its
// other hits for the next round. The kept tracks are sorted by pivot, and so by time. The later half turns of
// curling particles are then removed, and q/pT is corrected for the energy loss.
#include "core/parallel/claim.hpp"
#include "core/track/kalman.hpp"
#include "tracker/straws.hpp"

namespace driftline::tracker {
namespace {

enum class Verdict : uint8_t { open, kept, dropped };

/// Leaves each hit with the claim of the best track that has it and is not dropped.
struct ClaimStrawHits {
  ConstSpan<DriftTrack> tracks;
  ConstSpan<Verdict> verdicts;
  Span<atomic::Wide> claims;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const HitShare share(i);
    if (verdicts[share.track] == Verdict::dropped) return;
    const DriftTrack& track = tracks[share.track];
    const atomic::Wide claim = claim_of(track.score, share.track);
    share.each(track.hits, [&](int /*k*/, uint32_t hit) {
      // After the first round most stand already. A stale look only repeats the update.
      if (claims[hit] < claim) atomic::raise(claims[hit], claim);
    });
  }
};

/// Frees the hits that dropped tracks own. No other thread changes such a hit.
struct ReleaseStrawHits {
  ConstSpan<DriftTrack> tracks;
  ConstSpan<Verdict> verdicts;
  Span<atomic::Wide> claims;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const HitShare share(i);
    if (verdicts[share.track] != Verdict::dropped) return;
    share.each(tracks[share.track].hits, [&](int /*k*/, uint32_t hit) {
      if (claimant(claims[hit]) == share.track) claims[hit] = 0;
    });
  }
};

/// A track is kept once it has lost few hits to anyone, and dropped once it has lost many to kept tracks.
struct JudgeTracks {
  ConstSpan<DriftTrack> tracks;
  ConstSpan<atomic::Wide> claims;
  ConstSpan<Verdict> before;
  Span<Verdict> after;
  float max_shared;
  bool dropping;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    after[i] = before[i];
    if (before[i] != Verdict::open) return;
    const DriftTrack& track = tracks[i];
    int lost = 0;
    for (int64_t k = 0; k < track.hits.size(); ++k) {
      const uint32_t owner = claimant(claims[track.hits[k]]);
      lost += owner != i && (!dropping || before[owner] == Verdict::kept) ? 1 : 0;
    }
    const bool many = static_cast<float>(lost) > max_shared * static_cast<float>(track.hits.size());
    if (many == dropping) after[i] = dropping ? Verdict::dropped : Verdict::kept;
  }
};

/// Kept tracks are grouped by blocks of pivots, which sorts them but for a few.
struct KeyByPivot {
  static constexpr uint32_t block = 256;  ///< Hits. Few enough that one thread sorts their tracks.
  static constexpr uint32_t no_key = UINT32_MAX;
  ConstSpan<DriftTrack> tracks;
  ConstSpan<Verdict> verdicts;
  Span<uint32_t> keys;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    keys[i] = verdicts[i] == Verdict::kept ? tracks[i].pivot / block : no_key;
  }
};

struct SortByPivot {
  ConstSpan<DriftTrack> tracks;
  Groups groups;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    serial_sort(groups.members.slice(groups.offsets, i), [&](uint32_t a, uint32_t b) {
      return tracks[a].pivot != tracks[b].pivot ? tracks[a].pivot < tracks[b].pivot : a < b;
    });
  }
};

/// A slow particle curls back to the beam line, and each further half turn looks like a track from there. Of
/// the tracks on one such circle only the best stays.
struct IsNoLeg {
  ConstSpan<DriftTrack> tracks;
  ConstSpan<uint32_t> sorted;
  HitTimes times;
  float least_curvature, window;
  Span<uint8_t> flags;

  KOKKOS_FUNCTION void operator()(int64_t i) const { flags[i] = is_no_leg(i) ? 1 : 0; }

  KOKKOS_FUNCTION bool is_no_leg(int64_t i) const {
    // Two half turns of one particle differ by less than this in their collision times, and in their circles'
    // centres, which move as it loses energy. Chosen on simulated frames.
    constexpr float lifetime = 40;     // ns
    constexpr float tolerance = 0.2F;  // Of the radius.
    const DriftTrack& own = tracks[sorted[i]];
    if (math::fabs(own.helix.circle.curvature) < least_curvature) return true;
    const auto centre_of = [](const Circle& circle) {
      return 1 / circle.curvature * left_of(circle.heading);
    };
    const Flat centre = centre_of(own.helix.circle);
    for (int step = -1; step <= 1; step += 2) {
      for (int64_t k = i + step; k >= 0 && k < sorted.size(); k += step) {
        const DriftTrack& other = tracks[sorted[k]];
        const auto later = static_cast<float>(times[other.pivot] - times[own.pivot]);
        if (math::fabs(later) > window + lifetime) break;
        const Flat apart = centre_of(other.helix.circle) - centre;
        if (other.score > own.score && math::fabs(later + other.helix.time0 - own.helix.time0) < lifetime &&
            dot(apart, apart) < tolerance * tolerance * dot(centre, centre))
          return false;
      }
    }
    return true;
  }
};

struct WriteParameters {
  ConstSpan<DriftTrack> tracks;
  HitTimes times;
  StrawMedium medium;
  float per_curvature, energy_loss;
  StrawTrackTable<Span> table;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const DriftTrack& track = tracks[i];
    const Helix& helix = track.helix;
    const Circle& circle = helix.circle;
    // The curvature is that in the middle of the tubes. The loss on the way there goes as the path over
    // beta^2, and is 1 / beta times as large in momentum.
    const float pt = medium.pt(circle.curvature);
    const float per_beta2 = 1 + math::square(medium.mass / pt) / (1 + math::square(helix.tan_lambda));
    const float lost = energy_loss * per_beta2 * math::sqrt(per_beta2);
    table.q_over_pt[i] = per_curvature * circle.curvature * pt / (pt + lost);
    table.phi[i] = azimuth_of(circle);
    table.tan_lambda[i] = track.has_dip ? helix.tan_lambda : NAN;
    // A hit lies half a tick after its tick, on average. Whole steps keep the sum exact however late it is.
    constexpr double steps_per_ns = 1024;
    table.time0[i] = times[track.pivot] + 0.5 / straw_ticks_per_ns +
                     math::floor(helix.time0 * steps_per_ns) / steps_per_ns;
  }
};

/// Decides which tracks own their hits. One that is still open after the last round is not written.
ConstSpan<Verdict> judge(const Context& context, int64_t n_hits, ConstSpan<DriftTrack> tracks, Arena& arena) {
  // A further round matters only where a track waits on a better one that waits on another in turn.
  constexpr int n_rounds = 3;
  const Exec& exec = context.exec;
  const float max_shared = context.settings.straws.max_shared;
  const Span<Verdict> verdicts = filled(exec, arena, tracks.size(), Verdict::open);
  const Span<Verdict> next = arena.take<Verdict>(tracks.size());
  Arena scratch(context.pool);
  const Span<atomic::Wide> claims = filled(exec, scratch, n_hits, atomic::Wide{0});
  const int64_t n_shares = tracks.size() * HitShare::sharers;
  for (int round = 0; round < n_rounds; ++round) {
    if (round > 0)
      launch(exec, "tracker::release_straw_hits", n_shares, ReleaseStrawHits{tracks, verdicts, claims});
    launch(exec, "tracker::claim_straw_hits", n_shares, ClaimStrawHits{tracks, verdicts, claims});
    launch(exec, "tracker::keep_straw_tracks", tracks.size(),
           JudgeTracks{tracks, claims, verdicts, next, max_shared, false});
    launch(exec, "tracker::drop_straw_tracks", tracks.size(),
           JudgeTracks{tracks, claims, next, verdicts, max_shared, true});
  }
  return verdicts;
}

}  // namespace

StrawTrackTable<Span> make_straw_tracks(int64_t n, Arena& arena) {
  return {arena.take<float>(n), arena.take<float>(n), {}, arena.take<double>(n), {}, {}};
}

float q_over_pt_per_curvature(float bz) { return bz == 0 ? NAN : 1 / bend_of(bz); }

StrawTracks write_drift_tracks(const Context& context, const Bunches& bunches, ConstSpan<DriftTrack> tracks,
                               Arena& arena) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const Span<uint32_t> keys = scratch.take<uint32_t>(tracks.size());
  launch(exec, "tracker::key_by_pivot", tracks.size(),
         KeyByPivot{tracks, judge(context, bunches.times.size(), tracks, scratch), keys});
  const int64_t n_blocks = bunches.times.size() / KeyByPivot::block + 1;
  const Groups groups = group_by_key(context, keys, n_blocks, scratch);
  launch(exec, "tracker::sort_by_pivot", n_blocks, SortByPivot{tracks, groups});
  const ConstSpan<uint32_t> sorted = groups.members.part(0, fetch_last(exec, groups.offsets));
  // The least curvature of a track that may curl back, times the outer radius. A circle stays within the
  // tubes from 2 on; less leaves room for one that turns just outside them. Chosen on simulated frames.
  constexpr float curling_from = 1.3F;
  const IsNoLeg is_no_leg{tracks,        sorted,
                          bunches.times, curling_from / bunches.layout.r_max,
                          bunches.after, scratch.take<uint8_t>(sorted.size())};
  launch<Kernel::straw_search>(exec, "tracker::find_legs", sorted.size(), is_no_leg);
  const ConstSpan<uint32_t> whole_ones = gather<uint32_t>(
      exec, sorted, select(exec, "tracker::drop_legs", sorted.size(), IsFlagged{is_no_leg.flags}, scratch),
      scratch);
  const ConstSpan<DriftTrack> kept = gather<DriftTrack>(exec, tracks, whole_ones, scratch);

  constexpr int mev_per_gev = 1000;
  StrawTrackTable<Span> parameters = make_straw_tracks(kept.size(), arena);
  parameters.tan_lambda = arena.take<float>(kept.size());
  launch(exec, "tracker::write_drift_tracks", kept.size(),
         WriteParameters{kept, bunches.times, make_straw_medium(context, bunches.layout),
                         q_over_pt_per_curvature(context.frame.bz),
                         context.settings.straws.energy_loss / mev_per_gev, parameters});
  const Lists<uint32_t> hits = list_straw_hits(exec, kept, arena);
  StrawTracks table = read_only(parameters);
  table.hit_offsets = hits.offsets;
  table.hit_index = hits.values;
  return table;
}

}  // namespace driftline::tracker
