// Pads that fire too often to be believed, judged over the whole frame. The same pass notes where signals
// saturate.
//
// A pad is noisy if it has charge in too large a part of the frame, or in every bin of too many successive
// tiles, unless it ever has a high charge. One team takes a row of a sector, and goes through its tiles in
// order of time. Its threads count each pad's digits with atomic additions of integers, whose order does not
// matter.
#include "clusterer/steps.hpp"

namespace driftline::clusterer {
namespace {

struct PadHistory {
  uint32_t in_tile;     ///< Bins with charge in the tile at hand, and `loud` for each high one.
  uint32_t total;       ///< Bins with charge so far.
  uint32_t full_tiles;  ///< Tiles in succession, up to this one, with charge in every bin.
  uint16_t long_run, exempt;
};
/// Above any count of bins, so that one atomic addition counts both a digit and whether it is high.
constexpr uint32_t loud = 1U << 16;

struct JudgePads {
  DigitTiles tiles;
  Geometry geometry;
  uint32_t noisy_total, noisy_tiles;
  int exemption;
  Span<uint8_t> noisy, has_saturated;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int sector = team.item() / geometry.n_rows;
    const int row = team.item() % geometry.n_rows;
    const int n_pads = geometry.n_pads[row];
    auto* pads = team.scratch<PadHistory>(n_pads);
    for (int pad = team.rank(); pad < n_pads; pad += team.size()) pads[pad] = {};

    for (int64_t slab = tiles.sector_slabs[sector]; slab < tiles.sector_slabs[sector + 1]; ++slab) {
      const Span<TileDigit> digits = tiles.tile(slab * geometry.n_rows + row);
      if (policies::device_is_host && slab + 1 < tiles.slabs.size()) {
        const Span<TileDigit> next = tiles.tile((slab + 1) * geometry.n_rows + row);
        constexpr int line_digits = 16;  // In a cache line of 64 bytes.
        for (int64_t i = 0; i < next.size(); i += line_digits) prefetch(&next[i]);
      }
      team.barrier();
      int highest = 0;
      for (int64_t i = team.rank(); i < digits.size(); i += team.size()) {
        const TileDigit digit = digits[i];
        highest = math::max(highest, digit.adc());
        const uint32_t step = 1 + loud * static_cast<uint32_t>(digit.adc() >= exemption);
        Team::fetch_add(pads[digit.pad()].in_tile, step * static_cast<uint32_t>(digit.owned()));
      }
      // Whoever else writes here writes the same.
      if (highest >= saturated_adc) has_saturated[slab * geometry.n_rows + row] = 1;
      team.barrier();
      const bool follows = slab > 0 && tiles.slabs[slab - 1].block + 1 == tiles.slabs[slab].block;
      for (int pad = team.rank(); pad < n_pads; pad += team.size()) {
        PadHistory& history = pads[pad];
        const uint32_t bins = history.in_tile % loud;
        history.total += bins;
        history.full_tiles = bins >= tile_bins ? (follows ? history.full_tiles : 0) + 1 : 0;
        if (history.full_tiles >= noisy_tiles) history.long_run = 1;
        if (history.in_tile >= loud) history.exempt = 1;
        history.in_tile = 0;
      }
    }
    for (int pad = team.rank(); pad < n_pads; pad += team.size()) {
      const PadHistory& history = pads[pad];
      noisy[int64_t{team.item()} * geometry.max_pads + pad] =
          history.exempt == 0 && (history.total >= noisy_total || history.long_run != 0);
    }
  }
};

}  // namespace

Survey survey_pads(const Context& context, const DigitTiles& tiles, Arena& arena) {
  const Geometry& geometry = context.geometry;
  const ClustererSettings& settings = context.settings.clusterer;
  // One cluster can fill half of a very short frame, so a noisy pad has at least half a tile of charge.
  const double noisy_total = std::max(
      std::ceil(settings.noisy_fraction * static_cast<double>(context.frame.n_time_bins)), tile_bins / 2.0);
  const JudgePads judge{tiles,
                        geometry,
                        static_cast<uint32_t>(noisy_total),
                        static_cast<uint32_t>(settings.noisy_run / tile_bins),
                        quarters(settings.noisy_exemption),
                        arena.take<uint8_t>(int64_t{geometry.n_sector_rows()} * geometry.max_pads),
                        filled(context.exec, arena, tiles.n_tiles(), uint8_t{0})};
  launch_teams<Kernel::noisy_pads>(context.exec, "clusterer::judge_pads", geometry.n_sector_rows(),
                                   Team::bytes<PadHistory>(geometry.max_pads), judge);
  return {judge.noisy, judge.has_saturated};
}

}  // namespace driftline::clusterer
