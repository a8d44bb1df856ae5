// Finds the tracks with an end that lies in a given sector and span of time. The ends are grouped by sector
// and cell of time with a counting sort, so those of a span are one run of memory.
#pragma once

#include "core/track/track.hpp"

namespace driftline::merger {

KOKKOS_INLINE_FUNCTION Ticks time_at(const Geometry& geometry, const LocalState& local) {
  return geometry.time_of(local.sector, local.state.z, local.origin);
}

/// Enough of a track's end to turn most partners down without loading the track. The first 16 bytes are
/// tested in lanes.
struct End {
  struct alignas(16) Outline {
    float tan_lambda, var_tan_lambda;
    int32_t first_row, last_row;
  };
  Outline outline;
  Ticks time;
  uint32_t track;

  KOKKOS_FUNCTION static Outline outline_of(const WorkingTrack& track, const LocalState& end) {
    return {end.state.tan_lambda, end.state.cov.tan_tan, track.path.first_row, track.path.last_row()};
  }
};

/// An `End::Outline` in each lane.
struct EndOutlines {
  Floats tan_lambda, var_tan_lambda;
  Ints first_row, last_row;

  KOKKOS_FORCEINLINE_FUNCTION static EndOutlines of(const WordQuads& words) {
    return {same_bits<float>(words.word[0]), same_bits<float>(words.word[1]), convert<int32_t>(words.word[2]),
            convert<int32_t>(words.word[3])};
  }
};

struct EndGrid {
  /// A cell is as long as this many of the hits', which gives it a few tracks.
  static constexpr int coarser = 8;

  Hits hits;
  int n_cells;
  ConstSpan<uint32_t> offsets;
  ConstSpan<End> ends;

  KOKKOS_FUNCTION uint32_t key(int sector, Ticks time) const {
    return sector * n_cells + hits.cell(time) / coarser;
  }

  /// Those in the span, and a few beyond.
  KOKKOS_FUNCTION Range near(int sector, Ticks from, Ticks to) const {
    return {offsets[key(sector, from)], offsets[key(sector, to) + 1]};
  }

  /// Has the team call `visit(end)`, in no fixed order, for the ends of a sector and a span of time that
  /// `suit`. That is asked of 16 bytes in each lane, which `outline(place)` gives for each place in `ends`.
  template <class Outline, class Suit, class Visit>
  KOKKOS_FORCEINLINE_FUNCTION void each(const Team& team, int sector, Ticks from, Ticks to,
                                        const Outline& outline, const Suit& suit, const Visit& visit) const {
    // A GPU's thread loads several at once, so that they wait together.
    constexpr int at_once = policies::solitary_teams ? 1 : 4;
    const Range range = near(sector, from, to);
    const int step = team.size() * lane_count;
    for (uint32_t first = range.begin + team.rank() * lane_count; first < range.end;
         first += at_once * step) {
      WordQuads outlines[at_once];
      DRIFTLINE_UNROLL
      for (int k = 0; k < at_once; ++k) {
        outlines[k] = quads_of([&](int l) -> const auto& {
          return outline(math::min<uint32_t>(first + k * step + l, range.end - 1));
        });
      }
      uint32_t suited = 0;
      DRIFTLINE_UNROLL
      for (int k = 0; k < at_once; ++k) {
        const Mask real =
            counting_from(static_cast<int32_t>(first) + k * step) < static_cast<int32_t>(range.end);
        suited |= (lane_bits(real) & lane_bits(suit(outlines[k]))) << k * lane_count;
      }
      for (; suited != 0; suited &= suited - 1) {
        const int bit = math::lowest_bit(suited);
        const End& end = ends[first + bit / lane_count * step + bit % lane_count];
        if (end.time >= from && end.time <= to) visit(end);
      }
    }
  }
};

namespace detail {

struct DescribeEnds {
  ConstSpan<WorkingTrack> tracks;
  bool outer;
  Geometry geometry;
  EndGrid grid;
  Span<End> ends;
  Span<uint32_t> keys;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const WorkingTrack& track = tracks[i];
    const LocalState& local = outer ? track.outer : track.inner;
    ends[i] = {End::outline_of(track, local), time_at(geometry, local), static_cast<uint32_t>(i)};
    keys[i] = grid.key(local.sector, ends[i].time);
  }
};

}  // namespace detail

/// Of the tracks' outer ends, or else of their inner ones.
inline EndGrid make_end_grid(const Context& context, const Hits& hits, ConstSpan<WorkingTrack> tracks,
                             bool outer, Arena& arena) {
  EndGrid grid{hits, hits.n_cells / EndGrid::coarser + 1, {}, {}};
  const detail::DescribeEnds describe{tracks,
                                      outer,
                                      context.geometry,
                                      grid,
                                      arena.take<End>(tracks.size()),
                                      arena.take<uint32_t>(tracks.size())};
  launch(context.exec, "merger::describe_ends", tracks.size(), describe);
  const Groups groups =
      group_by_key(context, describe.keys, int64_t{context.geometry.n_sectors()} * grid.n_cells, arena);
  grid.offsets = groups.offsets;
  grid.ends = gather<End>(context.exec, describe.ends, groups.members, arena);
  return grid;
}

}  // namespace driftline::merger
