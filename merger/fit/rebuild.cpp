// Outlier rejection and attachment in one, by a smoother of two Kalman filters (Fruehwirth, Nucl. Instrum.
// Meth. A 262 (1987) 444). A pass outwards notes its prediction for each row. The pass back takes the
// weighted mean of that and its own, which gives a position from all hits but that row's, and takes the hit
// that suits it best, or none. A third pass looks for a kink, such as a decay leaves, and a last one follows
// tracks from the beam line further inwards.
#include "core/track/inward_notes.hpp"
#include "core/track/search.hpp"
#include "merger/fit/scatter.hpp"

namespace driftline::merger {
namespace {

/// The outward pass leaves out a hit that is further off than this.
constexpr float wild_chi2 = 30;

/// The packs of a GPU's warp form a bundle. They go through the same rows in step, so what they note of a row
/// is one run of memory. On a host a bundle is one pack.
constexpr int bundle_packs = policies::warp_threads;

struct BundleRows {
  int lowest, highest;
};

/// What a bundle notes of one row.
struct RowNotes {
  /// Where the pass outwards expects its tracks.
  Floats y[bundle_packs], z[bundle_packs], var_y[bundle_packs], var_z[bundle_packs];
  Ints sector[bundle_packs];  ///< -1 if that did not reach the row.
  /// The chi2 of the pass back over the rows further out, and of the step between the two passes in this row.
  Floats chi2_beyond[bundle_packs];
};

/// One pack's part of them.
class PackNotes {
 public:
  KOKKOS_FUNCTION PackNotes(Span<RowNotes> notes, int lowest, int place)
      : notes_(notes), lowest_(lowest), place_(place) {}

  KOKKOS_FORCEINLINE_FUNCTION void expect(int row, const Points& point) const {
    RowNotes& own = of(row);
    own.y[place_] = point.y;
    own.z[place_] = point.z;
    own.var_y[place_] = point.var_y;
    own.var_z[place_] = point.var_z;
  }
  KOKKOS_FORCEINLINE_FUNCTION Points expected(int row) const {
    const RowNotes& own = of(row);
    return {own.y[place_], own.z[place_], own.var_y[place_], own.var_z[place_]};
  }
  KOKKOS_FORCEINLINE_FUNCTION Ints& sector(int row) const { return of(row).sector[place_]; }
  KOKKOS_FORCEINLINE_FUNCTION Floats& chi2_beyond(int row) const { return of(row).chi2_beyond[place_]; }

 private:
  KOKKOS_FORCEINLINE_FUNCTION RowNotes& of(int row) const { return notes_[row - lowest_]; }

  Span<RowNotes> notes_;
  int lowest_, place_;
};

/// What all passes share. Track i is rebuilt as 2i, and as 2i + 1 beyond a kink.
struct RebuildBuffers {
  Navigator navigator;
  ConstSpan<WorkingTrack> merged;
  Packs packs;
  Span<BundleRows> bundles;
  Span<uint64_t> offsets;  ///< Where each bundle starts in `notes`.
  Span<RowNotes> notes;
  Span<HitIndex> rows;   ///< A hit for each track and row.
  Span<uint8_t> scores;  ///< Likewise: see `HitScores`.
  Span<WorkingTrack> rebuilt;

