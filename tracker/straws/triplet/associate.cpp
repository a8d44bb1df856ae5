// Each candidate of triplet mode collects the axial hits whose wires lie within a road round its circle. The
// collision time is unknown, so it counts them in slices of time and keeps the span of one live time that has
// the most. It is a track if they are enough for its radius.
//
// A team takes the candidates of one bunch, one to a thread. The kernel runs twice: to count each candidate's
// hits, and then to write those of the good ones where a scan of the counts puts them. Two strategies find
// the same tubes: one looks up the tubes where the circle crosses each layer, and the other tests all that
// have a hit in the bunch.
#include "core/base/error.hpp"
#include "tracker/straws.hpp"
#include "tracker/straws/batch.hpp"

namespace driftline::tracker {
namespace {

/// The raster strategy: in each axial layer, the few tubes at the azimuth where the circle crosses it.
struct TubesAtCrossing {
  static size_t scratch_bytes(const StrawLayout& /*layout*/) { return 0; }
  KOKKOS_FUNCTION TubesAtCrossing(const Team& /*team*/, const Bunches& /*bunches*/) {}

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION static void each(const StrawLayout& layout, const Circle& circle, float road,
                                               const Visit& visit) {
    const float azimuth = azimuth_of(circle);
    for (int layer = 0; layer < layout.n_layers(); ++layer) {
      if (!layout.is_skewed(layer))
        layout.each_tube_near(layer, circle, azimuth, road, [&](int tube, Flat /*wire*/) { visit(tube); });
    }
  }
};

/// The shared strategy: the axial tubes that have a hit in the bunch, in scratch memory.
class TubesWithHits {
 public:
  static size_t scratch_bytes(const StrawLayout& layout) {
    return Team::bytes<Flat>(layout.n_tubes()) + Team::bytes<uint16_t>(layout.n_tubes());
  }

  KOKKOS_FUNCTION TubesWithHits(const Team& team, const Bunches& bunches)
      : wires_(team.scratch<Flat>(bunches.layout.n_tubes())),
        tubes_(team.scratch<uint16_t>(bunches.layout.n_tubes())) {
    const StrawLayout& layout = bunches.layout;
    const ConstSpan<uint32_t> offsets = bunches.offsets_of(team.item());
    for (int first = 0; first < layout.n_tubes(); first += team.size()) {
      const int tube = first + team.rank();
      const bool wanted = tube < layout.n_tubes() && offsets[tube] < offsets[tube + 1] &&
                          !layout.is_skewed(layout.layer_of[tube]);
      const uint32_t slot = team.next_slot(wanted, size_);
      if (!wanted) continue;
      wires_[slot] = layout.wires[tube];
      tubes_[slot] = static_cast<uint16_t>(tube);
    }
    team.barrier();
  }

  template <class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const StrawLayout& /*layout*/, const Circle& circle, float road,
                                        const Visit& visit) const {
    for (uint32_t k = 0; k < size_; ++k) {
      if (circle.passes(wires_[k], road)) visit(tubes_[k]);
    }
  }

 private:
  Flat* wires_;
  uint16_t* tubes_;
  uint32_t size_ = 0;
};

/// A candidate's hits lie within the live time of both its pivots, and must also be alive at one moment. That
/// span of time is the eight successive slices that hold the most hits.
struct Slices {
  /// They cover two live times. The counts of `alive` slices are the bytes of one 64-bit word.
  static constexpr int count = 16, alive = 8;
  float start, per_slice, end;

  KOKKOS_FUNCTION Slices(const StrawCandidate& candidate, float live_time)
      : start(math::max(candidate.other_time, 0.0F) - live_time),
        per_slice(alive / live_time),
        end(math::min(candidate.other_time, 0.0F) + live_time) {}

  KOKKOS_FORCEINLINE_FUNCTION int of(float time) const {
    return math::min(static_cast<int>((time - start) * per_slice), count - 1);
  }
};

/// The work on one candidate, in either pass.
struct Association {
  Bunches bunches;
  ConstSpan<StrawCandidate> candidates;
  Numbers least_hits, least_hits_radii;
  float live_time, road, per_curvature;
  Span<uint8_t> first_slices;
  Span<uint16_t> counts;     ///< Of each candidate's hits, or 0 if they are too few.
  ConstSpan<uint32_t> good;  ///< Empty while the candidates are counted.
  StrawTrackTable<Span> table;
  Span<GoodCandidate> accepted;

  KOKKOS_FUNCTION bool writing() const { return !good.empty(); }
  KOKKOS_FUNCTION uint32_t size() const {
    return static_cast<uint32_t>(writing() ? good.size() : candidates.size());
  }
  KOKKOS_FUNCTION uint32_t candidate_of(uint32_t item) const { return writing() ? good[item] : item; }

