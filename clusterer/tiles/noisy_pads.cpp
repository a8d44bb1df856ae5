// Pads that fire too often to be believed, judged over the whole frame or event. The same pass notes where
// signals saturate.
//
// A pad is noisy if it has charge in too large a part of the frame, or in every bin of too many successive
// tiles, unless it ever has a high charge. One team takes a row of a sector, and goes through its tiles in
// order of time. Its threads count each pad's digits with atomic additions of integers, whose order does not
// matter.
#include "clusterer/steps.hpp"

namespace driftline::clusterer {
namespace {

/// Above any count of bins, so that one atomic addition counts both a digit and whether it is high.
constexpr int loud = 1 << 16;

/// What is known of a row's pads, in scratch memory. Each column has room for whole lanes.
struct PadHistories {
  static constexpr int n_columns = 4, long_run = 1, exempt = 2;

  int32_t* in_tile;     ///< Bins with charge in the tile at hand, and `loud` for each high one.
  int32_t* total;       ///< Bins with charge so far.
  int32_t* full_tiles;  ///< Tiles in succession, up to this one, with charge in every bin.
  int32_t* marks;       ///< `long_run` and `exempt`.

  static size_t bytes(int n_pads) { return n_columns * Team::bytes<int32_t>(n_pads + lane_count); }

  KOKKOS_FUNCTION PadHistories(const Team& team, int n_pads)
      : in_tile(zeros(team, n_pads)),
        total(zeros(team, n_pads)),
        full_tiles(zeros(team, n_pads)),
        marks(zeros(team, n_pads)) {}

  /// Takes in the counts of a tile, for the pads from `first` on, and clears them.
  KOKKOS_FORCEINLINE_FUNCTION void close_tile(int first, bool follows, int noisy_tiles) const {
    const Ints counted = load_lanes<int32_t>(in_tile + first);
    const Ints bins = counted & (loud - 1);
    const Ints run =
        pick(bins >= tile_bins, pick(follows, load_lanes<int32_t>(full_tiles + first), 0) + 1, 0);
    store_lanes(in_tile + first, Ints(0));
    store_lanes(total + first, load_lanes<int32_t>(total + first) + bins);
    store_lanes(full_tiles + first, run);
    store_lanes(marks + first, load_lanes<int32_t>(marks + first) |
                                   pick(run >= noisy_tiles, Ints(long_run), 0) |
                                   pick(counted >= loud, Ints(exempt), 0));
  }

 private:
  KOKKOS_FUNCTION static int32_t* zeros(const Team& team, int n_pads) {
    auto* column = team.scratch<int32_t>(n_pads + lane_count);
    team.in_lanes(n_pads, [&](int first, Mask) { store_lanes(column + first, Ints(0)); });
    return column;
  }
};

struct JudgePads {
  DigitTiles tiles;
  Geometry geometry;
  EventStack stack;
  uint32_t noisy_total, noisy_tiles;
  int exemption;
  Span<uint8_t> noisy, has_saturated;

  ConstSpan<uint32_t> busy{};  ///< The histories that need a team. If it is empty, all do.

