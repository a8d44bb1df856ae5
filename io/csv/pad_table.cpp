#include "io/csv/pad_table.hpp"

#include <algorithm>
#include <cmath>

#include "core/input/listed.hpp"
#include "io/config/chamber_file.hpp"
#include "io/csv/list_columns.hpp"

namespace driftline::io {
namespace {

constexpr std::pair<const char*, float ListedPad::*> stored_columns[] = {
    {"u", &ListedPad::u}, {"v", &ListedPad::v}, {"width", &ListedPad::width}, {"height", &ListedPad::height}};

float checked_length(const char* name, double value, double least) {
  constexpr double most = 2000;
  if (!(value >= least * most && value <= most))
    throw Error("{} is {} cm, but must be from {} to {}", name, value, least * most, most);
  return static_cast<float>(value);
}

ListedPad checked_pad(double channel, double u, double v, double width, double height) {
  return {static_cast<uint32_t>(whole_number("channel", channel, 0, UINT32_MAX)),
          checked_length("a place", u, -1), checked_length("a place", v, -1),
          checked_length("width", width, 0), checked_length("height", height, 0)};
}

}  // namespace

std::vector<ListedPad> read_pad_table(const std::string& path, int axis) {
  const InputFile file(path);
  ListColumns columns(file, {});
  const column::Name channel = columns.has(column::channel) ? column::channel : column::pad;
  const column::Name u = axis == 0 ? column::y : column::x;
  const column::Name v = axis == 2 ? column::y : column::z;
  if (!columns.lacking({channel, u, v}).empty())
    throw Error("{}: a table of pads has the columns channel, {} and {}, and may have width and height", path,
                "xyz"[u], "xyz"[v]);
  columns.check_headings({channel, u, v, column::width, column::height});
  std::vector<ListedPad> pads;
  each_record(file, columns.header(), [&](uint32_t line, const Fields& fields) {
    if (pads.size() == max_listed_pads) throw Error("a table has at most {} pads", max_listed_pads);
    const auto required = [&](column::Name name) { return columns.required(name, line, fields); };
    const auto optional = [&](column::Name name) { return columns.optional(name, line, fields).value_or(0); };
    pads.push_back(checked_pad(required(channel), required(u), required(v), optional(column::width),
                               optional(column::height)));
  });
  columns.check_decimal_mark();
  if (pads.empty()) throw Error("{}: it has a header, but no lines below it", path);
  return pads;
}

void apply_pad_table(const std::string& path, Detector& detector) {
  if (path.empty() || !detector.chamber) return;
  const StoredPads own = detector.chamber->pad_tables;
  bool used = false;
  if (detector.is_described()) {
    detector = parse_detector(
        detector.description.empty() ? built_in_description(detector.name) : detector.description,
        detector.name, [&](size_t module, const std::string& file, int axis) {
          used = used || file.empty();
          return file.empty() ? read_pad_table(path, axis) : own[module];
        });
  }
  if (!used) throw Error("`pad_map` is for a module without pads, and {} has none", detector.name);
}

StoredPads read_pads(const Group& tables) {
  StoredPads modules;
  for (const std::string& name : tables.members()) {
    const auto module =
        static_cast<size_t>(whole_number("a module", std::strtod(name.c_str(), nullptr), 0, max_modules - 1));
    modules.resize(std::max(modules.size(), module + 1));
    const Group table = tables.group(name);
    std::vector<double> columns[1 + std::size(stored_columns)];
    for (size_t k = 0; k < std::size(columns); ++k) {
      table.dataset(k == 0 ? "channel" : stored_columns[k - 1].first).read(columns[k], max_listed_pads);
      if (columns[k].size() != columns[0].size()) throw Error("its columns differ in length");
    }
    for (size_t i = 0; i < columns[0].size(); ++i)
      modules[module].push_back(
          checked_pad(columns[0][i], columns[1][i], columns[2][i], columns[3][i], columns[4][i]));
  }
  return modules;
}

void write_pads(const Group& root, const StoredPads& tables) {
  for (size_t module = 0; module < tables.size(); ++module) {
    const std::vector<ListedPad>& pads = tables[module];
    if (pads.empty()) continue;
    if (!root.has("pads")) root.create_group("pads");
    const Group table = root.group("pads").create_group(std::to_string(module));
    std::vector<double> values(pads.size());
    std::transform(pads.begin(), pads.end(), values.begin(),
                   [](const ListedPad& pad) { return pad.channel; });
    table.write<uint32_t>("channel", values, {values.size()});
    for (const auto& column : stored_columns) {
      std::transform(pads.begin(), pads.end(), values.begin(),
                     [&](const ListedPad& pad) { return pad.*column.second; });
      table.write<float>(column.first, values, {values.size()});
    }
  }
}

}  // namespace driftline::io
