#include "io/csv/units.hpp"

#include <cmath>
#include <string_view>

#include "io/files/text.hpp"

namespace driftline::io {
namespace {

struct Spellings {
  std::string_view names;  ///< Between bars.
  Unit unit;
};

constexpr Spellings known_units[] = {
    {"|cm|centimeter|centimeters|centimetre|centimetres|", {Quantity::length, 1}},
    {"|mm|millimeter|millimeters|millimetre|millimetres|", {Quantity::length, 0.1}},
    {"|m|meter|meters|metre|metres|", {Quantity::length, 100}},
    {"|um|\u00B5m|\u03BCm|micron|microns|", {Quantity::length, 1e-4}},
    {"|kg|kgs|kgauss|kilogauss|", {Quantity::field, 1}},
    {"|t|tesla|", {Quantity::field, 10}},
    {"|mt|millitesla|", {Quantity::field, 0.01}},
    {"|g|gs|gauss|", {Quantity::field, 0.001}},
    {"|bin|bins|time bin|time bins|timebin|timebins|tb|bucket|buckets|time bucket|time "
     "buckets|sample|samples|"
     "tick|ticks|",
     {Quantity::time_bin, 1}},
    {"|ps|", {Quantity::time, 1e-3}},
    {"|ns|nsec|nanoseconds|", {Quantity::time, 1}},
    {"|us|\u00B5s|\u03BCs|usec|microseconds|", {Quantity::time, 1e3}},
    {"|ms|", {Quantity::time, 1e6}},
    {"|s|sec|seconds|", {Quantity::time, 1e9}},
    {"|rad|radians|", {Quantity::angle, 1}},
    {"|deg|degrees|", {Quantity::angle, M_PI / 180}},
};

}  // namespace

std::optional<Unit> find_unit(const std::string& name) {
  for (const auto& [names, unit] : known_units) {
    if (names.find('|' + name + '|') != std::string_view::npos) return unit;
  }
  return std::nullopt;
}

Heading split_unit(const std::string& heading) {
  const size_t open = heading.find_first_of("([");
  if (open == std::string::npos || (heading.back() != ')' && heading.back() != ']')) return {heading, ""};
  return {trimmed(heading.substr(0, open)), trimmed(heading.substr(open + 1, heading.size() - open - 2))};
}

Heading split_any_unit(const std::string& heading) {
  if (Heading bracketed = split_unit(heading); !bracketed.unit.empty()) return bracketed;
  // R turns "x (mm)" into "x..mm.".
  const std::string text = heading.substr(0, heading.find_last_not_of('.') + 1);
  constexpr const char* joints = "_/ .,";
  const size_t joint = text.find_last_of(joints);
  if (joint == std::string::npos || joint == 0) return {heading, ""};
  const std::string unit = text.substr(joint + 1);
  // x_m is as likely to be measured as in metres, and time_s to be a start.
  const bool doubtful = unit.size() == 1 && unit != "t" && text[joint] == '_';
  if (doubtful || !find_unit(unit)) return {heading, ""};
  std::string name = text.substr(0, text.find_last_not_of(joints, joint) + 1);
  if (name.size() > 3 && (ends_with(name, " in") || ends_with(name, "_in"))) name.resize(name.size() - 3);
  return {name, unit};
}

}  // namespace driftline::io