  /// One body serves both passes, so that they round alike and agree on every tube.
  template <class Tubes>
  KOKKOS_FORCEINLINE_FUNCTION void process(uint32_t item, int bunch, const Tubes& tubes) const {
    const uint32_t index = candidate_of(item);
    const StrawCandidate candidate = candidates[index];
    const Surroundings near = bunches.around(candidate.pivot, bunch);
    const Slices slices(candidate, live_time);
    const int first = writing() ? first_slices[index] : 0;
    Sink<uint32_t> hits{writing() ? table.hit_index.slice(table.hit_offsets, item) : Span<uint32_t>()};
    uint64_t early = 0;  // A byte for each slice.
    uint64_t late = 0;
    int n_seen = 0;
    const auto take = [&](int tube) {
      near.each_hit(tube, slices.start, slices.end, [&](uint32_t hit, float time) {
        if (++n_seen > UINT8_MAX) return;  // No slice's byte may overflow.
        const int slice = slices.of(time);
        const uint64_t one = uint64_t{1} << slice % Slices::alive * 8;
        early += slice < Slices::alive ? one : 0;
        late += slice < Slices::alive ? 0 : one;
        if (slice >= first && slice < first + Slices::alive) hits.add(hit);
      });
    };
    constexpr int batch_tubes = 48;  // Gathered before their hits are read. It changes only the speed.
    uint16_t room[batch_tubes];
    Batch passed(room, take);
    tubes.each(bunches.layout, candidate.circle, road,
               [&](int tube) { passed.add(static_cast<uint16_t>(tube)); });
    passed.finish();
    if (!writing()) return judge(index, early, late);
    table.q_over_pt[item] = per_curvature * candidate.circle.curvature;
    table.phi[item] = azimuth_of(candidate.circle);
    const float from = slices.start + static_cast<float>(first) / slices.per_slice;
    accepted[item] = {candidate.circle, candidate.pivot, from, math::min(from + live_time, slices.end)};
    table.time0[item] = NAN;
  }

  /// The good-track cut. It slides a window of `alive` slices over the counts, and holds the best sum against
  /// the least number of hits for the circle's radius.
  KOKKOS_FUNCTION void judge(uint32_t index, uint64_t early, uint64_t late) const {
    int sum = 0;
    for (int k = 0; k < Slices::alive; ++k) sum += static_cast<int>(early >> 8 * k & 255);
    int best = sum << 8;  // The low byte is the window's first slice, so a tie goes to the later one.
    for (int k = 0; k < Slices::alive; ++k) {
      sum += static_cast<int>(late >> 8 * k & 255) - static_cast<int>(early >> 8 * k & 255);
      best = math::max(best, sum << 8 | (k + 1));
    }
    const float curvature = math::fabs(candidates[index].circle.curvature);
    int size = 0;
    while (size < least_hits_radii.size && curvature * least_hits_radii.values[size] < 1) ++size;
    first_slices[index] = static_cast<uint8_t>(best);
    counts[index] = static_cast<float>(best >> 8) >= least_hits.values[size] ? best >> 8 : 0;
  }
};

template <class Tubes>
struct AssociateBunch {
  Association work;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Tubes tubes(team, work.bunches);
    const auto first_from = [&](uint32_t hit) {
      return partition_point(0U, work.size(), [&](uint32_t item) {
        return work.candidates[work.candidate_of(item)].pivot < hit;
      });
    };
    const uint32_t end = first_from(work.bunches.core_end(team.item()));
    for (uint32_t item = first_from(work.bunches.cores[team.item()]) + team.rank(); item < end;
         item += team.size())
      work.process(item, team.item(), tubes);
  }
};

template <class Tubes>
void launch_association(const Exec& exec, const char* label, const Association& work) {
  launch_teams<Kernel::straw_bunch>(exec, label, work.bunches.size(),
                                    Tubes::scratch_bytes(work.bunches.layout), AssociateBunch<Tubes>{work});
}

struct IsGood {
  ConstSpan<uint16_t> counts;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return counts[i] > 0; }
};

struct CountGoodHits {
  ConstSpan<uint16_t> counts;
  ConstSpan<uint32_t> good;
  Span<uint64_t> offsets;
  KOKKOS_FUNCTION void operator()(int64_t i) const { offsets[i] = counts[good[i]]; }
};

}  // namespace

Associated associate_tubes(const Context& context, const Bunches& bunches,
                           ConstSpan<StrawCandidate> candidates, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  const int64_t n = candidates.size();
  if (n > INT32_MAX) throw Error("it has {} candidates, and a frame may have {}", n, INT32_MAX);
  const auto launch_pass =
      exec.tuning.straws.raster ? launch_association<TubesAtCrossing> : launch_association<TubesWithHits>;
  Arena scratch(context.pool);
  Association work{bunches,
                   candidates,
                   settings.least_hits,
                   settings.least_hits_radii,
                   settings.live_time,
                   settings.road,
                   q_over_pt_per_curvature(context.frame.bz),
                   scratch.take<uint8_t>(n),
                   scratch.take<uint16_t>(n),
                   {},
                   {},
                   {}};
  launch_pass(exec, "tracker::count_associated", work);

  work.good = select(exec, "tracker::good_candidates", n, IsGood{work.counts}, scratch);
  work.table = make_straw_tracks(work.good.size(), arena);
  work.accepted = arena.take<GoodCandidate>(work.good.size());
  work.table.hit_offsets = arena.take<uint64_t>(work.good.size() + 1);
  launch(exec, "tracker::count_good_hits", work.good.size(),
         CountGoodHits{work.counts, work.good, work.table.hit_offsets});
  work.table.hit_index = arena.take<uint32_t>(count_total(exec, work.table.hit_offsets));
  if (work.writing()) launch_pass(exec, "tracker::write_associated", work);
  return {read_only(work.table), work.accepted};
}

}  // namespace driftline::tracker
