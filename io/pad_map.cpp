// The electronics map: which pad each channel of each link reads.
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <filesystem>
#include <map>
#include <set>
#include <sstream>

#include "io/pages.hpp"

namespace driftline::io {
namespace {

/// A sector's map is 14,560 short lines.
constexpr size_t max_file_bytes = 16 << 20;

enum Column { card, chip, channel, row, pad, n_columns };
using Line = std::array<int, n_columns>;
using Columns = std::array<size_t, n_columns>;

constexpr std::array<const char*, n_columns> column_names = {"fec", "sampa", "channel", "row", "pad"};
constexpr Columns table_columns = {9, 12, 13, 1, 2};
constexpr const char* table_files[] = {"TABLE-IROC.txt", "TABLE-OROC1.txt", "TABLE-OROC2.txt",
                                       "TABLE-OROC3.txt"};

/// A line's fields in lower case, without quotes. The separator is the first of tab, semicolon, bar and
/// comma that it has, or else blanks. A line of only separators has none.
std::vector<std::string> split(std::string line) {
  std::transform(line.begin(), line.end(), line.begin(), [](unsigned char c) { return std::tolower(c); });
  const std::string separators = "\t;|,";
  const size_t kind = separators.find_first_of(line);
  const char separator = kind == std::string::npos ? ' ' : separators[kind];
  std::vector<std::string> fields;
  std::istringstream text(line);
  for (std::string field; std::getline(text, field, separator);) {
    constexpr const char* wrapping = " \r\"\xEF\xBB\xBF";
    field.erase(field.find_last_not_of(wrapping) + 1).erase(0, field.find_first_not_of(wrapping));
    if (!field.empty() || separator != ' ') fields.push_back(field);
  }
  while (!fields.empty() && fields.back().empty()) fields.pop_back();
  return fields;
}

std::optional<Columns> find_columns(const std::vector<std::string>& fields) {
  Columns columns{};
  for (int i = 0; i < n_columns; ++i) {
    columns[i] = std::find(fields.begin(), fields.end(), column_names[i]) - fields.begin();
    if (columns[i] == fields.size()) return std::nullopt;
    if (std::count(fields.begin(), fields.end(), column_names[i]) > 1)
      throw Error("two columns are named {}", column_names[i]);
  }
  return columns;
}

Line parse(const std::vector<std::string>& fields, const Columns& columns) {
  Line line{};
  for (int i = 0; i < n_columns; ++i) {
    const std::string field = columns[i] < fields.size() ? fields[columns[i]] : "";
    double value = -1;
    const auto [end, error] = std::from_chars(field.data(), field.data() + field.size(), value);
    if (error != std::errc() || end != field.data() + field.size() || !(value >= 0 && value < 256) ||
        value != std::floor(value)) {
      throw Error("{} is '{}', not a whole number from 0 to 255", column_names[i], field);
    }
    line[i] = static_cast<int>(value);
  }
  return line;
}

class Wiring {
 public:
  /// Without `columns`, a header line names them, and any lines above it are a title.
  void read(const std::string& path, std::optional<Columns> columns) {
    const Bytes bytes = within(path, [&] { return read_file(path, 0, max_file_bytes + 1); });
    if (bytes.size() > max_file_bytes)
      throw Error("{}: it is over {} MB, too large for a pad map", path, max_file_bytes >> 20);
    const std::string whole(bytes.begin(), bytes.end());
    if (whole.find('\0') != std::string::npos)
      throw Error("{}: it is not plain text; save it as UTF-8", path);
    std::istringstream text(whole);
    const char line_end = whole.find('\n') != std::string::npos ? '\n' : '\r';
    int number = 0;
    for (std::string line; std::getline(text, line, line_end);) {
      within(fmt::format("{}, line {}", path, ++number), [&] {
        const std::vector<std::string> fields = split(line);
        if (fields.empty() || fields[0].rfind('#', 0) == 0) return;
        if (const std::optional<Columns> header = find_columns(fields)) {
          columns = header;
        } else if (columns) {
          add(parse(fields, *columns));
        }
      });
    }
    if (!columns) throw Error("{}: no line names the columns {}", path, fmt::join(column_names, ", "));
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

  Detector detector_ = find_detector(page_detector);
  std::map<std::array<int, 3>, PadAddress> pads_;
  std::set<int> seen_;
};

}  // namespace

PadMap read_pad_map(const std::string& path) {
  Wiring wiring;
  if (std::filesystem::is_directory(path)) {
    for (const char* name : table_files) wiring.read(std::filesystem::path(path) / name, table_columns);
  } else {
    wiring.read(path, std::nullopt);
  }
  return within(path, [&] { return wiring.by_link(); });
}

}  // namespace driftline::io
