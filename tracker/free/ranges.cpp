#include "tracker/free/ranges.hpp"

#include "core/detector/gases.hpp"

namespace driftline::tracker::free {

RangeTable make_range_table(const Gas& gas, Species species) {
  RangeTable table{species, {}, {}};
  const double factor = std::pow(RangeTable::fastest / RangeTable::slowest, 1.0 / (RangeTable::n_knots - 1));
  const auto energy = [&](double beta_gamma) {
    return species.mass * std::sqrt(1 + beta_gamma * beta_gamma);
  };
  double beta_gamma = RangeTable::slowest;
  double range = 0;
  for (int k = 0; k < RangeTable::n_knots; ++k, beta_gamma *= factor) {
    table.momentum[k] = static_cast<float>(species.mass * beta_gamma);
    table.range[k] = static_cast<float>(range);
    range += (energy(beta_gamma * factor) - energy(beta_gamma)) /
             stopping_power(gas, species, beta_gamma * std::sqrt(factor));
  }
  return table;
}

}  // namespace driftline::tracker::free
