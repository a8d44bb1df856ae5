// The first steps of PANDA's triplet finder (M. Mertens et al., Hyperfine Interact. 229 (2014) 153), which
// uses the wires' places and no drift distances. A pivot hit and the hits in the tubes that touch it give a
// triplet: a point at the mean of their wires. Two triplets of different pivot layers that are near in time
// and azimuth give a candidate: the circle through both and the origin.
//
// One thread takes a pivot, and then one takes an inner triplet. Triplets are in order of time, so its
// partners are a run round it. Each thread fills a list of its own.
#include "tracker/straws.hpp"

namespace driftline::tracker {
namespace {

struct alignas(8) Triplet {
  double time;  ///< The pivot's.
  Flat place;
  uint32_t pivot;
  int rank;  ///< Of its layer among the pivot layers.
};

struct FindTriplets {
  /// With the pivot. A track through a close-packed layer usually hits a tube before it and one after.
  static constexpr int least_hits = 3;

  Bunches bunches;
  ConstSpan<uint32_t> pivots;
  uint64_t pivot_layers;
  float live_time;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<Triplet>& triplets) const {
    const StrawLayout& layout = bunches.layout;
    const uint32_t pivot = pivots[i];
    const Surroundings near = bunches.around(pivot);
    const int tube = bunches.tubes[pivot];
    const ConstSpan<uint16_t> ring = layout.neighbours.slice(layout.neighbour_offsets, tube);
    Flat sum = layout.wires[tube];
    int n = 1;
    for (int k = 0; k < ring.size(); ++k) {
      near.each_hit(ring[k], -live_time, live_time, [&](uint32_t /*hit*/, float /*time*/) {
        sum = sum + layout.wires[ring[k]];
        ++n;
      });
    }
    const uint64_t inside = pivot_layers & ((uint64_t{1} << layout.layer_of[tube]) - 1);
    const int rank =
        math::popcount(static_cast<uint32_t>(inside)) + math::popcount(static_cast<uint32_t>(inside >> 32));
    if (n >= least_hits) triplets.add({bunches.times[pivot], 1 / static_cast<float>(n) * sum, pivot, rank});
  }
};

/// Gives the candidates that have triplet i as their inner one.
struct PairTriplets {
  ConstSpan<Triplet> triplets;
  Numbers least_cosines;  ///< In the order of `pair_angles`.
  int n_ranks;
  float live_time;

  KOKKOS_FUNCTION void operator()(int64_t i, Sink<StrawCandidate>& candidates) const {
    const Triplet inner = triplets[i];
    if (inner.rank == n_ranks - 1) return;
    // The pairs of ranks are listed as (0, 1), (0, 2), ..., (1, 2), ...; adding the outer rank finds one.
    const int first_pair = inner.rank * (2 * n_ranks - inner.rank - 1) / 2 - inner.rank - 1;
    const Flat a = inner.place;
    int64_t k = i;
    while (k > 0 && triplets[k - 1].time >= inner.time - live_time) --k;
    for (; k < triplets.size() && triplets[k].time <= inner.time + live_time; ++k) {
      const Triplet outer = triplets[k];
      const Flat b = outer.place;
      if (outer.rank <= inner.rank ||
          dot(a, b) <= least_cosines.values[first_pair + outer.rank] * math::sqrt(dot(a, a) * dot(b, b)))
        continue;
      // Inversion in the origin turns the circle into a line, which runs against its heading there.
      const Flat inverse = 1 / dot(a, a) * a;
      const Flat heading = unit(inverse - 1 / dot(b, b) * b);
      candidates.add(
          {{heading, 2 * cross(heading, inverse)}, inner.pivot, static_cast<float>(outer.time - inner.time)});
    }
  }
};

}  // namespace

ConstSpan<StrawCandidate> find_candidates(const Context& context, const Bunches& bunches, Arena& arena) {
  const Exec& exec = context.exec;
  const StrawSettings& settings = context.settings.straws;
  uint64_t layers = 0;
  for (const float entry : settings.pivot_layers)
    layers |= uint64_t{1} << axial_layer(bunches.layout, "straws.pivot_layers", entry);
  Numbers cosines = settings.pair_angles;
  for (float& each : cosines.values) each = math::cos(each * math::pi / 180);

  Arena scratch(context.pool);
  const ConstSpan<uint32_t> pivots = hits_in_layers(exec, bunches, layers, bunches.all_hits(), {}, scratch);
  const ConstSpan<Triplet> triplets = list_each<Triplet, Kernel::straw_search>(
                                          exec, "tracker::find_triplets", pivots.size(),
                                          FindTriplets{bunches, pivots, layers, settings.live_time}, scratch)
                                          .values;
  return list_each<StrawCandidate, Kernel::straw_search>(
             exec, "tracker::pair_triplets", triplets.size(),
             PairTriplets{triplets, cosines, settings.pivot_layers.size, settings.live_time}, arena)
      .values;
}

}  // namespace driftline::tracker
