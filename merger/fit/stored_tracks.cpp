// Between the rows of a track table and the tracks of a fit.
#include "merger/fit/refit.hpp"
#include "merger/fit/track_row.hpp"

namespace driftline::merger {
namespace {

struct NumberHits {
  ConstSpan<uint32_t> cluster;
  Span<HitIndex> hit_of_cluster;
  KOKKOS_FUNCTION void operator()(int64_t hit) const {
    hit_of_cluster[cluster[hit]] = static_cast<HitIndex>(hit);
  }
};

struct LoadStored {
  Navigator navigator;
  TrackColumns table;
  ConstSpan<HitIndex> hit_of_cluster;
  Refitted fit;
  Span<HitIndex> paths;  ///< Room for every row, for each track.

  /// A hit in the frame of a local state, without any distortion.
  KOKKOS_FUNCTION Vector3<float> place(const LocalState& local, int row, HitIndex index) const {
    const Geometry& geometry = navigator.geometry;
    const Hits& hits = navigator.hits;
    const int sector = hits.sector_of(index);
    const float y = hits.y(hits.hit[index]);
    const float x = geometry.x_at(geometry.rows[row].x + (hits.off_row.empty() ? 0 : hits.off_row[index]), y);
    const Rotation by =
        geometry.rotations[geometry.turn(local.sector) - geometry.turn(sector) + geometry.sectors_per_side];
    return {x * by.cos + y * by.sin, y * by.cos - x * by.sin,
            geometry.z_of(sector, hits.hit[index].time, local.origin)};
  }

  KOKKOS_FUNCTION void seed(WorkingTrack& track) const {
    const Path& path = track.path;
    int middle = path.first_row;
    for (int seen = 0; seen < track.n_hits / 2; seen += path[middle] != no_hit ? 1 : 0) ++middle;
    track.inner.sector = navigator.hits.sector_of(path.hits[0]);
    const Vector3<float> a = place(track.inner, path.first_row, path.hits[0]);
    const Vector3<float> b = place(track.inner, middle, path[middle]);
    const Vector3<float> c = place(track.inner, path.last_row(), path[path.last_row()]);
    const auto apart = [](const Vector3<float>& p, const Vector3<float>& q) {
      return math::sqrt(math::square(p.x - q.x) + math::square(p.y - q.y) + 1e-6F);
    };
    const Medium& medium = navigator.medium;
    const float chord = apart(a, c);
    const float curvature = medium.has_field() ? 2 * ((b.x - a.x) * (c.y - a.y) - (b.y - a.y) * (c.x - a.x)) /
                                                     (apart(a, b) * apart(b, c) * chord)
                                               : 0;
    const float half_turn = math::asin(math::clamp(curvature * chord / 2, -1.0F, 1.0F));
    const float arc = math::fabs(half_turn) > 1e-3F ? 2 * half_turn / curvature : chord;
    const float steepest = 0.99F * navigator.max_sin;
    TrackState& state = track.inner.state;
    state = {a.x,
             a.y,
             a.z,
             math::clamp(math::sin(math::atan2(c.y - a.y, c.x - a.x) - half_turn), -steepest, steepest),
             (c.z - a.z) / arc,
             medium.has_field() ? curvature / medium.bend : 0,
             {}};
    // Wide enough to carry no weight. On a short track an error of 1 cm makes the curvature very unsure.
    state.cov.y_y = state.cov.z_z = 16;
    state.cov.sin_sin = 0.05F;
    state.cov.tan_tan = 1;
    state.cov.q_q =
        1 + math::square(0.2F * state.q_over_pt) +
        (medium.has_field() ? math::min(math::square(8 / (medium.bend * chord * chord)), 1e3F) : 0);
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    constexpr int least_hits = 4;
    const Hits& hits = navigator.hits;
    const uint32_t stored = fit.rows[i];
    const Path all{paths.part(i * hits.n_rows, hits.n_rows), 0};
    for (int row = 0; row < hits.n_rows; ++row) all[row] = no_hit;
    WorkingTrack track{};
    int first = hits.n_rows - 1;
    int last = 0;
    for (uint64_t k = table.cluster_offsets[stored]; k < table.cluster_offsets[stored + 1]; ++k) {
      const HitIndex hit = hit_of_cluster[table.cluster_index[static_cast<int64_t>(k)]];
      const int sector = hits.sector_of(hit);
      const int row =
          partition_point(0, hits.n_rows, [&](int r) { return hits.in_row(sector, r).end <= hit; });
      if (all[row] != no_hit) continue;
      all[row] = hit;
      ++track.n_hits;
      first = math::min(first, row);
      last = math::max(last, row);
    }
    const double time0 = table.time0[stored];
    if (track.n_hits >= least_hits && math::fabs(time0) <= max_time_bins) {
      track.path = all.rows(first, last);
      track.inner.origin = static_cast<Ticks>(math::floor(time0 * position_scale + 0.5)) + hits.trigger_time;
      seed(track);
    } else {
      track.path = all.rows(0, 0);
      track.n_hits = 0;
    }
    store_as(fit.tracks[i], track);
    fit.times[i] = time0;
    fit.masses[i] = table.mass.empty() ? navigator.medium.mass : table.mass[stored];
    fit.tracklets[i] = 0;
  }
};

struct StoreRefitted {
  StoredErrors errors;
  Refitted fit;
  ConstSpan<int32_t> collision;  ///< It may be empty.
  TrackTable<Span> out;
  Span<DepthEffect> effects;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    const WorkingTrack& track = fit.tracks[k];
    if (track.n_hits == 0) return;
    const Navigator& navigator = errors.model.navigator;
    const int64_t i = fit.rows[k];
    const bool timed = fit.tracklets[k] > 0 || (!collision.empty() && collision[i] != no_collision);
    const double ticks = fit.times[k] * position_scale + static_cast<double>(navigator.hits.trigger_time);
    store_inner_state(errors, track, ticks, timed, out, effects, i);
    out.time0[i] = fit.times[k];
    out.ndf[i] += fit.tracklets[k];
    if (out.outer_x.empty()) return;
    const TrackState& state = track.outer.state;
    out.outer_alpha[i] = navigator.geometry.alpha(track.outer.sector);
    out.outer_x[i] = state.x;
    out.outer_y[i] = state.y;
    out.outer_z[i] = state.z;
    out.outer_sin_phi[i] = state.sin_phi;
    out.outer_tan_lambda[i] = state.tan_lambda;
    out.outer_q_over_pt[i] = state.q_over_pt;
    float* terms = &out.outer_covariance[i * covariance_terms];
    const DepthEffect effect = errors.store(track, Direction::outwards, state.cov, timed, terms);
    FullCovariance outer = FullCovariance::load(terms);
    outer.add(effect.change, effect.variance);
    outer.store(terms);
  }
};

}  // namespace

