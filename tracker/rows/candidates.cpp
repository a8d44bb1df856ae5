// Schedules the following of candidates (core/track/search.hpp). It advances all of them through a block of
// rows, and packs those that are left for the next block, so that few lanes idle behind a long one. The
// length of a block is a trait. On the way out a candidate only learns where it ends. On the way back in it
// notes its hits, and it becomes a tracklet if they are enough and its score is. Where a GPU has threads to
// spare, a crew of them takes each candidate (policies/simd/crew.hpp).
#include "tracker/rows/candidates.hpp"

#include "core/track/inward_notes.hpp"

namespace driftline::tracker {
namespace {

/// Sorts the candidates that are within a block by sector and row, and leaves the others out.
struct KeyCandidates {
  ConstSpan<Candidate> candidates;
  int low, size;  ///< The block.
  uint32_t idle;
  Span<uint32_t> keys;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const int place = candidates[i].row - low;
    keys[i] = place >= 0 && place < size ? candidates[i].local.sector * size + place : idle;
  }
};

struct Advance {
  Navigator navigator;
  Groups sorted;
  int step, end;
  float give_up;
  Span<Candidate> candidates;
  Span<HitIndex> rows;   ///< A hit for each candidate and row, if they are to be noted.
  int64_t crew_threads;  ///< Crews are as large as so many threads allow.

  KOKKOS_FUNCTION void operator()(int64_t thread) const {
    const Packs packs{sorted.members.part(0, sorted.offsets[sorted.offsets.size() - 1])};
    const Crew crew(thread, Crew::size_for(packs.size(), crew_threads));
    const int64_t i = thread >> crew.size_bits();
    if (i >= packs.size()) return;
    const Pack pack = packs[i];
    Candidates now{load_states(pack, [&](uint32_t k) { return candidates[k].local; }),
                   load_states(pack, [&](uint32_t k) { return candidates[k].best; }),
                   {pack.load<float>([&](uint32_t k) { return candidates[k].material.scattering; }),
                    pack.load<float>([&](uint32_t k) { return candidates[k].material.slowing; })},
                   pack.load<float>([&](uint32_t k) { return candidates[k].score; }),
                   pack.load<float>([&](uint32_t k) { return candidates[k].best_score; }),
                   pack.load<int32_t>([&](uint32_t k) { return candidates[k].row; }),
                   pack.load<int32_t>([&](uint32_t k) { return candidates[k].best_row; })};
    InwardNotes<HitIndex> notes(rows, navigator.geometry.n_rows, pack);
    follow_rows(navigator, now, step, end, give_up, crew, [&](Mask searched, int row, Words hit) {
      if (!rows.empty() && crew.member() == 0) notes.add(searched, row, hit);
    });
    notes.close();
    if (crew.member() > 0) return;
    pack.each([&](int l, uint32_t k) {
      Candidate& candidate = candidates[k];
      candidate.local = now.locals[l];
      candidate.best = now.best[l];
      candidate.material = {lane(now.material.scattering, l), lane(now.material.slowing, l)};
      candidate.score = lane(now.score, l);
      candidate.best_score = lane(now.best_score, l);
      candidate.row = lane(now.row, l);
      candidate.best_row = lane(now.best_row, l);
    });
  }
};

void run_all(const Context& context, const Navigator& navigator, Span<Candidate> candidates, int step,
             Span<HitIndex> rows) {
  const Exec& exec = context.exec;
  const int n_rows = context.geometry.n_rows;
  const int size = std::min(exec.tuning.follow_rows, n_rows);
  const int n_keys = context.geometry.n_sectors() * size;
  const int64_t n_packs = count_packs(candidates.size());
  // Crews may take so many threads of a multiprocessor. It holds about 500, but most candidates end soon on
  // the way out. They change only the speed. A crew's steps would be counted once for each member.
  constexpr int64_t outward_threads = 1024;
  constexpr int64_t inward_threads = 512;
  const int64_t crew_threads = navigator.steps != nullptr
                                   ? 0
                                   : std::min(exec.width() * (step > 0 ? outward_threads : inward_threads),
                                              n_packs * Crew::most_members);
  for (int done = 0; done < n_rows; done += size) {
    const int length = std::min(size, n_rows - done);
    const int low = step > 0 ? done : n_rows - done - length;
    Arena scratch(context.pool);
    const Span<uint32_t> keys = scratch.take<uint32_t>(candidates.size());
    launch(exec, "tracker::key_candidates", keys.size(),
           KeyCandidates{candidates, low, length, static_cast<uint32_t>(n_keys), keys});
    launch<Kernel::follow_seeds>(exec, step > 0 ? "tracker::run_outwards" : "tracker::run_inwards",
                                 std::max(n_packs, crew_threads),
                                 Advance{navigator, group_by_key(context, keys, n_keys, scratch), step,
                                         step > 0 ? low + length : low - 1, context.settings.tracker.give_up,
                                         candidates, rows, crew_threads});
  }
}

struct TurnBack {
  Medium medium;
  Span<Candidate> candidates;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Candidate& candidate = candidates[i];
    candidate.last_row = math::max(candidate.last_row, candidate.best_row);
    candidate.outer = candidate.best;
    LocalState local = candidate.best;
    scale_covariance(local.state, turn_back_inflation);
    set_off(candidate, medium, local, candidate.last_row);
  }
};

