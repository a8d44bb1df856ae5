// One cluster for each peak: sharing of overlapping charge, moments, flags and labels.
//
// A team takes one tile at a time as a dense map in scratch memory, and each lane of a thread a peak
// (moments.hpp). Peaks in the halo claim their share of the charge too, but only the tile that owns a peak
// writes its cluster. Threads list the peaks in any order; a cluster's slot is its peak's rank by time and
// pad, so the output does not depend on that. A last kernel moves each row's clusters into the order of their
// centres. `find_clusters`, at the end, runs all the steps.
#include "clusterer/clusterer.hpp"
#include "clusterer/neural/neural.hpp"
#include "clusterer/peaks/join_clusters.hpp"
#include "clusterer/peaks/moments.hpp"
#include "core/base/error.hpp"

namespace driftline::clusterer {
namespace {

/// A cluster is flagged as split if other peaks took more than this part of its charge.
constexpr int split_divisor = 16;

/// An entry of the list of peaks has the digit's index and, above it, the directions that have charge.
constexpr uint32_t index_bits = 24, index_mask = (1U << index_bits) - 1;

/// Which of a tile's own cells hold a peak, as bits by time and pad. It gives each peak its rank.
class PeakOrder {
 public:
  KOKKOS_FUNCTION static constexpr int n_words(int n_pads) { return (n_pads * tile_bins + 31) / 32; }

  KOKKOS_FUNCTION PeakOrder(const Team& team, int n_pads)
      : n_pads_(n_pads),
        n_words_(n_words(n_pads)),
        bits_(team.scratch<uint32_t>(n_words(n_pads))),
        before_(team.scratch<uint32_t>(n_words(n_pads))) {}

  KOKKOS_FUNCTION void clear(const Team& team) const {
    for (int i = team.rank(), n = n_words_; i < n; i += team.size()) bits_[i] = 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION void add(DigitLanes peaks, Mask wanted) const {
    if (!any_lane(wanted)) return;
    const Ints places = pick(wanted, place(peaks), 0);
    const Apart<int32_t> word(places >> 5);
    const Apart<uint32_t> bit(convert<uint32_t>(one_if(wanted)) << convert<uint32_t>(places & 31));
    for (int l = 0; l < lane_count; ++l) Team::fetch_add(bits_[word[l]], bit[l]);
  }

  /// Call between the last `add` and the first `rank`. Has a barrier at both ends.
  KOKKOS_FUNCTION void close(const Team& team) const {
    team.exclusive_scan(before_, n_words_, [bits = bits_](int i) { return math::popcount(bits[i]); });
  }

  KOKKOS_FUNCTION uint32_t rank(TileDigit peak) const {
    const auto own = static_cast<uint32_t>(place(peak));
    return before_[own / 32] + math::popcount(bits_[own / 32] & ((1U << own % 32) - 1));
  }

 private:
  template <class Digit>
  KOKKOS_FORCEINLINE_FUNCTION auto place(Digit peak) const -> decltype(peak.pad()) {
    return (peak.bin() - tile_halo) * n_pads_ + peak.pad();
  }

  int n_pads_, n_words_;
  uint32_t* bits_;
  uint32_t* before_;
};

struct BuildClusters {
  TileRuns runs;
  Geometry geometry;
  PeakClusters out;

  static size_t scratch_bytes(int n_pads) {
    return TileMap<uint32_t>::bytes(n_pads) + 2 * Team::bytes<uint32_t>(PeakOrder::n_words(n_pads)) +
           Team::bytes<uint32_t>(most_maxima(n_pads, tile_bins + 2 * sharing_bins) + lane_count) +
           Team::bytes<int>(1);
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int n_pads = geometry.n_pads[runs.row(team)];
    const TileMap<uint32_t> map(team, n_pads);
    const PeakOrder order(team, n_pads);
    auto* peaks = team.scratch<uint32_t>(most_maxima(n_pads, tile_bins + 2 * sharing_bins) + lane_count);
    int& count = *team.scratch<int>(1);
    bool is_clear = false;
    runs.each(
        team, [](Span<TileDigit> /*any*/) { return true; },
        [&](const TileTask& task) {
          const TeamDigits all(team, task.digits);
          if (!is_clear) map.clear(team);
          order.clear(team);
          if (team.rank() == 0) count = 0;
          team.barrier();
          is_clear = build(team, task, all, n_pads, map, order, peaks, count);
        });
  }

