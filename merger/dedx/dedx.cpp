// dE/dx by truncated mean. Each clean cluster's charge is corrected for what the threshold took, and divided
// by the length of track over its row. These samples have a Landau tail, which makes their plain mean a poor
// measure, so only the lower part of them is averaged. Clusters that are split, at a row's end or beside a
// dead pad are left out, and one that seems lost below the threshold counts as a lowest sample.
#include "core/track/cluster_charge.hpp"
#include "core/track/cluster_errors.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// With fewer clean clusters than this, a track has no dE/dx.
constexpr int least_samples = 8;

/// One cluster's charge per cm, by `q_tot` and by `q_max`.
struct alignas(8) Sample {
  float total, peak;
};

/// The mean of the lowest `wanted` samples, of which `missing` more lie at the very lowest. The cut is found
/// by bisection, so nothing is sorted.
KOKKOS_FUNCTION Sample truncated_mean(ConstSpan<Sample> samples, int missing, float wanted) {
  // Each halves the logarithm of the range, and costs a pass over the samples.
  constexpr int n_bisections = 8;
  const auto n = static_cast<int>(samples.size());
  Sample lowest{unbounded, unbounded};
  Sample high{0, 0};
  for (int i = 0; i < n; ++i) {
    lowest = {math::min(lowest.total, samples[i].total), math::min(lowest.peak, samples[i].peak)};
    high = {math::max(high.total, samples[i].total), math::max(high.peak, samples[i].peak)};
  }
  Sample low = lowest;
  for (int step = 0; step < n_bisections; ++step) {
    const Sample middle{math::sqrt(low.total * high.total), math::sqrt(low.peak * high.peak)};
    int below_total = missing;
    int below_peak = missing;
    for (int i = 0; i < n; ++i) {
      below_total += samples[i].total < middle.total ? 1 : 0;
      below_peak += samples[i].peak < middle.peak ? 1 : 0;
    }
    (static_cast<float>(below_total) < wanted ? low : high).total = middle.total;
    (static_cast<float>(below_peak) < wanted ? low : high).peak = middle.peak;
  }
  // What the samples below the cut lack in number is made up at the cut itself.
  Sample shortfall{static_cast<float>(missing) * (low.total - lowest.total),
                   static_cast<float>(missing) * (low.peak - lowest.peak)};
  for (int i = 0; i < n; ++i) {
    shortfall.total += math::max(low.total - samples[i].total, 0.0F);
    shortfall.peak += math::max(low.peak - samples[i].peak, 0.0F);
  }
  return {low.total - shortfall.total / wanted, low.peak - shortfall.peak / wanted};
}

/// In place of the charge of a cluster that is not clean: it is split, or it has lost charge.
constexpr int split_cluster = -1, lossy_cluster = -2;

/// A cluster whose peak is below this many times the threshold came near to being lost.
constexpr int faint_thresholds = 2;

/// What dE/dx needs of a hit's cluster, in one load.
struct alignas(8) Charge {
  float total;  ///< Or `split_cluster`, or `lossy_cluster`.
  float peak;
};

struct DescribeCharges {
  Geometry geometry;
  Hits hits;
  Clusters clusters;
  PadTable<PadState> pad_states;
  PadTable<uint16_t> inverse_gain;
  float threshold;
  bool shaped;  ///< Otherwise a cluster has only its charge, which is taken as it is.
  Span<Charge> charges;

  KOKKOS_FORCEINLINE_FUNCTION static WordPairs as_charges(Floats total, Floats peak) {
    return {same_bits<uint32_t>(total), same_bits<uint32_t>(peak)};
  }

  KOKKOS_FORCEINLINE_FUNCTION WordPairs of_bare(const NearlyRun& own) const {
    const Floats charge = clusters.charge.empty() ? convert<float>(own.load<int32_t>(clusters.q_tot))
                                                  : own.load<float>(clusters.charge);
    return as_charges(pick(charge > 0, charge, float{lossy_cluster}), faint_thresholds * threshold);
  }

