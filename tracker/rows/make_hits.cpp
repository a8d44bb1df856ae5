// Clusters to hits. Each cluster's pad becomes a y in its sector's frame, and its charge and shape become
// errors; with its time they fill eight bytes. A counting sort then puts each row's hits into cells of time,
// so that a search window is one run of memory. Last comes the occupancy map (map_occupancy.cpp). A team
// takes one row of one sector.
#include "core/base/error.hpp"
#include "core/track/cluster_errors.hpp"
#include "tracker/rows/steps.hpp"
#include "tracker/tracker.hpp"

namespace driftline::tracker {
namespace {

/// The errors of a hit are stored in this fraction of the detector's typical resolution.
constexpr float error_steps = 40;

/// Converts the clusters of one row, and widens the frame's span of time to hold them.
struct ConvertRows {
  Clusters clusters;
  Geometry geometry;
  ErrorSettings errors;
  PadTable<PadState> pad_states;
  float resolution_y, resolution_z, cm_per_y, cm_per_error;
  Ticks trigger_time;
  bool stacked;  ///< Then a cluster that is given as x, y and z has its trigger as a time.
  Span<Hit> hits;
  Span<float> off_row;
  Span<uint32_t> extremes;  ///< The latest time, and the complement of the earliest.

  /// Where the clusters of a run are.
  struct Places {
    Words time;
    Floats y;
    Floats nearness_to_edge = 0;
    Mask beside_dead = false;
  };

  KOKKOS_FORCEINLINE_FUNCTION Places from_pads(const LaneRun& run, int sector, int row) const {
    const int n_pads = geometry.n_pads[row];
    const Ints position = run.load<int32_t>(clusters.pad);
    const Floats pad = convert<float>(position) / position_scale;
    Places places{run.load<uint32_t>(clusters.time), geometry.y_of(sector, row, unbiased_pad(pad, n_pads)),
                  nearness_to_edge(pad, n_pads)};
    if (!pad_states.empty()) {
      places.beside_dead = look_up<int32_t>(pad_states.row(sector, row), nearest_pad(position, n_pads)) !=
                           static_cast<int32_t>(PadState::live);
    }
    return places;
  }

  KOKKOS_FORCEINLINE_FUNCTION Places from_positions(const LaneRun& run, int sector, int row,
                                                    Rotation by) const {
    const Floats x = run.load<float>(clusters.x);
    const Floats y = run.load<float>(clusters.y);
    const Floats across = y * by.cos - x * by.sin;
    run.store(off_row, geometry.level(x * by.cos + y * by.sin, across) - geometry.rows[row].x);
    const Words time = lanes_of<uint32_t>([&](int l) {
      const double drift =
          geometry.drift_length - static_cast<double>(geometry.side(sector) * clusters.z[run.row(l)]);
      return math::floor(static_cast<double>(trigger_time) + drift * geometry.ticks_per_cm + 0.5);
    });
    return {stacked ? time + run.load<uint32_t>(clusters.time) : time, across};
  }

