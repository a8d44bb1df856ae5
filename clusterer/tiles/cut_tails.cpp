// A highly ionising particle saturates a few pads, whose signal then takes long to die away. Every ripple on
// that tail would be a cluster. This erases the tail and leaves its head, so one cluster marks the rising
// edge.
//
// A tile spans 64 time bins, so a pad's history in it is one word with a bit for each, and a tail is found
// with a few shifts and one addition. One team takes a row of a sector. Its threads set the bits atomically,
// so their order does not matter.
#include "clusterer/steps.hpp"

namespace driftline::clusterer {
namespace {

/// A bit for each time bin of a tile.
using Bins = atomic::Wide;
static_assert(tile_span == 64);

/// A tail keeps this many bins, from its first saturated one.
constexpr int head_bins = 3;

/// It is erased only from where it has lasted this long, so a signal that merely saturates loses nothing.
constexpr int least_bins = 6;
static_assert(least_bins - head_bins + 4 <= tile_halo);

/// A tail is erased on this many pads to either side too.
constexpr int tail_pads = 3;

/// One pad in one tile. A bin is `high` if its charge is at least that at which a tail ends.
struct PadBins {
  Bins saturated, high;
  Bins open;    ///< From a saturated bin on, for as long as the signal stays high.
  Bins before;  ///< The same for the bins before the tile's.
  Bins tail;
  Bins erased;  ///< Its own tail, and those of its neighbours.
};

struct Saturates {
  DigitTiles tiles;
  Geometry geometry;
  EventStack stack;
  ConstSpan<uint8_t> has_saturated;

  KOKKOS_FUNCTION bool operator()(uint32_t item) const {
    const RowHistory own(geometry, stack, tiles, static_cast<int>(item));
    int any = 0;
    for (int64_t slab = own.first_slab; slab < own.end_slab; ++slab)
      any |= has_saturated[slab * geometry.n_rows + own.row];
    return any != 0;
  }
};

/// One team takes a row's tiles in order, since a tail runs on through several.
struct CutTails {
  DigitTiles tiles;
  Geometry geometry;
  EventStack stack;
  ConstSpan<uint8_t> has_saturated;
  int tail_end;
  ConstSpan<uint32_t> histories;  ///< Those that have a saturated digit.

  /// The runs of `high` from each bit of `starts` upwards. The carry of the addition sweeps through them.
  KOKKOS_FUNCTION static Bins runs_from(Bins starts, Bins high) {
    return (((high + starts) ^ high) & high) | starts;
  }

  /// Sets `open` and `tail`, from `saturated`, `high` and `before`.
  KOKKOS_FUNCTION static void find_tail(PadBins& pad) {
    pad.open = runs_from(pad.saturated | (pad.before >> 63 & pad.high), pad.high);
    Bins lasting = pad.open;
    for (int age = 1; age < least_bins; ++age) lasting &= pad.open << age | pad.before >> (64 - age);
    pad.tail = lasting;
    for (int back = 1; back < least_bins - head_bins; ++back) pad.tail |= lasting >> back;
  }

  /// A flat top would have its peak on its last pad. This lowers it, by the least step, towards both ends.
  KOKKOS_FUNCTION static int sharpened(const PadBins* pads, int n_pads, TileDigit digit) {
    const auto run = [&](int step) {
      int n = 0;
      for (int pad = digit.pad() + step;
           pad >= 0 && pad < n_pads && (pads[pad].saturated >> digit.bin() & 1) != 0; pad += step)
        ++n;
      return n;
    };
    return digit.adc() - math::abs(run(1) - run(-1)) / 2;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const RowHistory own(geometry, stack, tiles, static_cast<int>(histories[team.item()]));
    const int row = own.row;
    const int n_pads = geometry.n_pads[row];
    auto* pads = team.scratch<PadBins>(n_pads);
    int* tally = team.scratch<int>(2);  // The pads that stay open, and those with a tail.
    bool runs_on = false;
    for (int64_t slab = own.first_slab; slab < own.end_slab; ++slab) {
      const int64_t tile = slab * geometry.n_rows + row;
      runs_on = runs_on && tiles.slabs[slab - 1].block + 1 == tiles.slabs[slab].block;
      if (!runs_on && has_saturated[tile] == 0) continue;
      const Span<TileDigit> digits = tiles.tile(tile);
      const TeamDigits all(team, digits);
      team.barrier();  // All are done with the tile before.
      if (team.rank() == 0) tally[0] = tally[1] = 0;
      for (int pad = team.rank(); pad < n_pads; pad += team.size())
        pads[pad] = {0, 0, 0, runs_on ? pads[pad].open << (tile_span - tile_bins) : 0, 0, 0};
      team.barrier();
      all.each([&](int, DigitLanes some, Mask real) {
        const Apart<int32_t> pad(some.pad());
        const Apart<int32_t> bin(some.bin());
        const Apart<int32_t> high(one_if(real && some.adc() >= tail_end));
        for (int l = 0; l < lane_count; ++l) Team::set_bit(pads[pad[l]].high, bin[l], high[l]);
        each_lane(real && some.adc() >= saturated_adc,
                  [&](int l) { Team::set_bit(pads[pad[l]].saturated, bin[l], 1); });
      });
      team.barrier();
      for (int pad = team.rank(); pad < n_pads; pad += team.size()) {
        if ((pads[pad].saturated | pads[pad].before) == 0) continue;
        find_tail(pads[pad]);
        if (pads[pad].open >> (tile_bins - 1) != 0) Team::fetch_add(tally[0], 1);
        if (pads[pad].tail != 0) Team::fetch_add(tally[1], 1);
      }
      team.barrier();
      runs_on = tally[0] > 0;
      const bool has_tails = tally[1] > 0;
      for (int pad = team.rank(); pad < n_pads && has_tails; pad += team.size()) {
        for (int near = math::max(pad - tail_pads, 0); near <= math::min(pad + tail_pads, n_pads - 1); ++near)
          pads[pad].erased |= pads[near].tail;
      }
      team.barrier();
      all.each([&](int first, DigitLanes some, Mask real) {
        each_lane(real && (has_tails || some.adc() >= saturated_adc), [&](int l) {
          if ((pads[lane(some.pad(), l)].erased >> lane(some.bin(), l) & 1) != 0) {
            digits[first + l].set_adc(0);
          } else if (lane(some.adc(), l) >= saturated_adc) {
            digits[first + l].set_adc(sharpened(pads, n_pads, digits[first + l]));
          }
        });
      });
    }
  }
};

}  // namespace

void cut_tails(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> has_saturated) {
  const int tail_end = quarters(context.settings.clusterer.tail_end);
  if (tail_end > saturated_adc) return;
  Arena scratch(context.pool);
  const ConstSpan<uint32_t> histories =
      select(context.exec, "clusterer::select_saturated", RowHistory::count(context),
             Saturates{tiles, context.geometry, context.stack, has_saturated}, scratch);
  launch_teams<Kernel::noisy_pads>(
      context.exec, "clusterer::cut_tails", static_cast<int>(histories.size()),
      Team::bytes<PadBins>(context.geometry.max_pads) + Team::bytes<int>(2),
      CutTails{tiles, context.geometry, context.stack, has_saturated, tail_end, histories});
}

}  // namespace driftline::clusterer