  /// Returns whether it has left the map empty, as it does where that is quick.
  KOKKOS_FORCEINLINE_FUNCTION bool build(const Team& team, const TileTask& task, const TeamDigits& all,
                                         int n_pads, const TileMap<uint32_t>& map, const PeakOrder& order,
                                         uint32_t* peaks, int& count) const {
    const Span<TileDigit> digits = task.digits;
    Team::List<uint32_t> list(peaks, count);
    all.each([&](int first, DigitLanes some, Mask real) {
      map.set(some, some.adc());
      list.push_where(real && some.is_peak(), first);
    });
    const int n_peaks = list.close(team);
    team.in_lanes(n_peaks, [&](int first, Mask real) {
      const Words index = load_listed(peaks, first, real);
      const DigitLanes some(digits, Apart<uint32_t>(index));
      store_lanes(peaks + first, index | charged_directions({map, map.places(some)}) << index_bits);
      order.add(some, real && some.owned());
    });
    order.close(team);  // Its barriers also let all read plain charges before any claim is laid.
    for (int k = team.rank(); k < n_peaks; k += team.size())
      lay_claims(map, digits[peaks[k] & index_mask], peaks[k] >> index_bits);
    team.barrier();

    team.in_lanes(n_peaks, [&](int first, Mask real) {
      const Words entry = load_listed(peaks, first, real);
      const Apart<uint32_t> index(entry & index_mask);
      const DigitLanes some(digits, index);
      const Mask wanted = real && some.owned();
      if (!any_lane(wanted)) return;
      const Moments sum = sum_moments({map, map.places(some)}, some.adc(), entry >> index_bits);
      Cluster clusters[lane_count];
      store_quads(describe(some, sum, map, task.slab.first_bin(), n_pads).words(),
                  [&](int l) -> Cluster& { return clusters[l]; });
      each_lane(wanted, [&](int l) {
        const TileDigit& peak = digits[index[l]];
        const auto cluster = static_cast<int64_t>(task.first_cluster + order.rank(peak));
        store_as(out.clusters[cluster], clusters[l]);
        if (!out.peaks.empty()) out.peaks[cluster] = peak;
        if (!out.source.empty()) out.source[cluster] = runs.tiles.source[&peak - runs.tiles.digits.data()];
      });
    });
    constexpr int side = 5;  // Of a peak's block.
    if (!map.is_sparse(static_cast<int>(digits.size()) + n_peaks * side)) return false;
    team.barrier();
    all.each([&](int, DigitLanes some, Mask) { map.set(some, 0); });
    for (int k = team.rank(); k < n_peaks * side; k += team.size()) {
      uint32_t* middle = map.at(digits[peaks[k / side] & index_mask]) + (k % side - side / 2) * map.stride();
      for (int pad = -side / 2; pad <= side / 2; ++pad) middle[pad] = 0;
    }
    return true;
  }

  /// The cluster of a peak, in the table's units and with its flags.
  KOKKOS_FORCEINLINE_FUNCTION static ClusterLanes describe(DigitLanes peak, const Moments& sum,
                                                           const TileMap<uint32_t>& map, int64_t first_bin,
                                                           int n_pads) {
    const Profile pad = profile(sum.charge, sum.pad, sum.pad2);
    const Profile time = profile(sum.charge, sum.time, sum.time2);
    constexpr int edge_pads = 2;  // A peak on so many outermost pads has a block that the row's end cuts off.
    const Ints last_pad = pick(peak.pad() < edge_pads, Ints(0), n_pads - 1);
    Mask edge = math::abs(peak.pad() - last_pad) < edge_pads;
    if (any_lane(edge))
      edge =
          edge && (look_up<uint32_t>(map.at(0, 0), peak.bin() * map.stride() + last_pad) & charge_mask) != 0U;
    const auto flag = [](Mask holds, int bit) { return pick(holds, Ints(bit), 0); };
    const Words ticks = convert<uint32_t>(peak.bin() * position_scale + time.mean) +
                        static_cast<uint32_t>(first_bin * position_scale);
    static_assert(adc_scale == 4);
    return {convert<int32_t>(ticks),
            peak.pad() * position_scale + pad.mean,
            (peak.adc() + 2) >> 2,
            (sum.charge + (1 << moment_bits) / 2) >> moment_bits,
            pad.width,
            time.width,
            flag(sum.shared_pad * split_divisor > sum.charge, cluster_flag::split_pad) |
                flag(sum.shared_time * split_divisor > sum.charge, cluster_flag::split_time) |
                flag(edge, cluster_flag::edge) |
                flag(pad.width == 0 || time.width == 0, cluster_flag::single)};
  }
};

/// From the order of the peaks to the standard order. A centre lies near its peak, so a cluster has only its
/// near neighbours to change places with. The threads of a team count those for each cluster. A lone thread
/// is quicker with an insertion sort.
struct OrderRows {
  Span<Cluster> by_peak;
  Span<uint32_t> source;
  ConstSpan<int32_t> particle, particle2;
  ClusterTable<Span> out;
  int64_t reach;  ///< Twice the time by which a centre can miss its peak.

  KOKKOS_FUNCTION int64_t count_place(int64_t i, int64_t begin, int64_t end) const {
    const Cluster cluster = by_peak[i];
    int64_t place = i;
    for (int64_t j = i - 1; j >= begin && by_peak[j].time + reach >= cluster.time; --j)
      place -= cluster < by_peak[j] ? 1 : 0;
    for (int64_t j = i + 1; j < end && by_peak[j].time <= cluster.time + reach; ++j)
      place += by_peak[j] < cluster ? 1 : 0;
    return place;
  }

