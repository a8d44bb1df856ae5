// The last pass: inwards over the rebuilt hits, to the state at the innermost one.
#include "core/ownership.hpp"
#include "merger/merger.hpp"
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

struct FinalFit {
  Navigator navigator;
  Ownership ownership;
  int min_clusters;
  float occupancy_error;
  Span<Track> tracks;

  KOKKOS_FUNCTION bool is_copy(int64_t i) const {
    const Span<HitIndex> hits = tracks[i].path.hits;
    int owned = 0;
    for (int k = 0; k < hits.size(); ++k) owned += hits[k] != no_hit && ownership.owner(hits[k]) == i ? 1 : 0;
    return 2 * owned < tracks[i].n_hits;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Track& track = tracks[i];
    if (track.n_hits < min_clusters || is_copy(i)) {
      track.n_hits = 0;
      return;
    }
    const Path path = track.path;
    Pose pose = track.outer;
    Material<float> material = navigator.medium.material(pose.state);
    int n_hits = 0;
    int first_row = path.last_row();
    float chi2 = 0;
    for (int row = path.last_row(); row >= path.first_row; --row) {
      if (path[row] == no_hit) continue;
      Pose moved = pose;
      if (!navigator.move_to_hit(moved, material, row, path[row])) {
        path[row] = no_hit;
        continue;
      }
      pose = moved;
      if (n_hits++ == 0) forget(pose.state);
      RowPoint point = navigator.measure(pose, navigator.slopes(pose.state, row), path[row]);
      // In a crowd, a neighbour pulls at the clusters of several rows in the same way.
      const float crowding = 1 + occupancy_error * math::exp(navigator.hits.log_density(path[row]));
      point.var_y *= crowding;
      point.var_z *= crowding;
      chi2 += navigator.filter(pose.state, point);
      first_row = row;
    }
    track.path = path.rows(first_row, path.last_row());
    track.inner = pose;
    track.chi2 = chi2;
    track.later_leg = false;
    track.n_hits = n_hits >= min_clusters && is_sound(pose.state) && chi2 < 1e30F ? n_hits : 0;
  }
};

struct Survives {
  ConstSpan<Track> tracks;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return tracks[i].n_hits > 0; }
};

}  // namespace

ConstSpan<Track> fit_tracks(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena) {
  const Exec& exec = context.exec;
  const ConstSpan<Track> rebuilt = rebuild(context, hits, merged, arena);
  Arena scratch(context.pool);
  const Span<Track> tracks = gather<Track>(
      exec, rebuilt, select(exec, "merger::select_rebuilt", rebuilt.size(), Survives{rebuilt}, scratch),
      scratch);
  launch<Kernel::fit_path>(
      exec, "merger::final_fit", tracks.size(),
      FinalFit{make_fit_navigator(context, hits), contest_hits<Track>(exec, tracks, hits.size(), scratch),
               context.settings.merger.min_clusters, context.settings.errors.occupancy, tracks});
  const Span<Track> fitted = gather<Track>(
      exec, tracks, select(exec, "merger::select_fitted", tracks.size(), Survives{tracks}, scratch), arena);
  mark_later_legs(context, hits, fitted);
  return fitted;
}

}  // namespace driftline::merger
