// The clusters that no track has, at their calibrated positions.
#include "core/parallel/primitives.hpp"
#include "merger/merger.hpp"

namespace driftline::merger {
namespace {

struct MarkClaimed {
  ConstSpan<uint32_t> claimed;
  Span<uint32_t> is_claimed;
  KOKKOS_FUNCTION void operator()(int64_t k) const { atomic::raise(is_claimed[claimed[k]], 1U); }
};

struct IsLoose {
  ConstSpan<uint32_t> is_claimed;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return is_claimed[i] == 0; }
};

struct GatherCharges {
  Clusters clusters;
  ConstSpan<uint32_t> loose;
  Span<float> charges;

  KOKKOS_FUNCTION void operator()(int64_t k) const {
    charges[k] =
        clusters.q_tot.empty() ? clusters.charge[loose[k]] : static_cast<float>(clusters.q_tot[loose[k]]);
  }
};

}  // namespace

LooseClusters loose_clusters(const Context& context, const Clusters& clusters, ConstSpan<uint32_t> claimed,
                             Arena& arena) {
  const Exec& exec = context.exec;
  Arena work(context.pool);
  const ClusterPositions positions = place_clusters(context, clusters, {}, work);
  const Span<uint32_t> is_claimed = filled(exec, work, positions.x.size(), 0U);
  launch(exec, "merger::mark_claimed", claimed.size(), MarkClaimed{claimed, is_claimed});
  const ConstSpan<uint32_t> loose =
      select(exec, "merger::select_loose", is_claimed.size(), IsLoose{is_claimed}, arena);

  PointColumns points;
  points.x = gather<float>(exec, positions.x, loose, arena);
  points.y = gather<float>(exec, positions.y, loose, arena);
  points.z = gather<float>(exec, positions.z, loose, arena);
  if (!clusters.q_tot.empty() || !clusters.charge.empty()) {
    const Span<float> charges = arena.take<float>(loose.size());
    launch(exec, "merger::gather_charges", loose.size(), GatherCharges{clusters, loose, charges});
    points.charge = charges;
  }
  const std::vector<uint32_t> offsets{0, static_cast<uint32_t>(loose.size())};
  const Events event{filled(exec, arena, 1, context.frame.bz), copy_to_device(exec, offsets, arena)};
  exec.fence();
  return {{points, event}, loose};
}

}  // namespace driftline::merger
