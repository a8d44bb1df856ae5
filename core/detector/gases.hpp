// Gases by name, and how they slow particles down.
#pragma once

#include "core/detector/detector.hpp"

namespace driftline {

/// From a name such as "D2", "P10" or "Ar:CF4:iC4H10 95:3:2", at a pressure in bar and a temperature in
/// kelvin. Its diffusion depends on the fields too, and is left at 0. Throws an Error that lists the names.
Gas gas_named(const std::string& name, double pressure, double temperature);

/// The mean loss of energy in GeV/cm, down to rest.
double stopping_power(const Gas& gas, Species species, double beta_gamma);

}  // namespace driftline