  KOKKOS_FORCEINLINE_FUNCTION WordPairs of_shaped(const NearlyRun& own, int sector, int row) const {
    const Floats var_pad = charge_variance(own.load<int32_t>(clusters.sigma_pad));
    const Floats var_time = charge_variance(own.load<int32_t>(clusters.sigma_time));
    const Ints flags = own.load<int32_t>(clusters.flags);
    Mask lost = (flags & cluster_flag::edge) != 0;
    Floats own_threshold = threshold;
    Floats slope = 0;
    if (hits.off_row.empty()) {
      const Ints position = own.load<int32_t>(clusters.pad);
      const Ints pad = nearest_pad(position, geometry.n_pads[row]);
      if (!inverse_gain.empty())
        own_threshold = divided_threshold(
            threshold, convert<float>(look_up<int32_t>(inverse_gain.row(sector, row), pad)));
      if (!pad_states.empty())
        lost = lost ||
               look_up<int32_t>(pad_states.row(sector, row), pad) != static_cast<int32_t>(PadState::live);
      // Its top is sampled too low if it lies between two pads or two bins.
      slope = math::square(off_centre(convert<uint32_t>(position))) / var_pad +
              math::square(off_centre(own.load<uint32_t>(clusters.time))) / var_time;
    }
    const Floats total =
        whole_charge(convert<float>(own.load<int32_t>(clusters.q_tot)), var_pad, var_time, own_threshold);
    const Mask split = (flags & (cluster_flag::split_pad | cluster_flag::split_time)) != 0;
    return as_charges(
        pick(lost, Floats(float{lossy_cluster}), pick(split, Floats(float{split_cluster}), total)),
        convert<float>(own.load<int32_t>(clusters.q_max)) * (1 + slope / 2));
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int sector = team.item() / geometry.n_rows;
    const int row = team.item() % geometry.n_rows;
    const Range all = hits.in_row(sector, row);
    each_run(team, all.begin, all.end, [&](const LaneRun& run) {
      const NearlyRun own(run.load<int32_t>(hits.cluster));
      run.store(charges, shaped ? of_shaped(own, sector, row) : of_bare(own));
    });
  }

  KOKKOS_FORCEINLINE_FUNCTION static Floats off_centre(Words position) {
    const Ints fine = convert<int32_t>((position + position_scale / 2) & (position_scale - 1U));
    return convert<float>(fine) / position_scale - 0.5F;
  }
};

struct MeasureLoss {
  Navigator navigator;
  ConstSpan<Charge> charges;
  ConstSpan<WorkingTrack> tracks;
  Packs packs;
  ConstSpan<uint64_t> offsets;
  DedxSettings settings;
  float attachment;
  Span<Sample> samples;
  Span<float> total, peak;
  Span<int32_t> n_samples;
  Span<float> crowdings;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    // Bisection by geometric means needs them above 0.
    constexpr float least_total = 1e-18F;
    constexpr float least_peak = 1e-3F;
    const Pack pack = packs[i];
    const Paths paths(pack, [&](uint32_t k) { return tracks[k].path; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return tracks[k].inner; });
    Ints n = 0;
    Ints n_split = 0;
    Ints n_faint = 0;
    Ints n_gaps = 0;
    Ints row_before = paths.first - 1;
    Sample* own_samples[lane_count];
    for (int l = 0; l < lane_count; ++l) own_samples[l] = samples.data() + offsets[pack.item[l]];
    const auto load = [&](Words hit) { return look_up_pairs(charges, hit); };
    RowsAhead<WordPairs> ahead;
    ahead.start(paths, paths.lowest, 1, load);
    for (int row = paths.lowest; row <= paths.highest; ++row) {
      const Words later = paths[row + rows_ahead];
      const Apart<HitIndex> soon(pick(later != no_hit, later, 0U));
      for (int l = 0; l < lane_count; ++l) prefetch(charges.data() + soon[l]);
      const Words hit = ahead.enter(paths, row, 1, load);
      const Floats shift_before = locals.shift.x;
      const Mask moved = navigator.move_to_hit(locals, {}, row, hit);
      const WordPairs charge = RowsAhead<WordPairs>::is_used ? ahead.now() : load(pick(moved, hit, 0U));
      const Floats q_tot = same_bits<float>(charge.low);
      const Floats q_max = same_bits<float>(charge.high);

      const Floats length = navigator.collected_path(
          locals.state, row,
          (locals.shift.x - shift_before) / convert<float>(math::max(row - row_before, 1)));
      const Floats per_cm = 1 / effective_path(length, settings.path_rise);
      Floats regained = 1;
      if (attachment > 0) {
        const float full_drift = navigator.geometry.drift_length;
        regained = math::rough_exp(
            attachment * math::clamp(full_drift - navigator.side(locals) * locals.state.z, 0.0F, full_drift));
      }
      const Floats by_total = math::max(q_tot * per_cm * regained, least_total);
      const Floats by_peak = math::max(q_max / length * regained, least_peak);
      const Mask clean = moved && q_tot >= 0;
      each_lane(clean, [&](int l) {
        store_as(own_samples[l][lane(n, l)], Sample{lane(by_total, l), lane(by_peak, l)});
      });
      n += one_if(clean);
      n_split += one_if(moved && q_tot == split_cluster);
      n_faint += one_if(clean && q_max < faint_thresholds * settings.threshold);
      n_gaps += one_if(moved && row - row_before == 2 &&
                       navigator.is_live(locals, {locals.state.y, 0.0F, 0.0F, 0.0F}, math::max(row - 1, 0)));
      row_before = pick(moved, Ints(row), row_before);
    }

