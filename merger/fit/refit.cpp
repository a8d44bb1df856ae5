// The refit: Kalman passes over given hits and TRD tracklets, each track with a mass of its own. The first
// pass runs outwards, for a state to start from. A track with TRD tracklets goes on to the last of them. The
// second pass starts there, or else at the last hit, with a reset covariance, and runs in to the first hit.
// Scattering and loss of energy are worked out anew in each row. Nothing is rejected.
#include "merger/fit/refit.hpp"

#include "core/track/ownership.hpp"
#include "merger/fit/scatter.hpp"
#include "merger/trd/trd.hpp"

namespace driftline::merger {
namespace {

/// A helix takes three points.
constexpr int least_refit_hits = 3;

struct SweepRows {
  Navigator navigator;
  Packs packs;
  float occupancy_error, slow_power;
  int step;                      ///< 1 outwards, -1 inwards.
  ConstSpan<LocalState> starts;  ///< Empty to start from `inner`.
  Refitted fit;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Pack pack = packs[i];
    const Paths paths(pack, [&](uint32_t k) { return fit.tracks[k].path; });
    LocalStates locals =
        load_states(pack, [&](uint32_t k) { return starts.empty() ? fit.tracks[k].inner : starts[k]; });
    const Floats masses = pack.load<float>([&](uint32_t k) { return fit.masses[k]; });
    const Mask alive = pack.load<int32_t>([&](uint32_t k) { return fit.tracks[k].n_hits; }) > 0;
    const Mask fresh =
        pack.load<int32_t>([&](uint32_t k) { return step < 0 && fit.tracklets[k] == 0 ? 1 : 0; }) > 0;
    const Mask heavy = navigator.medium.is_heavy(masses);
    const auto approach = [&](Visit& visit) {
      visit.hit = pick(alive, visit.hit, no_hit);
      const Ints sector = locals.sector;
      Material<Floats> material =
          navigator.medium.effect_on(masses, locals.state, navigator.medium.gas, most_gas_slowing);
      // The fit of a heavy particle forgets within some 30 cm, for which Highland's logarithm is smaller.
      constexpr float short_path_factor = 0.9F;
      material.scattering *= pick(heavy, Floats(short_path_factor), 1.0F);
      const Mask moved = navigator.move_to_hit(locals, material, visit.row, visit.hit);
      navigator.enter(locals, sector, visit.hit != no_hit && !moved);
      return moved;
    };
    const Scatters scatters(pack, fit.tracks);
    // A slow particle's clusters are wide because they are large, not because they are poor. Along the drift
    // that gain is lost again to the pulse's tail, more of which passes the threshold.
    const auto measure = [&](const Visit& visit) {
      constexpr float most_over_beta2 = 8.0F;  // The gain ends here. Chosen on simulated frames.
      Points point = in_crowd(navigator, locals, visit, occupancy_error);
      const Floats over_beta2 =
          1 + math::square(masses / Medium::charge_of(masses) * locals.state.q_over_pt) /
                  (1 + math::square(locals.state.tan_lambda));
      point.var_y *=
          pick(heavy, math::rough_exp(-slow_power * math::rough_log(math::min(over_beta2, most_over_beta2))),
               1.0F);
      return step > 0 ? point : scatters.scaled(point);
    };
    Scatter scatter;
    const auto note = [&](const Visit& visit, const WalkTotals& /*totals*/) { scatter.add(visit, 1.0F); };
    const WalkTotals walked =
        walk(navigator, paths, {Direction{step}, fresh}, locals, approach, measure, note);
    pack.each([&](int l, uint32_t k) {
      WorkingTrack& track = fit.tracks[k];
      const LocalState end = locals[l];
      (step > 0 ? track.outer : track.inner) = end;
      track.n_hits = lane(walked.n_hits, l) >= least_refit_hits && is_sound(end.state) &&
                             lane(walked.chi2, l) < unbounded
                         ? lane(walked.n_hits, l)
                         : 0;
      if (step > 0) return scatter.store(l, track.n_hits, track);
      track.path = track.path.rows(lane(walked.end_row, l), track.path.last_row());
      track.chi2 += lane(scatters.unscaled(walked.chi2), l);
    });
  }
};

/// Out to the last tracklet, and with a fresh covariance back to the wall. A track that cannot get there and
/// back is fitted without its tracklets.
struct ThroughTrd {
  TrdModel model;
  TrdMatches matches;
  Refitted fit;
  Span<LocalState> starts;

