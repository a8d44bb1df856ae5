#include "io/csv/tube_map.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/ranges.h>
#include "core/input/listed.hpp"
#include "io/csv/csv.hpp"
#include "io/csv/units.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

constexpr size_t n_tube_columns = 10;
constexpr std::array<const char*, n_tube_columns> tube_columns = {
    "tube", "layer", "sector", "x", "y", "z", "dx", "dy", "dz", "half_length"};
using TubeLine = std::array<double, n_tube_columns>;

TubeLine line_of(const Tube& tube) {
  const auto& [number, layer, sector, centre, direction, half_length] = tube;
  return {1.0 * number, 1.0 * layer,  1.0 * sector, centre[0],    centre[1],
          centre[2],    direction[0], direction[1], direction[2], half_length};
}

Tube tube_of(const TubeLine& line) {
  const double sign = line[8] < 0 ? -1 : 1;
  return {static_cast<int>(whole_number("tube", line[0], 1, max_tubes)),
          static_cast<int>(whole_number("layer", line[1], 0, max_straw_layers - 1)),
          static_cast<int>(whole_number("sector", line[2], 0, 255)),
          {line[3], line[4], line[5]},
          {sign * line[6], sign * line[7], sign * line[8]},
          line[9]};
}

Tubes checked(Tubes tubes) {
  std::sort(tubes.begin(), tubes.end(), [](const Tube& a, const Tube& b) { return a.number < b.number; });
  check_tubes(tubes);
  return tubes;
}

std::string plain_heading(const std::string& heading) { return split_any_unit(heading).name; }

/// What turns the unit of a position or of the half length into cm. The other columns have none.
double factor_to_cm(const std::string& heading) {
  const auto [name, unit_name] = split_any_unit(heading);
  if (unit_name.empty() || (name.size() > 1 && name != "half_length")) return 1;
  const std::optional<Unit> unit = find_unit(unit_name);
  if (!unit || unit->quantity != Quantity::length)
    throw Error("the unit of '{}' is not cm, mm or m", heading);
  return unit->factor;
}

}  // namespace

Tubes read_tube_map(const std::string& path) {
  const InputFile file(path);
  const std::optional<CsvHeader> header = find_header(file, [](const std::string& name) {
    return std::find(tube_columns.begin(), tube_columns.end(), plain_heading(name)) != tube_columns.end();
  });
  Fields names = header ? header->names : Fields();
  std::transform(names.begin(), names.end(), names.begin(), plain_heading);
  std::array<size_t, n_tube_columns> places{};
  TubeLine factors{};
  for (size_t k = 0; k < n_tube_columns; ++k) {
    if (const auto count = std::count(names.begin(), names.end(), tube_columns[k]); count != 1) {
      throw Error("{}: it has {} named {}; a tube map has {}, with lengths in cm", path,
                  count == 0 ? "no column" : "several columns", tube_columns[k],
                  fmt::join(tube_columns, ", "));
    }
    places[k] = std::find(names.begin(), names.end(), tube_columns[k]) - names.begin();
    factors[k] = within(path, [&] { return factor_to_cm(header->names[places[k]]); });
  }
  Tubes tubes;
  each_record(file, *header, [&](uint32_t /*line*/, const Fields& fields) {
    if (tubes.size() == max_tubes) throw Error("a tube map has at most {} tubes", max_tubes);
    TubeLine line{};
    for (size_t k = 0; k < n_tube_columns; ++k) {
      const std::string& field = field_at(fields, places[k]);
      line[k] = to_number(field).value_or(NAN) * factors[k];
      if (!std::isfinite(line[k]))
        throw Error("{} is '{:.60}', which is not a number", tube_columns[k], field);
    }
    tubes.push_back(tube_of(line));
  });
  return within(path, [&] { return checked(std::move(tubes)); });
}

void apply_tube_map(const std::string& path, Detector& detector) {
  if (path.empty()) return;
  if (!detector.has_straws()) throw Error("`tube_map` is for straw tubes, and {} is a TPC", detector.name);
  detector.tubes = read_tube_map(path);
}

std::string tube_map_text(const Tubes& tubes) {
  std::string text = fmt::format("{}\n", fmt::join(tube_columns, ","));
  for (const Tube& tube : tubes) text += fmt::format("{:.8g}\n", fmt::join(line_of(tube), ","));
  return text;
}

Tubes read_tubes(const Group& table) {
  std::vector<TubeLine> lines;
  for (size_t k = 0; k < n_tube_columns; ++k) {
    std::vector<double> column;
    table.dataset(tube_columns[k]).read(column, max_tubes);
    if (k == 0) lines.resize(column.size());
    if (column.size() != lines.size()) throw Error("its columns differ in length");
    for (size_t i = 0; i < lines.size(); ++i) lines[i][k] = column[i];
  }
  Tubes tubes(lines.size());
  std::transform(lines.begin(), lines.end(), tubes.begin(), tube_of);
  return checked(std::move(tubes));
}

void write_tubes(const Group& table, const Tubes& tubes) {
  for (size_t k = 0; k < n_tube_columns; ++k) {
    std::vector<double> column(tubes.size());
    std::transform(tubes.begin(), tubes.end(), column.begin(),
                   [&](const Tube& tube) { return line_of(tube)[k]; });
    if (k < 3) {
      table.write<uint16_t>(tube_columns[k], column, {column.size()});
    } else {
      table.write<double>(tube_columns[k], column, {column.size()});
    }
  }
}

}  // namespace driftline::io
