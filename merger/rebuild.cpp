// Outlier rejection and attachment in one. A pass outwards notes where it expects the track in each row.
// The pass back combines that with its own expectation, which gives a position from all hits but that
// row's, and takes the hit that suits it best, or none. A third pass looks for a kink, such as a decay
// leaves.
#include "merger/steps.hpp"

namespace driftline::merger {
namespace {

/// The outward pass leaves out a hit that is further off than this.
constexpr float wild_chi2 = 30;

struct Expectation {
  RowPoint point;
  int sector;         ///< -1 if the pass did not reach the row.
  float chi2_beyond;  ///< Of the pass back, over the rows further out.
};

struct CountRows {
  ConstSpan<Track> tracks;
  Span<uint64_t> counts;
  KOKKOS_FUNCTION void operator()(int64_t i) const { counts[i] = tracks[i].path.last_row() + 1; }
};

/// A track's part of an array that has an entry for each row up to its last.
template <class T>
KOKKOS_FUNCTION Span<T> of_track(Span<T> values, ConstSpan<uint64_t> offsets, int64_t track) {
  return values.part(static_cast<int64_t>(offsets[track]),
                     static_cast<int64_t>(offsets[track + 1] - offsets[track]));
}

struct LookOutwards {
  Navigator navigator;
  ConstSpan<Track> merged;
  ConstSpan<uint64_t> offsets;
  Span<Expectation> expectations;
  Span<Track> rebuilt;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Path path = merged[i].path;
    const Span<Expectation> expected = of_track(expectations, offsets, i);
    Pose pose = merged[i].inner;
    const Material<float> material = navigator.medium.material(pose.state);
    forget(pose.state);
    for (int row = path.first_row; row <= path.last_row(); ++row) {
      const HitIndex hit = path[row];
      const bool reached = hit == no_hit ? navigator.move(pose, material, row)
                                         : navigator.move_to_hit(pose, material, row, hit);
      expected[row] = {position(pose.state), reached ? pose.sector : -1, 0};
      if (!reached || hit == no_hit) continue;
      const RowPoint point = navigator.measure(pose, navigator.slopes(pose.state, row), hit);
      if (chi2_between(point, position(pose.state)) < wild_chi2) navigator.filter(pose.state, point);
    }
    rebuilt[2 * i].outer = pose;
  }
};

struct ChooseInwards {
  Navigator navigator;
  ConstSpan<Track> merged;
  ConstSpan<uint64_t> offsets;
  float outlier_chi2;
  Span<Expectation> expectations;
  Span<HitIndex> rows;
  Span<Track> rebuilt;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Path old = merged[i].path;
    const Path path{of_track(rows, offsets, i), 0};
    const Span<Expectation> expected = of_track(expectations, offsets, i);
    Track& track = rebuilt[2 * i];
    Pose pose = track.outer;
    const Material<float> material = navigator.medium.material(pose.state);
    forget(pose.state);
    int n_hits = 0;
    float score = 0;
    float chi2 = 0;
    int first_row = old.first_row;
    int last_row = old.first_row - 1;
    for (int row = old.last_row(); row >= old.first_row; --row) {
      path[row] = no_hit;
      const Expectation outward = expected[row];
      expected[row].chi2_beyond = chi2;
      const bool in_sector =
          outward.sector == pose.sector || (outward.sector >= 0 && navigator.enter(pose, outward.sector));
      if (!in_sector || !navigator.move_within(pose, material, row)) continue;
      const RowPoint between = combine(position(pose.state), outward.point);
      const Match match = navigator.search(pose, row, between, outlier_chi2);
      if (match.hit == no_hit) {
        score += navigator.miss_score(between, row);
        continue;
      }
      chi2 += navigator.filter(pose.state, match.point);
      path[row] = match.hit;
      score += match.score;
      first_row = row;
      if (n_hits++ == 0) last_row = row;
    }
    track = {path.rows(first_row, last_row), pose, pose, n_hits, score, chi2,
             merged[i].crosses_electrode,    false};
  }
};