  /// Moves to a layer, and takes in the tracklet `wanted` if it is in that layer.
  KOKKOS_FUNCTION bool visit(LocalState& local, int layer, uint32_t wanted, float mass, int step, bool last,
                             float& chi2) const {
    const bool here = model.tracklets.layer[wanted] == layer;
    if (!(here ? model.turn_to(local, model.tracklets.sector[wanted]) && model.move_within(local, layer, mass)
               : model.move(local, layer, mass)))
      return false;
    if (step < 0 && !last) model.cross(local.state, layer, step, mass);
    if (here) chi2 += TrdModel::filter(local.state, model.compare(local.state, wanted));
    if (step > 0 && !last) model.cross(local.state, layer, step, mass);
    return true;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    WorkingTrack& track = fit.tracks[i];
    const auto from = [&](uint32_t row) {
      return partition_point(int64_t{0}, matches.track.size(),
                             [&](int64_t k) { return matches.track[k] < row; });
    };
    const int64_t begin = from(fit.rows[i]);
    const int64_t end = from(fit.rows[i] + 1);
    const float mass = fit.masses[i];
    LocalState local = starts[i] = track.outer;
    if (begin == end || track.n_hits == 0 || !model.leave_tpc(local, mass)) return;

    const auto layer_of = [&](int64_t k) { return int{model.tracklets.layer[matches.tracklet[k]]}; };
    const int last = layer_of(end - 1);
    float chi2 = 0;
    int64_t k = begin;
    for (int layer = 0; layer <= last; ++layer) {
      k += layer > layer_of(k) ? 1 : 0;
      if (!visit(local, layer, matches.tracklet[k], mass, 1, layer == last, chi2)) return;
    }
    const LocalState outermost = local;
    // The tracklets say nothing of z, which the tilt needs, so the fit in z keeps its values and stays loose.
    reset_covariance(local.state);
    chi2 = 0;
    for (int layer = last; layer >= 0; --layer) {
      k -= layer < layer_of(k) && k > begin ? 1 : 0;
      if (!visit(local, layer, matches.tracklet[k], mass, -1, layer == last, chi2)) return;
    }
    if (!model.move(local, TrdModel::wall, mass)) return;
    model.misalign(local.state);
    model.cross(local.state, TrdModel::wall, -1, mass);
    if (!is_sound(local.state) || !is_sound(outermost.state)) return;
    local.off_row = 0;
    starts[i] = local;
    track.outer = outermost;
    track.chi2 = chi2;
    fit.tracklets[i] = static_cast<int32_t>(end - begin);
  }
};

void sweep_rows(const Context& context, const Hits& hits, int step, ConstSpan<LocalState> starts,
                const Refitted& fit) {
  if (hits.size() == 0) return;
  Arena scratch(context.pool);
  const Packs packs = pack_tracks(context, fit.tracks, scratch);
  launch<Kernel::fit_path>(
      context.exec, step > 0 ? "merger::refit_outwards" : "merger::refit_inwards", packs.size(),
      SweepRows{make_fit_navigator(context, hits), packs, context.settings.errors.occupancy,
                context.settings.errors.slow_power, step, starts, fit});
}

struct EveryRow {
  KOKKOS_FUNCTION bool operator()(uint32_t /*row*/) const { return true; }
};

}  // namespace

ConstSpan<uint32_t> every_row(const Context& context, const TrackColumns& table, Arena& arena) {
  return select(context.exec, "merger::every_row", table.x.size(), EveryRow{}, arena);
}

void fit_outwards(const Context& context, const Hits& hits, const Refitted& fit) {
  sweep_rows(context, hits, 1, {}, fit);
}

void fit_inwards(const Context& context, const Hits& hits, const TrdTracklets& tracklets,
                 const TrdMatches& matches, const Refitted& fit) {
  Arena scratch(context.pool);
  const Span<LocalState> starts = scratch.take<LocalState>(fit.rows.size());
  launch<Kernel::walk_path>(context.exec, "merger::through_trd", starts.size(),
                            ThroughTrd{make_trd_model(context, tracklets), matches, fit, starts});
  sweep_rows(context, hits, -1, starts, fit);
}

FoundTracks fit_with_masses(const Context& context, const Hits& hits, FoundTracks found,
                            ConstSpan<uint32_t> rows, ConstSpan<float> masses, Arena& arena) {
  found.tracks.mass = masses;
  if (rows.empty()) return found;
  Arena scratch(context.pool);
  const Refitted fit = load_tracks(context, hits, found.tracks, rows, scratch);
  fit_outwards(context, hits, fit);
  fit_inwards(context, hits, {}, {}, fit);
  return store_tracks(context, hits, found, fit, false, arena);
}

RefittedTable refit_tracks(const Context& context, const Hits& hits, const FoundTracks& stored,
                           const TrdTracklets& tracklets, const TrdMatches& matches, bool outward,
                           Arena& arena) {
  Arena scratch(context.pool);
  const Refitted fit =
      load_tracks(context, hits, stored.tracks, every_row(context, stored.tracks, scratch), scratch);
  fit_outwards(context, hits, fit);
  fit_inwards(context, hits, tracklets, matches, fit);
  return {store_tracks(context, hits, stored, fit, outward, arena),
          fit.tracks.size() - survivors<WorkingTrack>(context, fit.tracks, scratch).size()};
}

}  // namespace driftline::merger