  /// One thread does a history that has too few digits for any pad to be noisy. Returns false for any other.
  KOKKOS_FUNCTION bool settle(uint32_t item) const {
    const RowHistory own(geometry, stack, tiles, static_cast<int>(item));
    int64_t left = math::min(noisy_total, math::max(noisy_tiles, 1U) * tile_bins);
    for (int64_t slab = own.first_slab; slab < own.end_slab; ++slab) {
      const Span<TileDigit> digits = tiles.tile(slab * geometry.n_rows + own.row);
      if ((left -= digits.size()) <= 0) return false;
      for (int64_t i = 0; i < digits.size(); ++i) {
        if (digits[i].adc() >= saturated_adc) has_saturated[slab * geometry.n_rows + own.row] = 1;
      }
    }
    return noisy_tiles > 0;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int item = busy.empty() ? team.item() : static_cast<int>(busy[team.item()]);
    const RowHistory own(geometry, stack, tiles, item);
    if (own.first_slab == own.end_slab) return;
    const int row = own.row;
    const int n_pads = geometry.n_pads[row];
    const PadHistories pads(team, n_pads);

    for (int64_t slab = own.first_slab; slab < own.end_slab; ++slab) {
      const TeamDigits digits(team, tiles.tile(slab * geometry.n_rows + row));
      if (slab + 1 < own.end_slab) {
        const Span<TileDigit> next = tiles.tile((slab + 1) * geometry.n_rows + row);
        constexpr int line_digits = 16;  // In a cache line of 64 bytes.
        for (int i = team.rank() * line_digits; i < next.size(); i += team.size() * line_digits)
          prefetch_anywhere(&next[i]);
      }
      team.barrier();
      Mask saturates = false;
      digits.each([&](int, DigitLanes some, Mask real) {
        saturates = saturates || some.adc() >= saturated_adc;
        const Apart<int32_t> pad(some.pad());
        const Apart<int32_t> step(
            pick(real && some.owned(), pick(some.adc() >= exemption, Ints(1 + loud), 1), 0));
        for (int l = 0; l < lane_count; ++l) Team::fetch_add(pads.in_tile[pad[l]], step[l]);
      });
      // Whoever else writes here writes the same.
      if (any_lane(saturates)) has_saturated[slab * geometry.n_rows + row] = 1;
      team.barrier();
      const bool follows = slab > 0 && tiles.slabs[slab - 1].block + 1 == tiles.slabs[slab].block;
      team.in_lanes(n_pads,
                    [&](int first, Mask) { pads.close_tile(first, follows, static_cast<int>(noisy_tiles)); });
    }
    for (int pad = team.rank(); pad < n_pads; pad += team.size()) {
      noisy[int64_t{item} * geometry.max_pads + pad] =
          (pads.marks[pad] & PadHistories::exempt) == 0 &&
          (static_cast<uint32_t>(pads.total[pad]) >= noisy_total || pads.marks[pad] != 0);
    }
  }
};

struct SettleQuiet {
  JudgePads judge;
  Span<uint8_t> is_busy;
  KOKKOS_FUNCTION void operator()(int64_t item) const {
    is_busy[item] = judge.settle(static_cast<uint32_t>(item)) ? 0 : 1;
  }
};

}  // namespace

Survey survey_pads(const Context& context, const DigitTiles& tiles, Arena& arena) {
  const Geometry& geometry = context.geometry;
  const ClustererSettings& settings = context.settings.clusterer;
  // One cluster can fill half of a very short frame, so a noisy pad has at least half a tile of charge.
  const int64_t n_bins = context.stack.has_several() ? context.stack.event_bins : context.frame.n_time_bins;
  const double noisy_total =
      std::max(std::ceil(settings.noisy_fraction * static_cast<double>(n_bins)), tile_bins / 2.0);
  JudgePads judge{tiles,
                  geometry,
                  context.stack,
                  static_cast<uint32_t>(noisy_total),
                  static_cast<uint32_t>(settings.noisy_run / tile_bins),
                  quarters(settings.noisy_exemption),
                  arena.take<uint8_t>(int64_t{RowHistory::count(context)} * geometry.max_pads),
                  filled(context.exec, arena, tiles.n_tiles(), uint8_t{0})};
  int n_teams = RowHistory::count(context);
  if (static_cast<double>(tiles.digits.size()) < noisy_total * n_teams) {
    launch(context.exec, "clusterer::clear_noisy", judge.noisy.size(), detail::Fill<uint8_t>{judge.noisy, 0});
    const Span<uint8_t> is_busy = arena.take<uint8_t>(n_teams);
    launch<Kernel::walk_path>(context.exec, "clusterer::settle_quiet_rows", n_teams,
                              SettleQuiet{judge, is_busy});
    judge.busy = select(context.exec, "clusterer::select_busy_rows", n_teams, IsFlagged{is_busy}, arena);
    n_teams = static_cast<int>(judge.busy.size());
  }
  launch_teams<Kernel::noisy_pads>(context.exec, "clusterer::judge_pads", n_teams,
                                   PadHistories::bytes(geometry.max_pads), judge);
  return {judge.noisy, judge.has_saturated};
}

}  // namespace driftline::clusterer
