// The first step of seeding. Each hit looks in the row before it and the row after it for the two hits with
// which it lies most nearly on a straight line. Every inner hit nearby makes a pair with it, each pair
// predicts where the outer hit must be, and the three that miss least are linked. Each decision is local to a
// hit, so all are made at once: a team takes one row of one sector.
//
// Hits have unequal numbers of pairs, so lanes or threads that each took a hit would mostly idle. The pairs
// of many hits are therefore listed, and then shared out. A host first drops the hopeless ones.
#include "core/track/windows.hpp"
#include "tracker/rows/steps.hpp"

namespace driftline::tracker {
namespace {

/// At most this many hits of a row are tried as a hit's neighbours, those nearest in time. No real frame
/// comes near it; it bounds the work on a frame that is a solid block of clusters.
constexpr int most_candidates = 256;

/// And the search for its neighbours ends once a hit has cost this much. Looking at an outer hit of a long
/// run costs 1, and weighing one that lines up costs more. A hit that gets so far is in a heap of tracks that
/// lie within their errors of one another, where one pair is as good as the next, and all pairs would take
/// cubic time.
constexpr int most_effort = 4096, effort_of_triplet = 48;

/// The last sweep widens a hit's window until so many hits are expected in it by chance. With more, a dense
/// frame gains steep tracks, but also fakes and time.
constexpr float window_hits = 0.25F;

struct LinkCuts {
  float slope_y, slope_z;
  float kink_y, kink_z;  ///< In cm.
  float curvature, most_widening;
};

/// The best outer hit of a pair, in each lane.
struct Continuations {
  Floats miss = 1;  ///< Squared, and 1 at the limit.
  Words outer = no_hit;
  Ints effort = 0;
};

/// The best neighbours of one hit so far.
struct Choice {
  float miss;
  int budget;
  HitIndex inner, outer;

  KOKKOS_FORCEINLINE_FUNCTION static Choice none() { return {1, most_effort, no_hit, no_hit}; }

  KOKKOS_FORCEINLINE_FUNCTION void consider(HitIndex its_inner, const Continuations& found, int l) {
    const bool better = budget > 0 && lane(found.miss, l) < miss;
    budget -= budget > 0 ? lane(found.effort, l) : 0;
    miss = better ? lane(found.miss, l) : miss;
    inner = better ? its_inner : inner;
    outer = better ? lane(found.outer, l) : outer;
  }
};

/// The searches for the hits of one row.
class RowSearch {
 public:
  KOKKOS_FORCEINLINE_FUNCTION RowSearch(const Geometry& geometry, const Hits& hits, const uint8_t* claimed,
                                        const LinkCuts& cuts, int sector, int row, int stride)
      : geometry_(geometry),
        hits_(hits),
        claimed_(claimed),
        cuts_(cuts),
        sector_(sector),
        inner_row_(row - stride),
        outer_row_(row + stride) {
    const float x = geometry.rows[row].x;
    dx_in_ = x - geometry.rows[inner_row_].x;
    shrink_ = 1 - dx_in_ / x;
    ratio_ = (geometry.rows[outer_row_].x - x) / dx_in_;
    // A miss at the outer hit is (1 + ratio) times the kink at the middle one.
    const float sagitta = 0.5F * cuts.curvature * ratio_ * dx_in_ * dx_in_;  // For rows that lie far apart.
    weight_y_ = hits.cm_per_y / (math::max(cuts.kink_y, sagitta) * (1 + ratio_));
    weight_time_ = geometry.cm_per_tick / (cuts.kink_z * (1 + ratio_));
    miss_y_ = 1 / weight_y_ + 1;
    miss_time_ = geometry.ticks(cuts.kink_z * (1 + ratio_));
  }

  /// Calls `visit(inside, index, hit)` for the inner hits near the radial line through each middle one.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each_inner(Words index, const WordPairs& middle, Mask wanted,
                                              const Visit& visit) const {
    Floats widening = 1;
    if (cuts_.most_widening > 1) {
      const Floats expected =
          math::rough_exp(hits_.log_densities(index)) * 4 * cuts_.slope_y * cuts_.slope_z * dx_in_ * dx_in_;
      widening = math::clamp(math::sqrt(window_hits / expected), 1.0F, cuts_.most_widening);
    }
    const RowWindows windows = window(middle, convert<float>(Hit::y_of(middle)) * shrink_,
                                      widening * cuts_.slope_y * dx_in_ / hits_.cm_per_y, 0,
                                      geometry_.ticks(widening * cuts_.slope_z * dx_in_));
    each_inside(hits_, candidates(inner_row_, windows, wanted), windows, claimed_, {}, visit);
  }

