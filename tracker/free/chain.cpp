// The order of the free finder's steps.
#include "tracker/free/steps.hpp"

namespace driftline::tracker {

FreeOutput find_free_tracks(const Context& context, const ChamberView& chamber,
                            const InEvents<PointColumns>& points, Arena& arena) {
  Arena work(context.pool);
  const free::Cloud cloud = free::make_cloud(context, points, chamber.host->axis, work);
  const free::Batch batch{cloud, free::find_scales(context, *chamber.host, cloud, work),
                          !points.table.charge.empty()};
  free::Paths paths = free::follow_tracks(context, batch, work);
  // The second round starts tracks at their vertices and adds prongs. The third parts close pairs.
  constexpr int n_rounds = 3;
  free::Slices slices;
  for (int round = 0; round < n_rounds; ++round) {
    // Cosmic rays cross by chance, and are not cut where they do.
    if (round == 1 && !chamber.host->down) paths = free::add_prongs(context, batch, slices, paths, work);
    slices = free::share_out_hits(context, batch, paths, work);
    paths = free::smooth_paths(context, batch, slices, paths, work);
    free::find_vertices(context, *chamber.host, batch, paths);
  }
  const free::Fits fits = free::fit_tracks(context, chamber, batch, slices, paths, work);
  return free::write_tracks(context, chamber, batch, slices, paths, fits, arena);
}

}  // namespace driftline::tracker
