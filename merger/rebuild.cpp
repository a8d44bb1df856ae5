// Outlier rejection and attachment in one. A pass outwards notes where it expects the track in each row.
// The pass back combines that with its own expectation, which gives a position from all hits but that
// row's, and takes the hit that suits it best, or none.
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// The outward pass leaves out a hit that is further off than this.
constexpr float wild_chi2 = 30;

struct Expectation {
  RowPoint point;
  int sector;  ///< -1 if the pass did not reach the row.
};

struct CountRows {
  ConstSpan<Track> tracks;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[i].path.hits.size(); }
};

struct Rebuild {
  Navigator navigator;
  ConstSpan<Track> merged;
  ConstSpan<uint64_t> offsets;
  float outlier_chi2;
  Span<Expectation> expectations;
  Span<HitIndex> rows;
  Span<Track> rebuilt;

  KOKKOS_FUNCTION void look_outwards(Pose& pose, const Path& path, Span<Expectation> expected) const {
    const Material<float> material = navigator.medium.material(pose.state);
    forget(pose.state);
    for (int row = path.first_row; row <= path.last_row(); ++row) {
      const HitIndex hit = path[row];
      const bool reached = hit == no_hit ? navigator.move(pose, material, row)
                                         : navigator.move_to_hit(pose, material, row, hit);
      expected[row - path.first_row] = {position(pose.state), reached ? pose.sector : -1};
      if (!reached || hit == no_hit) continue;
      const RowPoint point = navigator.measure(pose, navigator.slopes(pose.state, row), hit);
      if (chi2_between(point, position(pose.state)) < wild_chi2) navigator.filter(pose.state, point);
    }
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Path old = merged[i].path;
    const Span<Expectation> expected = expectations.part(static_cast<int64_t>(offsets[i]), old.hits.size());
    const Path path{rows.part(static_cast<int64_t>(offsets[i]), old.hits.size()), old.first_row};
    Pose pose = merged[i].inner;
    look_outwards(pose, old, expected);
    Track& track = rebuilt[i];
    track.outer = pose;

    const Material<float> material = navigator.medium.material(pose.state);
    forget(pose.state);
    int n_hits = 0;
    float score = 0;
    int first_row = path.first_row;
    int last_row = path.first_row - 1;
    for (int row = path.last_row(); row >= path.first_row; --row) {
      path[row] = no_hit;
      const Expectation outward = expected[row - path.first_row];
      if (outward.sector < 0 || (outward.sector != pose.sector && !navigator.enter(pose, outward.sector)) ||
          !navigator.move_within(pose, material, row))
        continue;
      const RowPoint between = combine(position(pose.state), outward.point);
      const Match match = navigator.search(pose, row, between, outlier_chi2);
      if (match.hit == no_hit) {
        score += navigator.miss_score(between, row);
        continue;
      }
      navigator.filter(pose.state, match.point);
      path[row] = match.hit;
      score += match.score;
      first_row = row;
      if (n_hits++ == 0) last_row = row;
    }
    track.path = path.rows(first_row, last_row);
    track.inner = pose;
    track.n_hits = n_hits;
    track.score = score;
    track.crosses_electrode = merged[i].crosses_electrode;
  }
};

}  // namespace

Span<Track> rebuild(const Context& context, const Hits& hits, ConstSpan<Track> merged, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n = merged.size();
  Arena scratch(context.pool);
  const Span<uint64_t> offsets = scratch.take<uint64_t>(n + 1);
  launch(exec, "merger::count_rows", n, CountRows{merged, offsets});
  const int64_t n_rows = count_total(exec, offsets);
  const Span<Track> rebuilt = arena.take<Track>(n);
  launch<Kernel::fit_path>(
      exec, "merger::rebuild", n,
      Rebuild{make_fit_navigator(context, hits), merged, offsets, context.settings.merger.outlier_chi2,
              scratch.take<Expectation>(n_rows), arena.take<HitIndex>(n_rows), rebuilt});
  return rebuilt;
}

}  // namespace driftline::merger
