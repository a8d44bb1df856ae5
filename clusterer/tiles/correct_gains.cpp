// Divides each digit by its pad's gain, and silences the dead pads. The table holds inverse gains as
// fixed-point numbers, with 0 for a dead pad, so it is one integer product, rounded to nearest. One team
// takes a tile, and each thread changes its own digits in place.
#include "clusterer/steps.hpp"

namespace driftline::clusterer {
namespace {

struct CorrectGains {
  DigitTiles tiles;
  PadTable<uint16_t> inverse_gain;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int n_rows = inverse_gain.n_rows;
    const uint16_t* factors =
        inverse_gain.row(tiles.slabs[team.item() / n_rows].sector, team.item() % n_rows);
    const Span<TileDigit> digits = tiles.tile(team.item());
    for (int i = team.rank(); i < digits.size(); i += team.size()) {
      const int adc = digits[i].adc();
      const int factor = factors[digits[i].pad()];
      const int corrected = (adc * factor + Conditions::unit_factor / 2) / Conditions::unit_factor;
      // Saturation is the electronics' doing, so a gain neither makes nor hides it.
      digits[i].set_adc(adc >= saturated_adc && factor > 0 ? adc : math::min(corrected, saturated_adc - 1));
    }
  }
};

}  // namespace

void correct_gains(const Context& context, const DigitTiles& tiles) {
  if (context.conditions.inverse_gain.empty()) return;
  launch_teams<Kernel::whole_path>(context.exec, "clusterer::correct_gains", tiles.n_tiles(), 0,
                                   CorrectGains{tiles, context.conditions.inverse_gain});
}

}  // namespace driftline::clusterer
