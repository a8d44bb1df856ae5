// The units that people give in the headings of columns.
#pragma once

#include <optional>
#include <string>

namespace driftline::io {

enum class Quantity { length, field, time_bin, time, angle };

struct Unit {
  Quantity quantity;
  double factor;  ///< To cm, kG, time bins, ns or radians.
};

/// All names here are in lower case.
std::optional<Unit> find_unit(const std::string& name);

struct Heading {
  std::string name, unit;
};

/// Such as "x (mm)" or "x [mm]", with any unit.
Heading split_unit(const std::string& heading);

/// The same, and also "x_mm", "x/mm" or "x in mm", with a unit that is known.
Heading split_any_unit(const std::string& heading);

}  // namespace driftline::io