    pack.each([&](int l, uint32_t k) {
      const int clean = lane(n, l);
      if (clean < least_samples) return;
      // A gap of one row stands for a cluster below the threshold, but only as often as others come near it.
      // Otherwise it is a cluster that merged with a neighbour's.
      const int missing = math::min(lane(n_gaps, l), lane(n_faint, l));
      // Where many clusters are split, many of the rest hide a neighbour's charge, so fewer are kept.
      const float crowding =
          static_cast<float>(lane(n_split, l)) / static_cast<float>(lane(n_split, l) + clean);
      const float wanted =
          settings.fraction * (1 - settings.crowding * crowding) * static_cast<float>(clean + missing);
      const Sample mean = truncated_mean(samples.part(static_cast<int64_t>(offsets[k]), clean), missing,
                                         math::max(wanted, 1.0F));
      total[k] = mean.total;
      peak[k] = mean.peak;
      n_samples[k] = clean + missing;
      crowdings[k] = crowding;
    });
  }
};

}  // namespace

Losses measure_dedx(const Context& context, const Clusters& clusters, const Hits& hits,
                    ConstSpan<WorkingTrack> tracks, const TrackClusterLists& cluster_lists, Arena& arena) {
  const Exec& exec = context.exec;
  const Span<float> total = filled(exec, arena, tracks.size(), 0.0F);
  const Span<float> peak = filled(exec, arena, tracks.size(), 0.0F);
  const Span<int32_t> n_samples = filled(exec, arena, tracks.size(), 0);
  const Span<float> crowding = filled(exec, arena, tracks.size(), 0.0F);
  if (clusters.q_tot.empty() && clusters.charge.empty()) return {total, peak, n_samples, crowding};
  const bool shaped = !clusters.q_tot.empty() && !clusters.q_max.empty() && !clusters.sigma_pad.empty() &&
                      !clusters.sigma_time.empty() && !clusters.flags.empty();
  Arena scratch(context.pool);
  const Span<Charge> charges = scratch.take<Charge>(hits.size());
  launch_teams<Kernel::whole_row>(
      exec, "merger::describe_charges", context.geometry.n_sector_rows(), 0,
      DescribeCharges{context.geometry, hits, clusters, context.conditions.pad_states,
                      context.conditions.inverse_gain, context.settings.dedx.threshold, shaped, charges});
  const Packs packs = pack_tracks(context, tracks, scratch);
  launch<Kernel::fit_path>(
      exec, "merger::measure_dedx", packs.size(),
      MeasureLoss{make_fit_navigator(context, hits), charges, tracks, packs, cluster_lists.offsets,
                  context.settings.dedx, context.conditions.attachment,
                  scratch.take<Sample>(cluster_lists.clusters.size()), total, peak, n_samples, crowding});
  return {total, shaped ? peak : filled(exec, arena, tracks.size(), 0.0F), n_samples, crowding};
}

}  // namespace driftline::merger
