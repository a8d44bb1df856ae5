// Unbiased residuals, by the smoother of rebuild.cpp over given hits. A pass outwards notes its prediction
// for each hit. The pass back takes the weighted mean of that and its own, which is where all the other hits
// put the track.
#include "merger/fit/refit.hpp"

namespace driftline::merger {
namespace {

struct TraceBuffers {
  Navigator navigator;
  Packs packs;
  Span<WorkingTrack> tracks;
  ConstSpan<uint64_t> offsets;
  Span<TrackPoint> points;

  /// A track's hit of that number, from the inside out.
  KOKKOS_FUNCTION TrackPoint& point(uint32_t track, int number) const {
    return points[static_cast<int64_t>(offsets[track]) + number];
  }
};

/// Until the pass back, a point's residuals are against this pass alone.
struct TraceOutwards {
  TraceBuffers buffers;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Paths paths(pack, [&](uint32_t k) { return buffers.tracks[k].path; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return buffers.tracks[k].inner; });
    Ints n_seen = 0;
    const auto note = [&](const Visit& visit, const WalkTotals& /*totals*/) {
      each_lane(visit.taken, [&](int l) {
        TrackPoint& point = buffers.point(pack.item[l], lane(n_seen, l));
        point.residual_y = lane(visit.measured.y, l) - lane(visit.expected.y, l);
        point.residual_z = lane(visit.measured.z, l) - lane(visit.expected.z, l);
        point.track_var_y = lane(visit.expected.var_y, l);
        point.track_var_z = lane(visit.expected.var_z, l);
      });
      n_seen += one_if(visit.hit != no_hit);
    };
    walk_hits(navigator, paths, {Direction::outwards}, navigator.medium.material(locals.state), locals, note);
    pack.each([&](int l, uint32_t k) { buffers.tracks[k].outer = locals[l]; });
  }
};

struct TraceInwards {
  TraceBuffers buffers;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Paths paths(pack, [&](uint32_t k) { return buffers.tracks[k].path; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return buffers.tracks[k].outer; });
    Ints n_left = pack.load<int32_t>([&](uint32_t k) { return buffers.tracks[k].n_hits; });
    Floats shift_before = 0.0F;
    Ints row_before = -1;
    const auto note = [&](const Visit& visit, const WalkTotals& /*totals*/) {
      n_left -= one_if(visit.hit != no_hit);
      const Floats path = navigator.collected_path(
          locals.state, visit.row,
          pick(row_before < 0, 0.0F,
               (shift_before - locals.shift.x) / convert<float>(math::max(row_before - visit.row, 1))));
      const Floats drift = navigator.geometry.drift_length - navigator.side(locals) * visit.measured.z;
      each_lane(visit.taken && n_left >= 0, [&](int l) {
        if (l >= pack.size) return;  // A repeated track would meet its own result.
        TrackPoint& point = buffers.point(pack.item[l], lane(n_left, l));
        const Point<float> others =
            combine<float>({lane(visit.measured.y, l) - lane(visit.expected.y, l),
                            lane(visit.measured.z, l) - lane(visit.expected.z, l),
                            lane(visit.expected.var_y, l), lane(visit.expected.var_z, l)},
                           {point.residual_y, point.residual_z, point.track_var_y, point.track_var_z});
        point = {pack.item[l],
                 lane(visit.hit, l),
                 static_cast<int16_t>(lane(locals.sector, l)),
                 static_cast<int16_t>(visit.row),
                 others.y,
                 others.z,
                 lane(visit.measured.var_y, l),
                 lane(visit.measured.var_z, l),
                 others.var_y,
                 others.var_z,
                 lane(locals.state.sin_phi, l),
                 lane(locals.state.tan_lambda, l),
                 lane(drift, l),
                 lane(path, l)};
      });
      shift_before = pick(visit.taken, locals.shift.x, shift_before);
      row_before = pick(visit.taken, Ints(visit.row), row_before);
    };
    const WalkTotals fit = walk_hits(navigator, paths, {Direction::inwards, true},
                                     navigator.medium.material(locals.state), locals, note);
    pack.each([&](int l, uint32_t k) {
      WorkingTrack& track = buffers.tracks[k];
      track.inner = locals[l];
      if (!is_sound(track.inner.state) || lane(fit.end_row, l) != track.path.first_row) track.n_hits = 0;
    });
  }
};

struct IsMeasured {
  ConstSpan<TrackPoint> points;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const {
    return points[i].hit != no_hit &&
           math::fabs(points[i].residual_y) + math::fabs(points[i].residual_z) < unbounded;
  }
};

struct WriteResiduals {
  ConstSpan<uint32_t> cluster_of_hit;
  ConstSpan<TrackPoint> points;
  ConstSpan<uint32_t> measured;
  ResidualTable<Span> out;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const TrackPoint& point = points[measured[i]];
    out.track[i] = point.track;
    out.cluster[i] = cluster_of_hit[point.hit];
    out.residual_y[i] = point.residual_y;
    out.residual_z[i] = point.residual_z;
    out.error_y[i] = math::sqrt(point.hit_var_y + point.track_var_y);
    out.error_z[i] = math::sqrt(point.hit_var_z + point.track_var_z);
    out.sin_phi[i] = point.sin_phi;
    out.tan_lambda[i] = point.tan_lambda;
  }
};

}  // namespace

TracedTracks trace_tracks(const Context& context, const Hits& hits, const TrackColumns& table, Arena& arena) {
  const Exec& exec = context.exec;
  const Refitted loaded = load_tracks(context, hits, table, every_row(context, table, arena), arena);
  TrackPoint unseen{};
  unseen.hit = no_hit;
  unseen.track_var_y = unseen.track_var_z = unbounded;
  const Span<TrackPoint> points = filled(exec, arena, table.cluster_index.size(), unseen);
  if (hits.size() == 0) return {loaded.tracks, points};
  Arena scratch(context.pool);
  const TraceBuffers buffers{make_fit_navigator(context, hits), pack_tracks(context, loaded.tracks, scratch),
                             loaded.tracks, table.cluster_offsets, points};
  launch<Kernel::fit_path>(exec, "merger::trace_outwards", buffers.packs.size(), TraceOutwards{buffers});
  launch<Kernel::fit_path>(exec, "merger::trace_inwards", buffers.packs.size(), TraceInwards{buffers});
  return {loaded.tracks, points};
}

Residuals list_residuals(const Context& context, const Hits& hits, const TracedTracks& traced, Arena& arena) {
  Arena scratch(context.pool);
  const ConstSpan<uint32_t> measured = select(context.exec, "merger::select_measured", traced.points.size(),
                                              IsMeasured{traced.points}, scratch);
  ResidualTable<Span> out;
  ResidualTable<Span>::columns(
      [&](const ColumnInfo&, auto& column) {
        column = arena.take<ValueOf<decltype(column)>>(measured.size());
      },
      out);
  launch(context.exec, "merger::write_residuals", measured.size(),
         WriteResiduals{hits.cluster, traced.points, measured, out});
  return read_only(out);
}

}  // namespace driftline::merger