  /// False only where `continue_pairs` would find nothing, and at no effort.
  KOKKOS_FORCEINLINE_FUNCTION Mask have_hope(const WordPairs& middle, const WordPairs& inner) const {
    const RowWindows windows = outer_windows(middle, predict(middle, inner));
    const HitRuns runs = find_runs(hits_, sector_, outer_row_, windows, true);
    return runs.end - runs.begin > HitRuns::stretch || scan_runs(hits_, runs, windows, claimed_) != 0U;
  }

  KOKKOS_FORCEINLINE_FUNCTION Continuations continue_pairs(const WordPairs& middle, const WordPairs& inner,
                                                           Mask wanted) const {
    const Expectation expected = predict(middle, inner);
    const RowWindows windows = outer_windows(middle, expected);
    const HitRuns runs = candidates(outer_row_, windows, wanted);
    Continuations best;
    best.effort = pick(runs.end - runs.begin > HitRuns::stretch, runs.end - runs.begin, 0);
    each_inside(hits_, runs, windows, claimed_, {}, [&](Mask inside, Words index, const WordPairs& outer) {
      const Ints late = convert<int32_t>(outer.low - middle.low - convert<uint32_t>(expected.delay));
      const Floats miss = math::square(weight_y_ * (convert<float>(Hit::y_of(outer)) - expected.y)) +
                          math::square(weight_time_ * convert<float>(late));
      const Mask better = inside && miss < best.miss;
      best = {pick(better, miss, best.miss), pick(better, index, best.outer),
              best.effort + pick(inside, Ints(effort_of_triplet), 0)};
    });
    return best;
  }

 private:
  struct Expectation {
    Floats y;
    Ints delay;  ///< In ticks after the middle hit.
  };

  KOKKOS_FORCEINLINE_FUNCTION Expectation predict(const WordPairs& middle, const WordPairs& inner) const {
    const Ints y = Hit::y_of(middle);
    return {convert<float>(y) + ratio_ * convert<float>(y - Hit::y_of(inner)),
            convert<int32_t>(ratio_ * convert<float>(convert<int32_t>(middle.low - inner.low)))};
  }

  KOKKOS_FORCEINLINE_FUNCTION RowWindows outer_windows(const WordPairs& middle, const Expectation& at) const {
    return window(middle, at.y, miss_y_, at.delay, miss_time_);
  }

  KOKKOS_FORCEINLINE_FUNCTION static RowWindows window(const WordPairs& middle, Floats y, Floats reach_y,
                                                       Ints delay, Ints reach_time) {
    constexpr float farthest = 1e6F;  // Beyond any hit's y, and well within an int32_t.
    return {convert<int32_t>(middle.low >> tick_bits),
            convert<int32_t>(middle.low & (position_scale - 1U)) + delay - reach_time, 2 * reach_time,
            convert<int32_t>(math::max(y - reach_y, -farthest)),
            convert<int32_t>(math::min(2 * reach_y, 2 * farthest))};
  }

  KOKKOS_FORCEINLINE_FUNCTION HitRuns candidates(int row, const RowWindows& windows, Mask wanted) const {
    HitRuns runs = find_runs(hits_, sector_, row, windows, wanted);
    each_lane(runs.end - runs.begin > most_candidates, [&](int l) {
      const Ticks time =
          Ticks{lane(windows.bin, l)} * position_scale + lane(windows.from + (windows.span >> 1), l);
      const Range all = runs[l];
      constexpr uint32_t half = most_candidates / 2;
      const HitIndex middle = math::clamp(
          partition_point(all.begin, all.end, [&](HitIndex h) { return hits_.hit[h].time < time; }),
          all.begin + half, all.end - half);
      runs.set(l, {middle - half, middle + half});
    });
    return runs;
  }