struct Finish {
  ConstSpan<Candidate> candidates;
  Span<HitIndex> rows;
  int n_rows;
  TrackerSettings settings;
  Span<Tracklet> tracklets;
  Span<uint64_t> sizes;  ///< A count of tracklets above one of rows, so that one scan places both.

  static constexpr int row_bits = 36;  ///< The low bits, which count the rows.

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const Candidate& candidate = candidates[i];
    sizes[i] = 0;
    if (candidate.best_row < 0 || candidate.best_score < settings.min_score ||
        !is_sound(candidate.best.state))
      return;
    const Path path{rows.part(i * n_rows, n_rows), 0};
    int last_row = candidate.last_row;
    while (path[last_row] == no_hit) --last_row;
    int n_hits = 0;
    for (int row = candidate.best_row; row <= last_row; ++row) n_hits += path[row] != no_hit ? 1 : 0;
    if (n_hits < settings.min_hits) return;
    const Tracklet tracklet{path.rows(candidate.best_row, last_row), candidate.best, candidate.outer, n_hits,
                            candidate.best_score};
    store_as(tracklets[i], tracklet);
    sizes[i] = uint64_t{1} << row_bits | tracklet.path.hits.size();
  }
};

/// Moves the good tracklets out of the round's working space, and claims their hits.
struct KeepTracklets {
  ConstSpan<Tracklet> tracklets;
  ConstSpan<uint64_t> offsets;
  Span<HitIndex> storage;
  Span<Tracklet> kept;
  Span<uint8_t> claimed;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const uint64_t offset = offsets[team.item()];
    if (offsets[team.item() + 1] == offset) return;
    const Span<HitIndex> from = tracklets[team.item()].path.hits;
    const Span<HitIndex> to =
        storage.part(static_cast<int64_t>(offset % (uint64_t{1} << Finish::row_bits)), from.size());
    for (int k = team.rank(); k < from.size(); k += team.size()) {
      to[k] = from[k];
      if (from[k] != no_hit) claimed[from[k]] = 1;  // Whoever else writes here writes the same.
    }
    if (team.rank() != 0) return;
    Tracklet& tracklet = kept[static_cast<int64_t>(offset >> Finish::row_bits)];
    tracklet = tracklets[team.item()];
    tracklet.path.hits = to;
  }
};

}  // namespace

void run_outwards(const Context& context, const Navigator& navigator, Span<Candidate> candidates) {
  run_all(context, navigator, candidates, 1, {});
}

ConstSpan<Tracklet> run_inwards(const Context& context, const Navigator& navigator,
                                Span<Candidate> candidates, Span<uint8_t> claimed, Arena& arena) {
  const Exec& exec = context.exec;
  const int64_t n = candidates.size();
  Arena scratch(context.pool);
  const Finish finish{candidates,
                      scratch.take<HitIndex>(n * context.geometry.n_rows),
                      context.geometry.n_rows,
                      context.settings.tracker,
                      scratch.take<Tracklet>(n),
                      scratch.take<uint64_t>(n + 1)};
  launch(exec, "tracker::turn_back", n, TurnBack{navigator.medium, candidates});
  run_all(context, navigator, candidates, -1, finish.rows);
  launch<Kernel::walk_path>(exec, "tracker::finish_tracklets", n, finish);

  const int64_t total = count_total(exec, finish.sizes);
  const KeepTracklets keep{finish.tracklets, finish.sizes,
                           arena.take<HitIndex>(total % (int64_t{1} << Finish::row_bits)),
                           arena.take<Tracklet>(total >> Finish::row_bits), claimed};
  launch_teams<Kernel::whole_path>(exec, "tracker::keep_tracklets", static_cast<int>(n), 0, keep);
  return keep.kept;
}

}  // namespace driftline::tracker