  /// Those of pack i, to be walked through all the rows of its bundle. `path(track)` gives each.
  template <class PathOf>
  KOKKOS_FORCEINLINE_FUNCTION Paths paths_of(int64_t i, const Pack& pack, const PathOf& path) const {
    Paths paths(pack, path);
    paths.lowest = bundles[i / bundle_packs].lowest;
    paths.highest = bundles[i / bundle_packs].highest;
    return paths;
  }
  KOKKOS_FORCEINLINE_FUNCTION PackNotes notes_of(int64_t i) const {
    return {notes.slice(offsets, i / bundle_packs), bundles[i / bundle_packs].lowest,
            static_cast<int>(i % bundle_packs)};
  }
  KOKKOS_FUNCTION Path all_rows(uint32_t track) const {
    return {rows.part(int64_t{track} * navigator.geometry.n_rows, navigator.geometry.n_rows), 0};
  }
  KOKKOS_FUNCTION WorkingTrack& result(uint32_t track) const { return rebuilt[2 * int64_t{track}]; }
};

/// The hits that a pack takes on its way inwards, and their scores.
class TakenHits {
 public:
  KOKKOS_FORCEINLINE_FUNCTION TakenHits(const RebuildBuffers& buffers, const Pack& pack)
      : hits_(buffers.rows, buffers.navigator.geometry.n_rows, pack),
        scores_(buffers.scores, buffers.navigator.geometry.n_rows, pack) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(Mask searched, int row, Words hit, Floats score) {
    hits_.add(searched, row, hit);
    scores_.add(searched, row, convert<uint32_t>(HitScores::packed(score)));
  }
  KOKKOS_FORCEINLINE_FUNCTION void close() {
    hits_.close();
    scores_.close();
  }

 private:
  InwardNotes<HitIndex> hits_;
  InwardNotes<uint8_t> scores_;
};

struct CountRows {
  RebuildBuffers buffers;

  KOKKOS_FUNCTION void operator()(int64_t bundle) const {
    constexpr int64_t bundle_tracks = int64_t{bundle_packs} * lane_count;
    const ConstSpan<uint32_t> order = buffers.packs.order;
    BundleRows rows{INT16_MAX, 0};
    DRIFTLINE_UNROLL
    for (int k = 0; k < bundle_tracks; ++k) {
      const Path& path = buffers.merged[order[math::min(bundle * bundle_tracks + k, order.size() - 1)]].path;
      rows = {math::min(rows.lowest, path.first_row), math::max(rows.highest, path.last_row())};
    }
    buffers.bundles[bundle] = rows;
    buffers.offsets[bundle] = rows.highest - rows.lowest + 1;
  }
};

struct LookOutwards {
  RebuildBuffers buffers;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Paths paths = buffers.paths_of(i, pack, [&](uint32_t k) { return buffers.merged[k].path; });
    const PackNotes notes = buffers.notes_of(i);
    LocalStates locals = load_states(pack, [&](uint32_t k) { return buffers.merged[k].inner; });
    const Material<Floats> material = navigator.medium.material(locals.state);
    reset_covariance(locals.state);
    const auto approach = [&](const Visit& visit) {
      const Mask gap = paths.cover(visit.row) && visit.hit == no_hit;
      const Mask entered = navigator.enter_at(locals, visit.hit) || gap;
      return navigator.move(locals, material, visit.row, paths.cover(visit.row), gap) && entered;
    };
    const auto measure = [&](Visit& visit) {
      notes.expect(visit.row, visit.expected);
      notes.sector(visit.row) = pick(visit.reached, locals.sector, -1);
      const Points point = visit.measure_hit(navigator, locals);
      visit.taken = visit.reached && visit.hit != no_hit && chi2_between(point, visit.expected) < wild_chi2;
      return point;
    };
    walk(navigator, paths, {Direction::outwards}, locals, approach, measure, NoNotes());
    pack.each([&](int l, uint32_t k) { buffers.result(k).outer = locals[l]; });
  }
};

struct ChooseInwards {
  RebuildBuffers buffers;
  float outlier_chi2;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Paths paths = buffers.paths_of(i, pack, [&](uint32_t k) { return buffers.merged[k].path; });
    TakenHits taken(buffers, pack);
    const PackNotes notes = buffers.notes_of(i);
    LocalStates locals = load_states(pack, [&](uint32_t k) { return buffers.result(k).outer; });
    const Material<Floats> material = navigator.medium.material(locals.state);
    reset_covariance(locals.state);
    Floats score = 0;
    Floats chi2_so_far = 0;
    Ints last_row = paths.first - 1;
    // These are loaded early, so that a GPU need not wait for them.
    Points outwards{};
    Ints next_sector = notes.sector(paths.highest);
    const auto approach = [&](const Visit& visit) {
      const Ints sector = next_sector;
      next_sector = notes.sector(math::max(visit.row - 1, paths.lowest));
      outwards = notes.expected(visit.row);
      const Mask entered = navigator.enter(locals, sector, sector >= 0);
      return navigator.move_within(locals, material, visit.row, sector >= 0) && entered;
    };
    // The residuals of this walk are unbiased: each hit is compared with what all the other rows say.
    const auto measure = [&](Visit& visit) {
      const int row = visit.row;
      notes.chi2_beyond(row) =
          chi2_so_far + pick(visit.reached, chi2_between(visit.expected, outwards), 0.0F);
      visit.expected = combine(visit.expected, outwards);
      const HitMatch match =
          best_hit_in_row(navigator, locals, row, -1, visit.expected, outlier_chi2, visit.reached);
      taken.add(paths.cover(row), row, match.hit, match.score);
      score += pick(match.found, match.score,
                    pick(visit.reached, navigator.miss_score(locals, visit.expected, row), 0.0F));
      visit.hit = match.hit;
      visit.taken = match.found;
      return match.point;
    };
    const auto note = [&](const Visit& visit, const WalkTotals& totals) {
      chi2_so_far = totals.chi2;
      last_row = pick(visit.taken && totals.n_hits == 1, Ints(visit.row), last_row);
    };
    const WalkTotals fit = walk(navigator, paths, {Direction::inwards, false, HitSource::search}, locals,
                                approach, measure, note);
    taken.close();
    pack.each([&](int l, uint32_t k) {
      WorkingTrack& track = buffers.result(k);
      track.path = buffers.all_rows(k).rows(lane(fit.end_row, l), lane(last_row, l));
      track.inner = locals[l];
      track.n_hits = lane(fit.n_hits, l);
      track.score = lane(score, l);
      track.chi2 = lane(fit.chi2, l);
      track.crosses_electrode = buffers.merged[k].crosses_electrode;
      track.later_leg = false;
    });
  }
};

