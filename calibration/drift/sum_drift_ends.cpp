// Where the two ends of the drift seem to be. A track that leaves through the pads has no drift left at its
// last hit. And the tracks of one collision come from one z, so if those of both sides seem to start too deep
// in their own gas, the central electrode is not where it is taken to be. In a continuous frame the
// collision's time has been chosen to make that 0. One thread takes a track.
#include "calibration/peak.hpp"
#include "calibration/steps.hpp"
#include "core/track/beam.hpp"
#include "core/track/medium.hpp"

namespace driftline::calibration {
namespace {

struct SumDriftEnds {
  Geometry geometry;
  SeenTracks seen;
  float bend, beam_distance;
  bool continuous;
  Accumulators at_pads, at_beam[2];

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int last_rows = 4;  // A track that ends in these has left through the outer wall.
    constexpr float least_dip = 0.3F;
    // The last row has only a part of the track, whose middle is on average this share of a row's drift from
    // the pads: a quarter, and a little more as a short part gives no cluster.
    constexpr float last_share = 1.0F / 3;
    const WorkingTrack& track = seen.traced.tracks[i];
    if (track.n_hits == 0 || math::fabs(distance_to_beam(track.inner.state, bend)) > beam_distance) return;
    if (continuous && seen.table.collision[i] == no_collision) return;
    const float side = geometry.side(track.inner.sector);
    if (!continuous)
      at_beam[side > 0 ? 0 : 1].fill(end_bins(),
                                     -shift_to_beam(geometry, bend, track.inner) / geometry.drift_length);
    const TrackPoint& last =
        seen.traced.points[static_cast<int64_t>(seen.table.cluster_offsets[i]) + track.n_hits - 1];
    const float dip = side * track.inner.state.tan_lambda;
    if (last.hit == no_hit || last.row + last_rows >= geometry.n_rows || dip < least_dip) return;
    const float in_row = last.path * dip / math::sqrt(1 + dip * dip);
    at_pads.fill(end_bins(), (last.drift - last_share * in_row) / geometry.drift_length);
  }
};

}  // namespace

std::optional<float> sum_drift_ends(const Context& context, const SeenTracks& seen,
                                    const Accumulators& at_pads) {
  constexpr double vertex_reach =
      0.005;  // Of the drift: how far a collision's tracks scatter at the beam line.
  constexpr double least_tracks = 2;
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const SumDriftEnds sum{context.geometry,
                         seen,
                         make_medium(context).bend,
                         context.settings.merger.beam_distance,
                         context.frame.continuous,
                         at_pads,
                         {{filled(exec, scratch, end_bins().n, atomic::Wide{0})},
                          {filled(exec, scratch, end_bins().n, atomic::Wide{0})}}};
  launch<Kernel::walk_path>(exec, "calibration::sum_drift_ends", seen.traced.tracks.size(), sum);
  if (context.frame.continuous) return std::nullopt;
  const Peak positive = find_peak(sum.at_beam[0].read(exec).data(), end_bins(), vertex_reach);
  const Peak negative = find_peak(sum.at_beam[1].read(exec).data(), end_bins(), vertex_reach);
  if (std::min(positive.entries, negative.entries) < least_tracks) return std::nullopt;
  return static_cast<float>(positive.place + negative.place) / 2;
}

}  // namespace driftline::calibration