  /// As the upper half of a hit's second word.
  KOKKOS_FORCEINLINE_FUNCTION Words packed_errors(const LaneRun& run, int row, const Places& places) const {
    const auto both = [&](Floats error_y, Floats error_z) {
      const auto steps = [&](Floats cm) {
        return convert<uint32_t>(convert<int32_t>(math::clamp(cm / cm_per_error + 0.5F, 1.0F, 255.0F)));
      };
      return steps(error_y) << 16 | steps(error_z) << 24;
    };
    if (clusters.q_tot.empty() || clusters.sigma_pad.empty() || clusters.sigma_time.empty())
      return both(resolution_y, resolution_z);
    const Ints flags = clusters.flags.empty() ? Ints(0) : run.load<int32_t>(clusters.flags);
    const Variances<Floats> v = cluster_variances<Floats>(
        errors, {convert<float>(run.load<int32_t>(clusters.sigma_pad)) / width_scale,
                 convert<float>(run.load<int32_t>(clusters.sigma_time)) / width_scale,
                 convert<float>(run.load<int32_t>(clusters.q_tot)), places.nearness_to_edge,
                 (flags & cluster_flag::split_pad) != 0, (flags & cluster_flag::split_time) != 0,
                 places.beside_dead});
    return both(math::sqrt(v.pad) * geometry.rows[row].pad_width,
                math::sqrt(v.time) * geometry.cm_per_tick * position_scale);
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int sector = team.item() / geometry.n_rows;
    const int row = team.item() % geometry.n_rows;
    const auto begin = static_cast<int64_t>(clusters.row_offsets[team.item()]);
    const auto end = static_cast<int64_t>(clusters.row_offsets[team.item() + 1]);
    if (begin + team.rank() * lane_count >= end) return;
    const Rotation by{math::cos(geometry.alpha(sector)), math::sin(geometry.alpha(sector))};
    Words after_last = ~0U;  // The complement of the latest.
    Words earliest = ~0U;
    each_run(team, begin, end, [&](const LaneRun& run) {
      const Places places =
          off_row.empty() ? from_pads(run, sector, row) : from_positions(run, sector, row, by);
      const Ints y =
          convert<int32_t>(math::clamp(places.y / cm_per_y + pick(places.y < 0, Floats(-0.5F), 0.5F),
                                       -float{INT16_MAX}, float{INT16_MAX}));
      run.store(hits,
                WordPairs{places.time, (convert<uint32_t>(y) & 0xFFFFU) | packed_errors(run, row, places)});
      after_last = math::min(after_last, places.time ^ ~0U);
      earliest = math::min(earliest, places.time);
    });
    const uint32_t own[] = {~least_lane(after_last), ~least_lane(earliest)};
    for (int k = 0; k < 2; ++k) {
      if (own[k] > extremes[k]) atomic::raise(extremes[k], own[k]);
    }
  }
};

/// Sorts one row by time, then by cluster, and fills in its cells.
struct SortRows {
  ConstSpan<uint64_t> row_offsets;
  ConstSpan<Hit> unsorted;
  ConstSpan<float> unsorted_off_row;
  Hits layout;
  Span<uint32_t> rank, members;  ///< Working space, as long as the hits.
  Span<uint32_t> cells, cluster;
  Span<Hit> hits;
  Span<int16_t> ys;
  Span<float> off_row;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const auto begin = static_cast<uint32_t>(row_offsets[team.item()]);
    const auto end = static_cast<uint32_t>(row_offsets[team.item() + 1]);
    uint32_t* first = &cells[int64_t{team.item()} * layout.n_cells];
    const int n_cells = layout.n_cells;
    if (team.rank() == 0 && team.item() + 2 == row_offsets.size()) first[n_cells] = end;
    int n_late = 0;
    for (uint32_t i = begin + 1 + team.rank(); i < end; i += team.size())
      n_late += unsorted[i - 1].time > unsorted[i].time ? 1 : 0;
    const bool is_sorted = team.sum(n_late) == 0;  // As the cluster finder's own rows are.
    if (is_sorted && !policies::solitary_teams) return search_cells(team, {begin, end}, first);
    for (int cell = team.rank(); cell < n_cells; cell += team.size()) first[cell] = 0;
    team.barrier();
    for (uint32_t i = begin + team.rank(); i < end; i += team.size()) {
      const uint32_t own = Team::fetch_add(first[layout.cell(unsorted[i].time)], 1U);
      if (is_sorted) {
        place(i, i);
      } else {
        rank[i] = own;
      }
    }
    team.exclusive_scan(first, n_cells);
    for (int cell = team.rank(); cell < n_cells; cell += team.size()) first[cell] += begin;
    if (is_sorted) return;
    team.barrier();
    for (uint32_t i = begin + team.rank(); i < end; i += team.size())
      members[first[layout.cell(unsorted[i].time)] + rank[i]] = i;
    team.barrier();

    for (uint32_t i = begin + team.rank(); i < end; i += team.size()) {
      const Hit hit = unsorted[i];
      const int cell = layout.cell(hit.time);
      const uint32_t cell_end = cell + 1 < layout.n_cells ? first[cell + 1] : end;
      const Span<uint32_t> mates = members.part(first[cell], cell_end - first[cell]);
      if (mates.size() <= few) {
        uint32_t slot = first[cell];
        for (int k = 0; k < mates.size(); ++k) slot += key(mates[k]) < key(i) ? 1 : 0;
        place(slot, i);
      } else if (rank[i] == 0) {
        serial_sort(mates, [&](uint32_t a, uint32_t b) { return key(a) < key(b); });
        for (uint32_t k = 0; k < mates.size(); ++k) place(first[cell] + k, mates[k]);
      }
    }
  }

  /// For a row that is sorted already. A GPU's threads search it more quickly than they count into one table.
  KOKKOS_FUNCTION void search_cells(const Team& team, Range row, uint32_t* first) const {
    for (uint32_t i = row.begin + team.rank(); i < row.end; i += team.size()) place(i, i);
    for (int cell = team.rank(); cell < layout.n_cells; cell += team.size()) {
      const auto start = static_cast<uint32_t>(layout.first_time + (Ticks{cell} << layout.cell_shift));
      first[cell] = partition_point(row.begin, row.end, [&](uint32_t i) { return unsorted[i].time < start; });
    }
  }