/// Most false tracks are a pion and the muon that it decays to. Up to a row, the chi2 outwards and
/// `chi2_beyond` are those of two helices that meet there. They must meet, because a neighbour that pulls at
/// some clusters makes a step, and a decay does not. The track is split where two helices gain most over one,
/// less a price. A false cut near an end loses only a few hits, so there the price is lower.
struct SplitAtKinks {
  RebuildBuffers buffers;
  float kink_chi2;
  int kink_hits;
  float occupancy_error;
  float unsure_distance;  ///< From the beam line. The z of a looper beyond it is a guess, and that matters.

  /// Two kinds of track seem to have kinks. Distortions that are corrected for a wrong z bend one, most of
  /// all the later legs of a looper. And a nucleus scatters more than a pion. It is known by a chi2 far below
  /// the usual 2 for each hit, since its large clusters are more exact than their widths say.
  KOKKOS_FUNCTION float price_of(const WorkingTrack& track) const {
    // Chosen on simulated frames.
    constexpr float unsure_factor = 2;
    constexpr float nucleus_factor = 1.35F;
    constexpr float chi2_of_nucleus = 0.6F;
    if (track.chi2 < chi2_of_nucleus * static_cast<float>(track.n_hits)) return nucleus_factor * kink_chi2;
    const Navigator& navigator = buffers.navigator;
    const TrackState& state = track.inner.state;
    const bool unsure = loops(navigator.geometry, navigator.medium.bend, state) &&
                        math::fabs(distance_to_beam(state, navigator.medium.bend)) > unsure_distance;
    return unsure ? unsure_factor * kink_chi2 : kink_chi2;
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Paths paths = buffers.paths_of(i, pack, [&](uint32_t k) { return buffers.result(k).path; });
    const Floats price = pack.load<float>([&](uint32_t k) { return price_of(buffers.result(k)); });
    const PackNotes notes = buffers.notes_of(i);
    const Ints n_hits = pack.load<int32_t>([&](uint32_t k) { return buffers.result(k).n_hits; });
    LocalStates locals = load_states(pack, [&](uint32_t k) { return buffers.result(k).inner; });
    const Material<Floats> material = navigator.medium.material(locals.state);
    reset_covariance(locals.state);
    Floats least = pack.load<float>([&](uint32_t k) { return buffers.result(k).chi2; });
    // The price rises from this part of `kink_chi2` to the whole, which a piece with hits in a quarter of the
    // rows pays. Chosen on simulated frames.
    constexpr float least_price = 1.0F / 3;
    const float per_hit = (1 - least_price) * 4 / static_cast<float>(navigator.geometry.n_rows);
    Ints n_seen = 0;
    Ints n_inside = 0;
    Ints kink_row = 0;
    Scatter scatter;
    const auto try_kink = [&](const Visit& visit, const WalkTotals& inside) {
      scatter.add(visit, crowding_at(navigator.hits, visit, occupancy_error));
      n_seen += one_if(visit.hit != no_hit);
      const Ints n_cut = math::min(n_seen, n_hits - n_seen);
      const Floats both = inside.chi2 + notes.chi2_beyond(visit.row) +
                          price * math::min(least_price + per_hit * convert<float>(n_cut), 1.0F);
      const Mask better = visit.reached && n_cut >= kink_hits && both < least;
      least = pick(better, both, least);
      n_inside = pick(better, n_seen, n_inside);
      kink_row = pick(better, Ints(visit.row), kink_row);
      each_lane(better, [&](int l) { buffers.result(pack.item[l]).outer = locals[l]; });
    };
    walk_hits(navigator, paths, {Direction::outwards}, material, locals, try_kink);
    pack.each([&](int l, uint32_t k) {
      scatter.store(l, lane(n_seen, l), buffers.result(k));
      split(k, locals[l], lane(kink_row, l), lane(n_inside, l));
    });
  }