Refitted load_tracks(const Context& context, const Hits& hits, const TrackColumns& table,
                     ConstSpan<uint32_t> rows, Arena& arena) {
  const int64_t n = rows.size();
  const Refitted fit{rows, arena.take<WorkingTrack>(n), arena.take<float>(n), arena.take<double>(n),
                     arena.take<int32_t>(n)};
  const Span<HitIndex> paths = arena.take<HitIndex>(n * hits.n_rows);
  Arena scratch(context.pool);
  const Span<HitIndex> hit_of_cluster = scratch.take<HitIndex>(hits.size());
  launch(context.exec, "merger::number_hits", hits.size(), NumberHits{hits.cluster, hit_of_cluster});
  launch<Kernel::walk_path>(context.exec, "merger::load_stored", n,
                            LoadStored{make_fit_navigator(context, hits), table, hit_of_cluster, fit, paths});
  return fit;
}

FoundTracks store_tracks(const Context& context, const Hits& hits, const FoundTracks& found,
                         const Refitted& fit, bool outward, Arena& arena) {
  const Exec& exec = context.exec;
  const TrackColumns& table = found.tracks;
  const int64_t n = table.x.size();
  // A state at the beam line, at the collision or at the outer end would be the old fit's, so it is left out.
  TrackTable<Span> out;
  TrackColumns result;
  TrackColumns::columns(
      [&](const ColumnInfo& column, const auto& from, auto& changed, auto& to) {
        using Value = ValueOf<decltype(changed)>;
        const std::string_view name = column.name;
        const bool outer = name.substr(0, 6) == "outer_";
        if (!column.has_rows() || name.substr(0, 4) == "dedx" || name.substr(0, 7) == "n_sigma" ||
            name == "pdg" || name == "collision" || name == "mass") {
          to = from;
        } else if (column.role != Role::optional) {
          changed = concatenate<Value>(exec, {from}, arena);
        } else if constexpr (std::is_same_v<Value, float>) {
          if (outer && outward) changed = filled(exec, arena, n * column.width, NAN);
        }
      },
      table, out, result);
  const Span<DepthEffect> effects =
      found.effects.empty() ? filled(exec, arena, has_depth_effects(context) ? n : 0, DepthEffect{})
                            : concatenate<DepthEffect>(exec, {found.effects}, arena);
  launch<Kernel::walk_path>(exec, "merger::store_refitted", fit.rows.size(),
                            StoreRefitted{StoredErrors(context, hits), fit, table.collision, out, effects});
  TrackColumns::columns(
      [](const ColumnInfo&, const auto& changed, auto& to) {
        if (!changed.empty()) to = changed;
      },
      out, result);
  return {result, found.collisions, effects};
}

}  // namespace driftline::merger
