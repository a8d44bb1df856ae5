// Strong diffusion, or a track that slants over tall and narrow pads, spreads a cluster's charge over more
// than 5 x 5 cells. Fluctuations then give it several peaks, and each becomes a piece. Two pieces touch if
// they lie no further apart than their widths explain. A piece is a core if none within reach that touches it
// has more charge. Every other joins the largest core that it touches, and the moments of each core's pieces
// are summed. A team takes one row, and goes through these steps with a barrier between them.
#include "clusterer/peaks/join_clusters.hpp"

namespace driftline::clusterer {
namespace {

/// In cells: a flat piece reaches sqrt(3) sigmas to either side, and the next cell begins one further on.
constexpr float touch_sigmas = 1.8F, touch_cells = 1.5F;

/// Weighted sums along one axis, in cells from the core.
struct AxisSums {
  float first = 0, second = 0;

  KOKKOS_FUNCTION void add(float charge, int64_t ticks, int width) {
    const float offset = static_cast<float>(ticks) / position_scale;
    first += charge * offset;
    second += charge * (offset * offset + math::square(static_cast<float>(width) / width_scale));
  }
  KOKKOS_FUNCTION int mean(float charge) const {
    return static_cast<int>(math::floor(first / charge * position_scale + 0.5F));
  }
  KOKKOS_FUNCTION uint8_t width(float charge) const {
    const float variance = math::max(second / charge - math::square(first / charge), 0.0F);
    return static_cast<uint8_t>(math::min(math::sqrt(variance) * width_scale, float{UINT8_MAX}));
  }
};

struct JoinRows {
  RowsOfClusters pieces;
  int64_t reach_pad, reach_time;  ///< In ticks.
  Span<uint8_t> is_core;
  Span<uint32_t> core;  ///< Of each piece.
  Span<Cluster> joined;

  KOKKOS_FUNCTION bool touch(const Cluster& a, const Cluster& b) const {
    const auto near = [](int64_t apart, int64_t reach, int widths) {
      const float most =
          (touch_sigmas * static_cast<float>(widths) / width_scale + touch_cells) * position_scale;
      return math::fabs(static_cast<float>(apart)) <= math::min(most, static_cast<float>(reach));
    };
    return near(int64_t{a.pad} - b.pad, reach_pad, a.sigma_pad + b.sigma_pad) &&
           near(int64_t{a.time} - b.time, reach_time, a.sigma_time + b.sigma_time);
  }

  /// Calls `visit(j)` for the pieces of a row that touch piece i, which is one of them.
  template <class Visit>
  KOKKOS_FUNCTION void each_touching(uint32_t i, Range row, const Visit& visit) const {
    const ConstSpan<Cluster> all = pieces.clusters;
    const int64_t span = reach_time + pieces.disorder;
    uint32_t j = i;
    while (j > row.begin && all[j - 1].time + span >= all[i].time) --j;
    for (; j < row.end && all[j].time <= all[i].time + span; ++j) {
      if (touch(all[i], all[j])) visit(j);
    }
  }

  KOKKOS_FUNCTION bool outweighs(uint32_t a, uint32_t b) const {
    const ConstSpan<Cluster> all = pieces.clusters;
    return all[a].q_tot != all[b].q_tot ? all[a].q_tot > all[b].q_tot : a < b;
  }

  KOKKOS_FUNCTION Cluster sum_pieces(uint32_t i, Range row) const {
    Cluster whole = pieces.clusters[i];
    float charge = 0;
    AxisSums pad;
    AxisSums time;
    bool has_neighbour = false;
    each_touching(i, row, [&](uint32_t j) {
      has_neighbour = has_neighbour || core[j] != i;
      if (core[j] != i) return;
      const Cluster piece = pieces.clusters[j];
      const auto own = static_cast<float>(math::max<int>(piece.q_tot, 1));
      charge += own;
      pad.add(own, int64_t{piece.pad} - whole.pad, piece.sigma_pad);
      time.add(own, int64_t{piece.time} - whole.time, piece.sigma_time);
      whole.q_max = math::max(whole.q_max, piece.q_max);
      whole.flags |= piece.flags & cluster_flag::edge;
    });
    if (charge <= static_cast<float>(math::max<int>(whole.q_tot, 1))) return whole;
    constexpr int split = cluster_flag::split_pad | cluster_flag::split_time;
    return {whole.time + time.mean(charge),
            static_cast<uint16_t>(whole.pad + pad.mean(charge)),
            whole.q_max,
            static_cast<uint16_t>(math::min(charge, float{UINT16_MAX})),
            pad.width(charge),
            time.width(charge),
            static_cast<uint8_t>((whole.flags & cluster_flag::edge) | (has_neighbour ? split : 0))};
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Range row{static_cast<uint32_t>(pieces.row_offsets[team.item()]),
                    static_cast<uint32_t>(pieces.row_offsets[team.item() + 1])};
    const auto each_piece = [&](const auto& work) {
      for (uint32_t i = row.begin + team.rank(); i < row.end; i += team.size()) work(i);
      team.barrier();
    };
    each_piece([&](uint32_t i) {
      bool largest = true;
      each_touching(i, row, [&](uint32_t j) { largest = largest && !outweighs(j, i); });
      is_core[i] = largest ? 1 : 0;
    });
    each_piece([&](uint32_t i) {
      uint32_t best = i;
      each_touching(i, row, [&](uint32_t j) { best = is_core[j] != 0 && outweighs(j, best) ? j : best; });
      core[i] = best;
    });
    each_piece([&](uint32_t i) { joined[i] = is_core[i] != 0 ? sum_pieces(i, row) : pieces.clusters[i]; });
  }
};

struct StandsAlone {
  ConstSpan<uint32_t> core;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return core[i] == i; }
};

struct CountKept {
  ConstSpan<uint32_t> kept;
  Span<uint64_t> offsets;

  KOKKOS_FUNCTION void operator()(int64_t row) const {
    offsets[row] =
        partition_point(int64_t{0}, kept.size(), [&](int64_t k) { return kept[k] < offsets[row]; });
  }
};

}  // namespace

RowsOfClusters join_clusters(const Context& context, const RowsOfClusters& pieces, Arena& arena) {
  const float* reach = context.settings.clusterer.join_reach.values;
  if (reach[0] == 0 && reach[1] == 0) return pieces;
  const Exec& exec = context.exec;
  const int64_t n = pieces.clusters.size();
  Arena work(context.pool);
  const JoinRows join{pieces,
                      std::lround(reach[0] * position_scale),
                      std::lround(reach[1] * position_scale),
                      work.take<uint8_t>(n),
                      work.take<uint32_t>(n),
                      work.take<Cluster>(n)};
  launch_teams<Kernel::whole_row>(exec, "clusterer::join_rows", context.geometry.n_sector_rows(), 0, join);
  const ConstSpan<uint32_t> kept = select(exec, "clusterer::select_joined", n, StandsAlone{join.core}, work);
  launch(exec, "clusterer::count_kept", pieces.row_offsets.size(), CountKept{kept, pieces.row_offsets});
  return {pieces.row_offsets, gather<Cluster>(exec, join.joined, kept, arena),
          pieces.source.empty() ? pieces.source : gather<uint32_t>(exec, pieces.source, kept, arena),
          pieces.disorder + 2 * join.reach_time};
}

}  // namespace driftline::clusterer