  KOKKOS_FUNCTION void split(uint32_t index, const LocalState& end, int kink_row, int n_inside) const {
    WorkingTrack& track = buffers.result(index);
    WorkingTrack& beyond = buffers.rebuilt[2 * int64_t{index} + 1];
    beyond.n_hits = 0;
    if (n_inside == 0) {
      track.outer = end;
      return;
    }
    track.scatter_y = track.scatter_z = 1;  // The kink has spoilt them.
    beyond = track;
    beyond.path = track.path.rows(kink_row + 1, track.path.last_row());
    beyond.n_hits = track.n_hits - n_inside;
    beyond.outer = end;
    // Its momentum has yet to be told apart from that of the part inside.
    constexpr float relative_q_error = 0.1F;  // Chosen on simulated frames.
    beyond.outer.state.cov.q_q += math::square(relative_q_error * end.state.q_over_pt);
    track.path = track.path.rows(track.path.first_row, kink_row);
    track.score *= static_cast<float>(n_inside) / static_cast<float>(track.n_hits);
    track.n_hits = n_inside;
    beyond.score -= track.score;
  }
};

/// A track from the beam line has crossed all the inner rows, even where it had to leave their hits to a
/// neighbour. Any other may well begin where it seems to.
struct ExtendInwards {
  RebuildBuffers buffers;
  float beam_distance, give_up;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Navigator& navigator = buffers.navigator;
    const Pack pack = buffers.packs[i];
    const Ints start = pack.load<int32_t>([&](uint32_t k) {
      const WorkingTrack& track = buffers.result(k);
      const bool points =
          math::fabs(distance_to_beam(track.inner.state, navigator.medium.bend)) < beam_distance;
      return track.n_hits > 0 && points ? buffers.merged[k].path.first_row - 1 : -1;
    });
    if (!any_lane(start >= 0)) return;
    Candidates candidates = start_following(
        navigator, load_states(pack, [&](uint32_t k) { return buffers.result(k).inner; }), start);
    TakenHits taken(buffers, pack);
    // These hits were another tracklet's, so they count as no better than chance.
    follow_rows(navigator, candidates, -1, -1, give_up, {},
                [&](Mask searched, int row, Words hit) { taken.add(searched, row, hit, 0.0F); });
    taken.close();
    pack.each([&](int l, uint32_t k) {
      const int reached = lane(candidates.best_row, l);
      if (reached < 0) return;
      WorkingTrack& track = buffers.result(k);
      const Path all = buffers.all_rows(k);
      for (int row = reached; row <= lane(start, l); ++row) track.n_hits += all[row] != no_hit ? 1 : 0;
      track.path = all.rows(reached, track.path.last_row());
    });
  }
};