  KOKKOS_FUNCTION void sort_in_place(int64_t begin, int64_t end) const {
    for (int64_t i = begin + 1; i < end; ++i) {
      for (int64_t j = i; j > begin && by_peak[j] < by_peak[j - 1]; --j) {
        exchange(by_peak[j], by_peak[j - 1]);
        if (!source.empty()) exchange(source[j], source[j - 1]);
      }
    }
  }

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static void exchange(T& a, T& b) {
    const T was_a = a;
    a = b;
    b = was_a;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const auto begin = static_cast<int64_t>(out.row_offsets[team.item()]);
    const auto end = static_cast<int64_t>(out.row_offsets[team.item() + 1]);
    if constexpr (policies::solitary_teams) sort_in_place(begin, end);
    each_run(team, begin, end, [&](const LaneRun& run) {
      const LaneRun to{policies::solitary_teams ? run.first : count_place(run.first, begin, end), run.size};
      store(out, to, ClusterLanes::of(run.quads(by_peak)));
      if (source.empty()) return;
      const Words digit = run.load<uint32_t>(source);
      to.store(out.particle, look_up<int32_t>(particle, digit));
      to.store(out.particle2, particle2.empty() ? Ints(no_particle) : look_up<int32_t>(particle2, digit));
    });
  }
};

/// Where each (sector x rows + row) starts among the clusters: at its first tile's.
struct SetRowOffsets {
  DigitTiles tiles;
  int n_rows;
  ConstSpan<uint64_t> first_cluster;
  Span<uint64_t> row_offsets;

  KOKKOS_FUNCTION void operator()(int64_t key) const {
    const int64_t sector = key / n_rows;
    const int64_t row = key % n_rows;
    const int64_t first = tiles.sector_slabs[sector];
    row_offsets[key] =
        first_cluster[first * n_rows + (row > 0 ? row * (tiles.sector_slabs[sector + 1] - first) : 0)];
  }
};

}  // namespace

Clusters find_clusters(const Context& context, const DigitTiles& tiles, const DeviceNetwork* network,
                       Windows* windows, Arena& arena) {
  const Exec& exec = context.exec;
  const Geometry& geometry = context.geometry;
  Arena scratch(context.pool);
  const Span<uint64_t> first_cluster = filled(exec, scratch, tiles.n_tiles() + 1, uint64_t{0});
  correct_gains(context, tiles);
  const Survey survey = survey_pads(context, tiles, scratch);
  cut_tails(context, tiles, survey.has_saturated);
  find_peaks(context, tiles, survey.noisy, first_cluster);
  const int64_t n = count_total(exec, first_cluster);
  const auto check_size = [](int64_t size) {
    if (size > max_clusters)
      throw Error("the frame has {} clusters, above the limit of {}", size, max_clusters);
  };
  check_size(n);

  const bool neural = network != nullptr || windows != nullptr;
  PeakClusters found{first_cluster, scratch.take<Cluster>(n),
                     scratch.take<uint32_t>(tiles.source.empty() ? 0 : n),
                     scratch.take<TileDigit>(neural ? n : 0)};
  for (const RowGroup& group : row_groups(context.detector)) {
    const TileRuns runs{tiles, geometry.n_rows, group, first_cluster};
    launch_teams<Kernel::build_clusters>(exec, "clusterer::build_clusters", runs.n_teams(),
                                         runs.scratch_bytes() + BuildClusters::scratch_bytes(group.max_pads),
                                         BuildClusters{runs, geometry, found});
  }
  if (neural) found = apply_network(context, tiles, found, network, windows, scratch);
  check_size(found.clusters.size());

  const Span<uint64_t> row_offsets = arena.take<uint64_t>(geometry.n_sector_rows() + 1);
  launch(exec, "clusterer::row_offsets", row_offsets.size(),
         SetRowOffsets{tiles, geometry.n_rows, found.first, row_offsets});
  constexpr int farthest_mean = 2;  // Time bins. A mean lies within its peak's 5 x 5 block.
  const RowsOfClusters rows =
      join_clusters(context,
                    {row_offsets, found.clusters, found.source,
                     2 * (neural ? farthest_centre : int{farthest_mean}) * position_scale},
                    scratch);

  ClusterTable<Span> out = take_clusters(arena, geometry, rows.clusters.size());
  out.row_offsets = row_offsets;
  out.particle = arena.take<int32_t>(rows.source.size());
  out.particle2 = arena.take<int32_t>(rows.source.size());
  launch_teams<Kernel::whole_row>(
      exec, "clusterer::order_rows", geometry.n_sector_rows(), 0,
      OrderRows{rows.clusters, rows.source, tiles.particle, tiles.particle2, out, rows.disorder});
  return read_only(out);
}

}  // namespace driftline::clusterer