  const Geometry& geometry_;
  const Hits& hits_;
  const uint8_t* claimed_;
  const LinkCuts& cuts_;
  int sector_, inner_row_, outer_row_;
  float dx_in_, shrink_, ratio_;
  float weight_y_, weight_time_, miss_y_;
  int32_t miss_time_;
};

/// A host's list of pairs.
class Pairs {
 public:
  /// Lanes may be added once more to a list that is full.
  KOKKOS_FUNCTION bool is_full() const { return size_ >= capacity; }

  KOKKOS_FORCEINLINE_FUNCTION void add(Mask wanted, Words middle, Words inner) {
    const Ints from = lanes_in(lane_bits(wanted));
    store_lanes(middle_ + size_, from_lanes(middle, from));
    store_lanes(inner_ + size_, from_lanes(inner, from));
    size_ += math::popcount(lane_bits(wanted));
  }

  /// Empties the list into `visit(real, middle, inner)`, which may add the pairs back that it is given.
  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void take_all(const Team& team, const Visit& visit) {
    const int n = size_;
    size_ = 0;
    team.in_lanes(n, [&](int first, Mask real) {
      visit(real, load_listed(middle_, first, real), load_listed(inner_, first, real));
    });
  }

 private:
  static constexpr int capacity = 512;  ///< It changes only the speed.
  HitIndex middle_[capacity + 2 * lane_count], inner_[capacity + 2 * lane_count];
  int size_ = 0;
};

/// A GPU's team lists its pairs in scratch memory. Those of one hit form a chain, in their order.
struct SharedPairs {
  /// Those that do not fit are left to the thread of their hit. It changes only the speed.
  static constexpr int capacity = policies::solitary_teams ? 1 : 1536;

  HitIndex middle[capacity], inner[capacity];
  Continuations found[capacity];
  int16_t next[capacity];
  int size;
};

struct LinkHits {
  /// This many teams share a row, and take turns at batches of this many hits.
  static constexpr int shares = policies::solitary_teams ? 1 : 4, batch = 512;
  static constexpr size_t shared_bytes = lane_count == 1 ? sizeof(SharedPairs) : 0;

  Geometry geometry;
  Hits hits;
  ConstSpan<uint8_t> claimed;
  Band band;
  LinkCuts cuts;
  Links links;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const BandRow here(band, team.item() / shares);
    const bool linkable = here.row - band.stride >= 0 && here.row + band.stride < geometry.n_rows;
    const Range all = hits.in_row(here.sector, here.row);
    auto* unclaimed = team.scratch<HitIndex>(batch + lane_count);
    int& count = *team.scratch<int>(1);
    auto* shared = team.scratch<char>(shared_bytes);
    for (HitIndex first = all.begin + team.item() % shares * batch; first < all.end;
         first += shares * batch) {
      team.barrier();  // All are done with the batch before.
      if (team.rank() == 0) count = 0;
      team.barrier();
      Team::List<HitIndex> list(unclaimed, count);
      each_run(team, first, math::min(first + batch, all.end), [&](const LaneRun& run) {
        run.store(links.inward, Words(no_hit));
        run.store(links.outward, Words(no_hit));
        list.push_where(run.real() && linkable && run.load<int32_t>(claimed) == 0,
                        static_cast<HitIndex>(run.first));
      });
      const int n = list.close(team);
      if (n == 0) continue;
      const RowSearch search(geometry, hits, claimed.data(), cuts, here.sector, here.row, band.stride);
      if constexpr (lane_count == 1) {
        for (int k = 0; k < n; k += team.size())
          link_together(team, search, k + team.rank() < n ? unclaimed[k + team.rank()] : no_hit,
                        *reinterpret_cast<SharedPairs*>(shared));
      } else {
        link_batch(team, search, first, unclaimed, n);
      }
    }
  }

