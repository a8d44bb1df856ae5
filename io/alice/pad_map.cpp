// The electronics map: which pad each channel of each link reads.
#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>

#include <fmt/ranges.h>
#include "io/alice/pages.hpp"
#include "io/config/detector_file.hpp"
#include "io/csv/csv.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

enum Column { card, chip, channel, row, pad, n_columns };
using Line = std::array<int, n_columns>;
using Columns = std::array<size_t, n_columns>;

constexpr std::array<const char*, n_columns> column_names = {"fec", "sampa", "channel", "row", "pad"};
constexpr Columns table_columns = {9, 12, 13, 1, 2};
constexpr const char* table_files[] = {"TABLE-IROC.txt", "TABLE-OROC1.txt", "TABLE-OROC2.txt",
                                       "TABLE-OROC3.txt"};

bool is_column_name(const std::string& name) {
  return std::find(column_names.begin(), column_names.end(), name) != column_names.end();
}

std::optional<Columns> find_columns(const Fields& names) {
  Columns columns{};
  for (int i = 0; i < n_columns; ++i) {
    columns[i] = std::find(names.begin(), names.end(), column_names[i]) - names.begin();
    if (columns[i] == names.size()) return std::nullopt;
    if (std::count(names.begin(), names.end(), column_names[i]) > 1)
      throw Error("two columns are named {}", column_names[i]);
  }
  return columns;
}

Line parse(const Fields& fields, const Columns& columns) {
  Line line{};
  for (int i = 0; i < n_columns; ++i) {
    const std::string& field = field_at(fields, columns[i]);
    const double value = to_number(field).value_or(-1);
    if (!(value >= 0 && value < 256) || value != std::floor(value))
      throw Error("{} is '{}', not a whole number from 0 to 255", column_names[i], field);
    line[i] = static_cast<int>(value);
  }
  return line;
}

class Wiring {
 public:
  void read(const InputFile& file, const CsvHeader& header, const Columns& columns) {
    each_record(file, header, [&](uint32_t /*line*/, const Fields& fields) { add(parse(fields, columns)); });
  }

  PadMap by_link() const {
    // A link reads half of each of these chips: its channels go round them in pairs.
    constexpr int chips[] = {0, 0, 1, 1, 2, 3, 3, 4, 4, 2};
    constexpr int halves[] = {0, 16, 0, 16, 0, 0, 16, 0, 16, 16};
    PadMap map;
    map.assign(size_t{readout::n_regions} * readout::most_links * readout::link_channels, PadAddress{});
    for (int number = 0; number < readout::n_regions; ++number) {
      const readout::Region& region = readout::regions[number];
      for (int i = 0; i < region.n_links * readout::link_channels; ++i) {
        const int c = i % readout::link_channels;
        const int k = c % 10 / 2 + 5 * (number % 2);
        const std::array<int, 3> key{region.first_card + i / readout::link_channels, chips[k],
                                     halves[k] + c % 2 + 2 * (c / 10)};
        const auto found = pads_.find(key);
        if (found == pads_.end())
          throw Error("it lacks fec {}, sampa {}, channel {}", key[0], key[1], key[2]);
        map[number * readout::most_links * readout::link_channels + i] = found->second;
      }
    }
    return map;
  }

 private:
  void add(const Line& line) {
    if (line[row] >= detector_.n_rows() || line[pad] >= detector_.rows[line[row]].n_pads) {
      throw Error("{} has no row {}, pad {}", detector_.name, line[row], line[pad]);
    }
    if (!seen_.insert(line[row] << 8 | line[pad]).second)
      throw Error("row {}, pad {} is given twice", line[row], line[pad]);
    const PadAddress address{static_cast<uint8_t>(line[row]), static_cast<uint8_t>(line[pad])};
    if (!pads_.insert({{line[card], line[chip], line[channel]}, address}).second) {
      throw Error("fec {}, sampa {}, channel {} is given twice", line[card], line[chip], line[channel]);
    }
  }

  Detector detector_ = built_in_detector(page_detector);
  std::map<std::array<int, 3>, PadAddress> pads_;
  std::set<int> seen_;
};

}  // namespace

PadMap read_pad_map(const std::string& path) {
  Wiring wiring;
  if (std::filesystem::is_directory(path)) {
    for (const char* name : table_files)
      wiring.read((std::filesystem::path(path) / name).string(), {}, table_columns);
  } else {
    const InputFile file(path);
    const CsvHeader header = find_header(file, is_column_name).value_or(CsvHeader{});
    const std::optional<Columns> columns =
        within(fmt::format("{}, line {}", path, header.line), [&] { return find_columns(header.names); });
    if (!columns) throw Error("{}: no line names the columns {}", path, fmt::join(column_names, ", "));
    wiring.read(file, header, *columns);
  }
  return within(path, [&] { return wiring.by_link(); });
}

}  // namespace driftline::io
