#include "core/input/columns.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/input/points.hpp"

namespace driftline {
namespace {

using Names = std::vector<std::string_view>;

void check_known(const std::string& table, const NamedColumns& columns, const Names& known) {
  for (const auto& [name, column] : columns) {
    if (std::find(known.begin(), known.end(), name) == known.end())
      throw Error("{} has no column '{}'; there are {}", table, name, fmt::join(known, ", "));
  }
}

void check_list(const std::string& table, const NamedColumns& columns, const Names& required,
                Names optional) {
  const int64_t n = column_of(columns, std::string(required.front())).values.size;
  if (n > UINT32_MAX) throw Error("an event has at most {} entries", UINT32_MAX);
  for (const std::string_view name : required) {
    if (columns.count(std::string(name)) == 0) throw Error("{} lacks the column {}", table, name);
  }
  for (const auto& [name, column] : columns) {
    const bool may_be_empty = std::find(required.begin(), required.end(), name) == required.end();
    if (column.values.size != n && !(may_be_empty && column.values.size == 0))
      throw Error("the column {} has {} entries, but {} are expected", name, column.values.size, n);
  }
  optional.insert(optional.begin(), required.begin(), required.end());
  check_known(table, columns, optional);
}

std::optional<double> entry(const AnyValues& values, int64_t i) {
  return values.size == 0 ? std::nullopt : std::optional<double>(values[i]);
}

/// Calls `add(i)` for each entry, and names the one that it refuses.
template <class Add>
Strays each_entry(const char* kind, int64_t n, bool drop_strays, const Add& add) {
  Strays strays;
  for (uint32_t i = 0; i < n; ++i) {
    try {
      add(i);
    } catch (const Stray& stray) {
      if (!drop_strays) throw Error("{} {}: {}", kind, i, stray.what());
      if (strays.count++ == 0) strays.first = fmt::format("{} {}", kind, i);
    } catch (const Error& error) {
      throw Error("{} {}: {}", kind, i, error.what());
    }
  }
  return strays;
}

Frame frame_of_list(const std::string& name, const NamedColumns& table, const Detector& detector,
                    bool drop_strays) {
  if (detector.has_straws()) throw Error("it has {}, and {} takes straw_hits", name, detector.name);
  const auto values = [&](const char* column) { return column_of(table, column).values; };
  const AnyValues sector = values("sector");
  const AnyValues row = values("row");
  const AnyValues particle = values("particle");
  Frame frame;
  Strays strays;
  if (name == "channel_digits") {
    if (!detector.chamber)
      throw Error("it has digits by channel, and {} takes them by sector, row and pad", detector.name);
    HostChannelDigits list;
    const std::array<AnyValues, 3> own{values("channel"), values("time"), values("adc")};
    strays = each_entry("digit", own[0].size, drop_strays, [&](uint32_t i) {
      add_sample(detector, {i, own[0][i], own[1][i], own[2][i], entry(particle, i)}, list);
    });
    frame = frame_of_samples(list, "digits");
  } else if (name == "hits") {
    HitList list;
    HostPoints points;
    const std::array<AnyValues, 4> own{values("x"), values("y"), values("z"), values("charge")};
    strays = each_entry("hit", own[0].size, drop_strays, [&](uint32_t i) {
      const auto& [x, y, z, charge] = own;
      const ListedHit hit{
          i, x[i], y[i], z[i], entry(sector, i), entry(row, i), entry(charge, i), entry(particle, i)};
      detector.chamber ? add_point(detector, hit, points) : list.add(detector, hit);
    });
    frame = detector.chamber ? frame_of_points(std::move(points)) : list.frame(detector);
  } else {
    if (detector.chamber)
      throw Error("it has digits by sector, row and pad, and {} takes them by channel", detector.name);
    DigitList list;
    const std::array<AnyValues, 3> own{values("pad"), values("time"), values("adc")};
    strays = each_entry("digit", sector.size, drop_strays, [&](uint32_t i) {
      const auto& [pad, time, adc] = own;
      list.add(detector, {i, sector[i], row[i], pad[i], time[i], adc[i], entry(particle, i)});
    });
    frame = list.frame(detector, "digits");
  }
  frame.strays = strays;
  return frame;
}

template <class T>
void copy_values(const std::string& name, const AnyValues& from, HostColumn<T>& to) {
  to.resize(from.size);
  if (from.size > 0 && from.type == value_type_of<T>() && from.stride == 1) {
    std::memcpy(to.data(), from.data, from.size * sizeof(T));
    return;
  }
  each_entry("entry", from.size, false, [&](uint32_t i) {
    if constexpr (std::is_floating_point_v<T>) {
      to[i] = static_cast<T>(from[i]);
    } else {
      constexpr auto most =
          static_cast<int64_t>(std::min<uint64_t>(std::numeric_limits<T>::max(), 1ULL << 53));
      to[i] = static_cast<T>(whole_number(name.c_str(), from[i], std::numeric_limits<T>::min(), most));
    }
  });
}

}  // namespace

AnyColumn column_of(const NamedColumns& table, const std::string& name) {
  const auto found = table.find(name);
  return found == table.end() ? AnyColumn{} : found->second;
}

bool is_list(const std::string& name, const NamedColumns& table) {
  return name == "hits" || name == "channel_digits" ||
         (name == "digits" && table.count("sector_offsets") == 0);
}

void check_names(const NamedTables& tables) {
  std::map<std::string, Names> stored;
  const Frame none;
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        ValueOf<decltype(table)>::columns(
            [&](const ColumnInfo& column) { stored[info.name].push_back(column.name); });
      },
      none);
  for (const auto& [name, columns] : tables) {
    if (name == "hits") {
      check_list(name, columns, {"x", "y", "z"}, {"sector", "row", "charge", "particle"});
    } else if (name == "channel_digits") {
      check_list(name, columns, {"channel", "time", "adc"}, {"particle"});
    } else if (is_list(name, columns)) {
      check_list(name, columns, {"sector", "row", "pad", "time", "adc"}, {"particle"});
    } else if (stored.count(name) > 0) {
      check_known(name, columns, stored[name]);
    } else {
      Names known{"hits"};
      for (const auto& table : stored) known.emplace_back(table.first);
      throw Error("there is no table '{}'; there are {}", name, fmt::join(known, ", "));
    }
  }
}

Frame frame_from(const NamedTables& tables, const Detector& detector, bool drop_strays) {
  Frame frame;
  for (const auto& [name, columns] : tables) {
    if (is_list(name, columns)) frame = frame_of_list(name, columns, detector, drop_strays);
  }
  Frame::tables(
      [&](const TableInfo& info, auto& table) {
        const auto given = tables.find(info.name);
        if (given == tables.end() || is_list(given->first, given->second)) return;
        ValueOf<decltype(table)>::columns(
            [&](const ColumnInfo& column, auto& values) {
              const std::string name(column.name);
              copy_values(given->first + "/" + name, column_of(given->second, name).values, values);
            },
            table.emplace());
      },
      frame);
  return frame;
}

}  // namespace driftline