  /// Each thread has a hit, or `no_hit`.
  KOKKOS_FORCEINLINE_FUNCTION void link_together(const Team& team, const RowSearch& search, HitIndex index,
                                                 SharedPairs& pairs) const {
    const auto record = [&](HitIndex hit) { return load_pairs(&hits.hit[hit]); };
    if (team.rank() == 0) pairs.size = 0;
    team.barrier();
    int n_own = 0;
    int first = 0;
    int last = 0;
    if (index != no_hit) {
      search.each_inner(index, record(index), true,
                        [&](Mask /*inside*/, Words inner, const WordPairs& /*hit*/) {
                          const int before = last;
                          if (last = Team::fetch_add(pairs.size, 1); last >= SharedPairs::capacity) return;
                          pairs.middle[last] = index;
                          pairs.inner[last] = lane(inner, 0);
                          if (n_own++ == 0) {
                            first = last;
                          } else {
                            pairs.next[before] = static_cast<int16_t>(last);
                          }
                        });
    }
    team.barrier();
    const int n = math::min(pairs.size, int{SharedPairs::capacity});
    for (int k = team.rank(); k < n; k += team.size())
      pairs.found[k] = search.continue_pairs(record(pairs.middle[k]), record(pairs.inner[k]), true);
    team.barrier();

    Choice choice = Choice::none();
    for (int k = 0, place = first; k < n_own; ++k) {
      if (k > 0) place = pairs.next[place];
      choice.consider(pairs.inner[place], pairs.found[place], 0);
    }
    if (last >= SharedPairs::capacity) {
      search.each_inner(index, record(index), true, [&](Mask /*inside*/, Words inner, const WordPairs& hit) {
        if (n_own-- <= 0 && choice.budget > 0)
          choice.consider(lane(inner, 0), search.continue_pairs(record(index), hit, true), 0);
      });
    }
    if (choice.inner == no_hit) return;
    links.inward[index] = choice.inner;
    links.outward[index] = choice.outer;
  }

  /// The n `unclaimed` hits lie within a batch from `first`.
  KOKKOS_FORCEINLINE_FUNCTION void link_batch(const Team& team, const RowSearch& search, HitIndex first,
                                              const HitIndex* unclaimed, int n) const {
    Choice choices[batch];
    for (int k = 0; k < n; ++k) choices[unclaimed[k] - first] = Choice::none();
    Pairs pairs;
    const auto settle_pairs = [&] {
      pairs.take_all(team, [&](Mask real, Words middle, Words inner) {
        pairs.add(real && search.have_hope(look_up_pairs(hits.hit, middle), look_up_pairs(hits.hit, inner)),
                  middle, inner);
      });
      pairs.take_all(team, [&](Mask real, Words middle, Words inner) {
        const Apart<HitIndex> slot(middle - first);
        const Mask wanted = real && lanes_of<int32_t>([&](int l) { return choices[slot[l]].budget; }) > 0;
        const Continuations found =
            search.continue_pairs(look_up_pairs(hits.hit, middle), look_up_pairs(hits.hit, inner), wanted);
        for (int l = 0; l < lane_count; ++l) choices[slot[l]].consider(lane(inner, l), found, l);
      });
    };
    team.in_lanes(n, [&](int k, Mask real) {
      const Words middle = load_listed(unclaimed, k, real);
      search.each_inner(middle, look_up_pairs(hits.hit, middle), real,
                        [&](Mask inside, Words inner, const WordPairs& /*hit*/) {
                          pairs.add(inside, middle, inner);
                          if (pairs.is_full()) settle_pairs();
                        });
    });
    settle_pairs();
    for (int k = 0; k < n; ++k) {
      links.inward[unclaimed[k]] = choices[unclaimed[k] - first].inner;
      links.outward[unclaimed[k]] = choices[unclaimed[k] - first].outer;
    }
  }
};

}  // namespace

void link_hits(const Context& context, const Hits& hits, ConstSpan<uint8_t> claimed, Band band,
               const Links& links) {
  const TrackerSettings& settings = context.settings.tracker;
  const LinkCuts cuts{settings.link_slope_y,
                      settings.link_slope_z,
                      settings.link_kink * context.detector.resolution_y,
                      settings.link_kink * context.detector.resolution_z,
                      settings.seed_curvature,
                      band.gleans ? settings.link_widening : 1};
  launch_teams<Kernel::link_hits>(context.exec, "tracker::link_hits", band.n_sector_rows() * LinkHits::shares,
                                  Team::bytes<HitIndex>(LinkHits::batch + lane_count) + Team::bytes<int>(1) +
                                      Team::bytes<char>(LinkHits::shared_bytes),
                                  LinkHits{context.geometry, hits, claimed, band, cuts, links});
}

}  // namespace driftline::tracker