  /// Up to this many hits of a cell each find their own place; more are sorted by one thread.
  static constexpr int few = 64;

  KOKKOS_FUNCTION uint64_t key(uint32_t i) const { return uint64_t{unsorted[i].time} << 32 | i; }

  KOKKOS_FUNCTION void place(uint32_t slot, uint32_t i) const {
    store_as(hits[slot], load_as<uint64_t>(unsorted[i]));
    if constexpr (lane_count > 1) ys[slot] = unsorted[i].y;
    cluster[slot] = i;
    if (!off_row.empty()) off_row[slot] = unsorted_off_row[i];
  }
};

struct BoundSectors {
  ConstSpan<uint64_t> row_offsets;
  int n_rows;
  Span<Range> sectors;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    sectors[i] = {static_cast<uint32_t>(row_offsets[i * n_rows]),
                  static_cast<uint32_t>(row_offsets[(i + 1) * n_rows])};
  }
};

/// Cells are at least one time bin long, and there are at most two for each hit.
void choose_cells(Hits& hits, int64_t n_hits, int n_sector_rows, uint32_t earliest, uint32_t latest) {
  hits.first_time = n_hits > 0 ? earliest >> tick_bits << tick_bits : 0;
  const int64_t span = n_hits > 0 ? latest - hits.first_time : 0;
  hits.cell_shift = tick_bits;
  while ((span >> hits.cell_shift) * n_sector_rows > 2 * n_hits) ++hits.cell_shift;
  hits.n_cells = static_cast<int>(span >> hits.cell_shift) + 1;
}

}  // namespace

Hits make_hits(const Context& context, const Clusters& clusters, Arena& arena) {
  const Exec& exec = context.exec;
  const Geometry& geometry = context.geometry;
  const Detector& detector = context.detector;
  const bool placed = !clusters.x.empty();
  const int64_t n = placed ? clusters.x.size() : clusters.time.size();

  if (placed && !context.conditions.distortion.map.empty())
    throw Error(
        "its clusters are given as x, y and z, which are calibrated already, so no distortion map applies");

  Hits hits{};
  hits.n_rows = geometry.n_rows;
  hits.stack = context.stack;
  hits.cm_per_y = detector.barrel().max_y() / INT16_MAX;
  hits.cm_per_error = (detector.resolution_y + detector.resolution_z) / 2 / error_steps;
  // Pile-up can put a calibrated cluster behind the pads, and times have no sign.
  hits.trigger_time = placed ? geometry.ticks(geometry.drift_length) + 1 : context.conditions.time_offset;

  Arena scratch(context.pool);
  const ConvertRows convert{clusters,
                            geometry,
                            context.settings.errors,
                            context.conditions.pad_states,
                            detector.resolution_y,
                            detector.resolution_z,
                            hits.cm_per_y,
                            hits.cm_per_error,
                            hits.trigger_time,
                            context.stack.has_several(),
                            scratch.take<Hit>(n),
                            scratch.take<float>(placed ? n : 0),
                            filled(exec, scratch, 2, 0U)};
  launch_teams<Kernel::whole_row>(exec, "tracker::convert_rows", geometry.n_sector_rows(), 0, convert);
  const uint64_t* extremes = fetch_few(exec, convert.extremes);
  choose_cells(hits, n, geometry.n_sector_rows(), ~static_cast<uint32_t>(extremes[1]),
               static_cast<uint32_t>(extremes[0]));

  const SortRows sort{clusters.row_offsets,
                      convert.hits,
                      convert.off_row,
                      hits,
                      scratch.take<uint32_t>(n),
                      scratch.take<uint32_t>(n),
                      arena.take<uint32_t>(int64_t{geometry.n_sector_rows()} * hits.n_cells + 1),
                      arena.take<uint32_t>(n),
                      arena.take<Hit>(n + Hits::spare).part(0, n),
                      arena.take<int16_t>(lane_count > 1 ? n + Hits::spare : 0),
                      arena.take<float>(convert.off_row.size())};
  launch_teams<Kernel::whole_row>(exec, "tracker::sort_rows", geometry.n_sector_rows(), 0, sort);
  hits.hit = sort.hits;
  hits.ys = sort.ys;
  hits.cluster = sort.cluster;
  hits.off_row = sort.off_row;
  hits.cells = sort.cells;
  const Span<Range> sectors = arena.take<Range>(geometry.n_sectors());
  launch(exec, "tracker::bound_sectors", sectors.size(),
         BoundSectors{clusters.row_offsets, geometry.n_rows, sectors});
  hits.sectors = sectors;
  hits.occupancy = map_occupancy(context, hits, arena);
  return hits;
}

}  // namespace driftline::tracker