/// A host makes all passes over a pack at once, while its hits are in the cache.
struct AllPasses {
  LookOutwards look_outwards;
  ChooseInwards choose_inwards;
  SplitAtKinks split_at_kinks;
  ExtendInwards extend_inwards;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    look_outwards(i);
    choose_inwards(i);
    split_at_kinks(i);
    extend_inwards(i);
  }
};

}  // namespace

Rebuilt rebuild(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> merged, Arena& arena,
                Arena& brief) {
  const Exec& exec = context.exec;
  Arena scratch(context.pool);
  const Packs packs = pack_tracks(context, merged, scratch);
  const int64_t n_bundles = (packs.size() + bundle_packs - 1) / bundle_packs;
  RebuildBuffers buffers{make_fit_navigator(context, hits),
                         merged,
                         packs,
                         scratch.take<BundleRows>(n_bundles),
                         scratch.take<uint64_t>(n_bundles + 1),
                         {},
                         arena.take<HitIndex>(merged.size() * context.geometry.n_rows),
                         brief.take<uint8_t>(merged.size() * context.geometry.n_rows),
                         brief.take<WorkingTrack>(2 * merged.size())};
  launch<Kernel::walk_path>(exec, "merger::count_rows", n_bundles, CountRows{buffers});
  buffers.notes = scratch.take<RowNotes>(count_total(exec, buffers.offsets));
  const MergerSettings& settings = context.settings.merger;
  // Without a momentum the scattering is not known, and a soft track would seem to be full of kinks.
  const float kink_chi2 = buffers.navigator.medium.has_field() ? settings.kink_chi2 : unbounded;
  const AllPasses passes{
      {buffers},
      {buffers, settings.outlier_chi2},
      {buffers, kink_chi2, settings.kink_hits, context.settings.errors.occupancy,
       context.frame.continuous && !context.conditions.distortion.map.empty() ? settings.beam_distance
                                                                              : unbounded},
      {buffers, settings.beam_distance, context.settings.tracker.give_up}};
  if constexpr (policies::device_is_host) {
    launch<Kernel::fit_path>(exec, "merger::rebuild", packs.size(), passes);
  } else {
    // One kernel for each pass, so that the threads of a warp start each pass together.
    launch<Kernel::fit_path>(exec, "merger::look_outwards", packs.size(), passes.look_outwards);
    launch<Kernel::fit_path>(exec, "merger::choose_inwards", packs.size(), passes.choose_inwards);
    launch<Kernel::fit_path>(exec, "merger::split_at_kinks", packs.size(), passes.split_at_kinks);
    launch<Kernel::follow_seeds>(exec, "merger::extend_inwards", packs.size(), passes.extend_inwards);
  }
  return {buffers.rebuilt, {buffers.rows, buffers.scores}};
}

}  // namespace driftline::merger