/// Up to a row, the chi2 outwards and the chi2 of the rows beyond are those of two free helices. The track
/// is split where they add up to least, if that is enough below the chi2 of one.
struct SplitAtKinks {
  Navigator navigator;
  ConstSpan<uint64_t> offsets;
  ConstSpan<Expectation> expectations;
  float kink_chi2;
  int kink_hits;
  Span<Track> rebuilt;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const ConstSpan<Expectation> expected = of_track(expectations, offsets, i);
    Track& track = rebuilt[2 * i];
    const Path path = track.path;
    const int n_hits = track.n_hits;
    Pose pose = track.inner;
    const Material<float> material = navigator.medium.material(pose.state);
    forget(pose.state);
    float chi2 = 0;
    float least = track.chi2 - kink_chi2;
    int n_seen = 0;
    int n_inside = 0;
    int kink_row = 0;
    for (int row = path.first_row; row <= path.last_row(); ++row) {
      if (path[row] == no_hit) continue;
      ++n_seen;
      if (!navigator.move_to_hit(pose, material, row, path[row])) continue;
      chi2 +=
          navigator.filter(pose.state, navigator.measure(pose, navigator.slopes(pose.state, row), path[row]));
      if (n_seen >= kink_hits && n_hits - n_seen >= kink_hits && chi2 + expected[row].chi2_beyond < least) {
        least = chi2 + expected[row].chi2_beyond;
        n_inside = n_seen;
        kink_row = row;
        track.outer = pose;
      }
    }

    Track& beyond = rebuilt[2 * i + 1];
    beyond.n_hits = 0;
    if (n_inside == 0) {
      track.outer = pose;
      return;
    }
    beyond = track;
    beyond.path = path.rows(kink_row + 1, path.last_row());
    beyond.n_hits = n_hits - n_inside;
    beyond.outer = pose;
    // Its momentum has yet to be told apart from that of the part inside.
    beyond.outer.state.cov.q_q += math::square(0.1F * pose.state.q_over_pt);
    track.path = path.rows(path.first_row, kink_row);
    track.n_hits = n_inside;
    track.score *= static_cast<float>(n_inside) / static_cast<float>(n_hits);
    beyond.score -= track.score;
  }
};

/// A track from the beam line has crossed all the inner rows, even where it had to leave their hits to a
/// neighbour. Any other may well begin where it seems to.
struct ExtendInwards {
  Navigator navigator;
  ConstSpan<Track> merged;
  ConstSpan<uint64_t> offsets;
  float beam_distance;
  Span<HitIndex> rows;
  Span<Track> rebuilt;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Track& track = rebuilt[2 * i];
    Pose pose = track.inner;
    if (track.n_hits == 0 ||
        !(math::fabs(distance_to_beam(pose.state, navigator.medium.bend)) < beam_distance))
      return;
    const Path all{of_track(rows, offsets, i), 0};
    const int first_searched = merged[i].path.first_row;
    const Reach reach = navigator.follow(pose, first_searched - 1, -1, all);
    if (reach.row < 0) return;
    for (int row = reach.row; row < first_searched; ++row) track.n_hits += all[row] != no_hit ? 1 : 0;
    track.path = all.rows(reach.row, track.path.last_row());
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
  const Span<Track> rebuilt = arena.take<Track>(2 * n);
  const Span<Expectation> expectations = scratch.take<Expectation>(n_rows);
  const Span<HitIndex> rows = arena.take<HitIndex>(n_rows);
  const Navigator navigator = make_fit_navigator(context, hits);
  const MergerSettings& settings = context.settings.merger;
  // Without a momentum the scattering is not known, and a soft track would seem to be full of kinks.
  const float kink_chi2 = navigator.medium.has_field() ? settings.kink_chi2 : 1e30F;
  // One kernel for each pass, so that the threads of a warp start each pass together.
  launch<Kernel::fit_path>(exec, "merger::look_outwards", n,
                           LookOutwards{navigator, merged, offsets, expectations, rebuilt});
  launch<Kernel::fit_path>(
      exec, "merger::choose_inwards", n,
      ChooseInwards{navigator, merged, offsets, settings.outlier_chi2, expectations, rows, rebuilt});
  launch<Kernel::fit_path>(
      exec, "merger::split_at_kinks", n,
      SplitAtKinks{navigator, offsets, expectations, kink_chi2, settings.kink_hits, rebuilt});
  launch<Kernel::fit_path>(exec, "merger::extend_inwards", n,
                           ExtendInwards{navigator, merged, offsets, settings.beam_distance, rows, rebuilt});
  return rebuilt;
}

}  // namespace driftline::merger
