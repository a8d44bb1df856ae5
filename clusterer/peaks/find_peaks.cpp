// Local maxima, and the suppression of those that are only a ripple on a higher one.
//
// A team takes one tile at a time, and spreads its digits into a dense map of pads and time bins in scratch
// memory. A digit is a maximum if it is high enough and none of its eight neighbours is higher. It is a peak
// if its pad is not noisy, its 3 x 3 block has enough charge, and a valley parts it from each higher maximum
// nearby. Barriers separate these steps. The threads list the maxima in any order, which is harmless, since
// each is judged from the map alone and marked in its own digit.
#include "clusterer/steps.hpp"

namespace driftline::clusterer {
namespace {

/// A cell of the map holds a charge, and this bit if it is a local maximum.
constexpr int peak_bit = 1 << 15, height_mask = peak_bit - 1;

/// A peak looks this far for a higher one.
constexpr int rival_pads = 2, rival_bins = 3;

static_assert(sharing_bins + rival_bins + 1 <= tile_halo);

/// The depth of a valley, relative to its peak, is a fixed-point number with these bits.
constexpr int valley_bits = 10, valley_unit = 1 << valley_bits;

/// The cells of `N` successive pads in each lane.
template <int N>
struct Pads {
  Ints cell[N];

  /// `middle` is where `places` count from. A host loads a whole run at once, and may read past its end.
  KOKKOS_FORCEINLINE_FUNCTION Pads(const uint16_t* middle, const Apart<int32_t>& places) {
    const auto first = [&](int l) { return middle + places[l] - N / 2; };
    const auto unpack = [&](const Words* words) {
      for (int k = 0; k < N; ++k) cell[k] = convert<int32_t>(words[k / 2] >> 16 * (k % 2) & 0xFFFFU);
    };
    if constexpr (lane_count == 1) {
      for (int k = 0; k < N; ++k) cell[k] = first(0)[k];
    } else if constexpr (N <= 4) {
      const WordPairs four = pairs_of([&](int l) {
        uint64_t bytes = 0;
        __builtin_memcpy(&bytes, first(l), sizeof bytes);
        return bytes;
      });
      const Words words[] = {four.low, four.high};
      unpack(words);
    } else {
      using Eight = std::array<uint16_t, 8>;
      unpack(quads_of([&](int l) -> const Eight& { return *reinterpret_cast<const Eight*>(first(l)); }).word);
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION Ints operator[](int dp) const { return cell[dp + N / 2]; }
};

/// Ties go to the later pad, then the later bin, so no two maxima touch.
KOKKOS_FORCEINLINE_FUNCTION Mask is_maximum(const TileMap<uint16_t>& map, DigitLanes digits, int least) {
  const Apart<int32_t> places(map.places(digits));
  const Pads<3> early(map.at(-1, 0), places);
  const Pads<3> same(map.at(0, 0), places);
  const Pads<3> late(map.at(1, 0), places);
  const Ints earlier = math::max(math::max(early[-1], same[-1]), math::max(late[-1], early[0]));
  const Ints later = math::max(math::max(early[1], same[1]), math::max(late[1], late[0]));
  return same[0] >= math::max(math::max(earlier, later + 1), least);
}

using RivalPads = Pads<2 * rival_pads + 1>;

/// Whether a higher maximum lies on one side in time (`way` is -1 or 1) or in the same bin (0), with no cell
/// below `valley` on the way to it. `next` has the pads one bin that way. `height` has the peak bit, so that
/// only another maximum can exceed it.
KOKKOS_FORCEINLINE_FUNCTION Mask is_ripple(const TileMap<uint16_t>& map, const Apart<int32_t>& places,
                                           int way, const RivalPads& next, Ints height, Ints valley) {
  static_assert(rival_pads == 2 && rival_bins == 3);
  const auto joins = [&](Ints cell) { return (cell & height_mask) >= valley; };
  Mask ripple = (next[-2] > height && joins(next[-1])) || (next[2] > height && joins(next[1]));
  if (way == 0) return ripple;
  const RivalPads second(map.at(2 * way, 0), places);
  const RivalPads third(map.at(3 * way, 0), places);
  DRIFTLINE_UNROLL
  for (int dp = -1; dp <= 1; ++dp) {
    const auto has_rival = [&](const RivalPads& pads) { return math::max(pads[dp], pads[2 * dp]) > height; };
    ripple = ripple || (joins(next[dp]) && (has_rival(second) || (joins(second[dp]) && has_rival(third))));
  }
  return ripple;
}

struct FindPeaks {
  TileRuns runs;
  Geometry geometry;
  EventStack stack;
  ConstSpan<uint8_t> noisy;
  int min_peak, min_charge, valley_depth;
  int valley_ratio;  ///< A valley is below this many 1/1024 of the peak.
  Span<uint64_t> counts;

  static size_t scratch_bytes(int n_pads) {
    return TileMap<uint16_t>::bytes(n_pads) +
           Team::bytes<uint32_t>(most_maxima(n_pads, tile_span) + lane_count) + Team::bytes<int>(2);
  }

  /// A few digits of noise are ruled out by one thread, without a map.
  KOKKOS_FUNCTION bool may_have_peak(ConstSpan<TileDigit> digits) const {
    constexpr int few = 12;
    if (digits.size() > few) return true;
    const auto n = static_cast<int>(digits.size());
    for (int i = 0; i < n; ++i) {
      const TileDigit own = digits[i];
      if (own.adc() < min_peak) continue;
      int charge = 0;
      for (int k = 0; k < n; ++k) {
        const TileDigit other = digits[k];
        charge += math::abs(other.bin() - own.bin()) <= 1 && math::abs(other.pad() - own.pad()) <= 1
                      ? other.adc()
                      : 0;
      }
      if (charge > min_charge) return true;
    }
    return false;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int row = runs.row(team);
    const TileMap<uint16_t> map(team, geometry.n_pads[row]);
    auto* maxima = team.scratch<uint32_t>(most_maxima(geometry.n_pads[row], tile_span) + lane_count);
    int* tally = team.scratch<int>(2);  // The maxima, and the tile's own peaks.
    bool is_clear = false;
    runs.each(
        team, [&](ConstSpan<TileDigit> digits) { return may_have_peak(digits); },
        [&](const TileTask& task) {
          if (!is_clear) {
            map.clear(team);
            team.barrier();
          }
          is_clear = true;
          search(team, task, row, map, maxima, tally);
        });
  }

  /// Of maxima. One on a noisy pad lacks the peak bit.
  KOKKOS_FORCEINLINE_FUNCTION Mask are_peaks(const TileMap<uint16_t>& map, DigitLanes maxima) const {
    const Mask wanted = maxima.owned(sharing_bins);
    if (!any_lane(wanted)) return wanted;
    const Apart<int32_t> places(pick(wanted, map.places(maxima), tile_halo * map.stride()));
    const Ints height = maxima.adc() + peak_bit;
    const Ints valley = math::min(maxima.adc() - valley_depth,
                                  (maxima.adc() * valley_ratio + (valley_unit - 1)) >> valley_bits);
    Mask peaks = wanted;
    Ints charge = -peak_bit;  // Of the 3 x 3 block. Maxima do not touch, so only its own has the bit.
    DRIFTLINE_UNROLL
    for (int way = -1; way <= 1; ++way) {
      const RivalPads next(map.at(way, 0), places);
      charge += next[-1] + next[0] + next[1];
      peaks = peaks && (way != 0 || next[0] == height) && !is_ripple(map, places, way, next, height, valley);
    }
    return peaks && charge > min_charge;
  }

  /// It leaves the map empty, as it finds it.
  KOKKOS_FORCEINLINE_FUNCTION void search(const Team& team, const TileTask& task, int row,
                                          const TileMap<uint16_t>& map, uint32_t* maxima, int* tally) const {
    const Span<TileDigit> digits = task.digits;
    const auto n_digits = static_cast<int>(digits.size());
    if (team.rank() == 0) tally[0] = tally[1] = 0;
    const TeamDigits all(team, digits);
    all.each([&](int, DigitLanes some, Mask) { map.set(some, some.adc()); });
    team.barrier();

    const int64_t event = stack.event_at(int64_t{task.slab.block} * tile_bins);
    const uint8_t* noisy_pad =
        &noisy[((event * geometry.n_sectors() + task.slab.sector) * geometry.n_rows + row) *
               geometry.max_pads];
    Team::List<uint32_t> list(maxima, tally[0]);
    all.each([&](int first, DigitLanes some, Mask real) {
      list.push_where(real && is_maximum(map, some, min_peak), first);
    });
    const int n_maxima = list.close(team);  // All have compared plain charges before any bit is set.
    for (int k = team.rank(); k < n_maxima; k += team.size()) {
      const TileDigit digit = digits[maxima[k]];
      if (noisy_pad[digit.pad()] == 0) *map.at(digit) |= peak_bit;
    }
    team.barrier();

    int n_owned = 0;
    team.in_lanes(n_maxima, [&](int first, Mask real) {
      const Apart<uint32_t> index(load_listed(maxima, first, real));
      const DigitLanes some(digits, index);
      const Mask peaks = are_peaks(map, some);
      if (!any_lane(peaks)) return;
      for (int l = 0; l < lane_count; ++l) digits[index[l]].mark_peak((lane_bits(peaks) >> l & 1) != 0);
      n_owned += math::popcount(lane_bits(peaks && real && some.owned()));
    });
    if (n_owned > 0) Team::fetch_add(tally[1], n_owned);
    team.barrier();
    if (team.rank() == 0) counts[task.rank] = tally[1];
    if (policies::device_is_host && !map.is_sparse(n_digits)) return map.clear(team);
    all.each([&](int, DigitLanes some, Mask) { map.set(some, 0); });
  }
};

}  // namespace

void find_peaks(const Context& context, const DigitTiles& tiles, ConstSpan<uint8_t> noisy,
                Span<uint64_t> counts) {
  const ClustererSettings& settings = context.settings.clusterer;
  FindPeaks find{{tiles, context.geometry.n_rows, {}, {}},
                 context.geometry,
                 context.stack,
                 noisy,
                 quarters(settings.min_peak),
                 quarters(settings.min_charge),
                 quarters(settings.valley_depth),
                 static_cast<int>(std::lround(valley_unit * (1 - settings.valley_fraction))),
                 counts};
  for (const RowGroup& group : row_groups(context.detector)) {
    find.runs.group = group;
    launch_teams<Kernel::find_peaks>(context.exec, "clusterer::find_peaks", find.runs.n_teams(),
                                     find.runs.scratch_bytes() + FindPeaks::scratch_bytes(group.max_pads),
                                     find);
  }
}

}  // namespace driftline::clusterer
