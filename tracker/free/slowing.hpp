// Carries a filter against the flight of a particle that slows down. Going backwards the particle gains
// momentum, which is stable even from rest. Scattering and the change of the turn are taken along a
// reference: a particle of the species that has a given range left. The fitted turn's difference from the
// reference's is carried linearly. Two particles keep their difference in range, so that of their momenta
// goes as dp/ds.
#pragma once

#include "core/base/physics.hpp"
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {

/// The formula's own error, and straggling, as a fraction of the change of the turn.
inline constexpr float loss_error = 0.1F;

class Slowing {
 public:
  /// `sign` is that of the turn in the filter's own direction.
  KOKKOS_FUNCTION Slowing(const RangeTable& table, float radiation_length, float bz, float sign, float range)
      : table_(table),
        radiation_length_(radiation_length),
        turn_times_momentum_(sign * math::fabs(static_cast<float>(bend_per_kg) * bz) *
                             static_cast<float>(table.species.charge)),
        range_(range),
        now_(table.at(range)) {}

  KOKKOS_FUNCTION float range() const { return range_; }
  KOKKOS_FUNCTION float turn() const { return turn_times_momentum_ / now_.momentum; }

  /// The turn changes in the middle of each step.
  KOKKOS_FUNCTION void advance(Filter& filter, float path, float longest_step) {
    constexpr float most_steps = 64;
    const int steps = 1 + static_cast<int>(math::clamp(math::fabs(path) / longest_step, 0.0F, most_steps));
    for (int i = 0; i < steps; ++i) step(filter, path / static_cast<float>(steps));
  }

 private:
  KOKKOS_FUNCTION void step(Filter& filter, float path) {
    range_ += math::max(path, 0.0F);
    const RangeTable::State next = table_.at(range_);
    const float before = turn();
    const float factor = math::square(now_.momentum / next.momentum) * next.slope / now_.slope;
    const float p = (now_.momentum + next.momentum) / 2;
    now_ = next;
    const float mass = table_.species.mass;
    const float scattering = highland_constant * static_cast<float>(table_.species.charge) / (p * p);
    const float change = turn() - before;
    const Noise noise{scattering * scattering * (p * p + mass * mass) / radiation_length_,
                      path > 0 ? math::square(loss_error * change / path) * range_ : 0};
    const float off = filter.helix.turn - before;
    const float half = math::sqrt(factor);
    filter.change_turn(before + change / 2 + half * off, half);
    filter.advance(path, noise);
    filter.change_turn(turn() + factor * off, half);
  }

  const RangeTable& table_;
  float radiation_length_, turn_times_momentum_, range_;
  RangeTable::State now_;
};

/// A track's likeliest fit, carried on against its flight to where it passes a point.
KOKKOS_INLINE_FUNCTION Filter carry_upstream(const Fits& fits, int64_t path, Vec point, const Scales& scales,
                                             float radiation_length, float bz) {
  const Fitted& fitted = fits.best(path);
  Filter filter = fitted.filter;
  if (fits.species.empty()) {
    filter.advance(filter.helix.path_to(point), scales.noise(filter.helix.turn));
  } else {
    Slowing(fits.species[fits.likeliest(path)], radiation_length, bz, filter.helix.turn < 0 ? -1 : 1,
            fitted.range)
        .advance(filter, filter.helix.path_to(point), 4 * scales.step);
  }
  return filter;
}

}  // namespace driftline::tracker::free
