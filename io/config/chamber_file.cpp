#include "io/config/chamber_file.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/limits.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

constexpr double radians_per_degree = M_PI / 180;
constexpr Limits places{-5000, 5000}, extents{1e-4, 5000}, pad_sides{1e-4, 100}, pad_counts{1, 1e6, true};
constexpr Limits channels{0, UINT32_MAX, true};

Vec vector_of(const TomlTable& table, const char* key, Limits limits) {
  const std::vector<double> values = table.numbers(key, limits, 3);
  return {static_cast<float>(values[0]), static_cast<float>(values[1]), static_cast<float>(values[2])};
}

Vec along_axis(int axis) { return z_to_axis({0, 0, 1}, axis); }

struct Direction {
  int axis;
  Vec unit;
};

/// From such as "-y".
Direction direction_of(const TomlTable& table, const char* key) {
  const std::string text = lower_case(trimmed(table.text(key)));
  const size_t axis = text.size() == 2 ? std::string_view("xyz").find(text[1]) : std::string_view::npos;
  if (axis == std::string_view::npos || (text[0] != '+' && text[0] != '-'))
    throw table.fault(key, R"(must be a sign and an axis, such as "+z" or "-y")");
  return {static_cast<int>(axis), (text[0] == '+' ? 1.0F : -1.0F) * along_axis(static_cast<int>(axis))};
}

/// The pads of one module, as they are added.
class PadPlane {
 public:
  PadPlane(TomlTable module, uint16_t number, uint64_t first_channel)
      : module_(std::move(module)), number_(number), next_channel_(first_channel) {}

  std::vector<PadStrip> strips;
  uint64_t next_channel() const { return next_channel_; }

  /// Centred on the module. Channels run along u first.
  void add_grid(const TomlTable& grid) {
    grid.allow({"columns", "rows", "pad_width", "pad_height"});
    const double columns = grid.number("columns", pad_counts);
    const auto rows = static_cast<int>(grid.number("rows", pad_counts));
    const double width = grid.number("pad_width", pad_sides);
    const double height = grid.number("pad_height", pad_sides, width);
    for (int row = 0; row < rows; ++row)
      add(columns, false, -(columns - 1) / 2 * width, (row - (rows - 1) / 2.0) * height, width, height);
  }

  /// Straight rows are centred on u = 0, and rings that are not whole on the v axis.
  void add_rows(const TomlTable& rows, bool circular) {
    if (circular) {
      rows.allow({"count", "first", "pitch", "pads", "pad_width", "pad_height", "span"});
    } else {
      rows.allow({"count", "first", "pitch", "pads", "pad_width", "pad_height"});
    }
    const std::vector<double> pads = rows.numbers("pads", pad_counts);
    if (pads.empty() && !circular) throw rows.fault("pads", "is missing");
    if (circular) rows.refuse_both("pads", "pad_width");
    const auto count = static_cast<size_t>(rows.number(
        "count", {1, 1e5, true}, pads.size() > 1 ? std::optional<double>(pads.size()) : std::nullopt));
    if (pads.size() > 1 && pads.size() != count)
      throw rows.fault("pads", fmt::format("has {} entries for {} rows", pads.size(), count));
    const double height = rows.number("pad_height", pad_sides);
    const double first = rows.number("first", circular ? extents : places);
    const double pitch = rows.number("pitch", pad_sides, height);
    const double span = rows.number("span", {0.1, 360}, 360) * radians_per_degree;
    for (size_t i = 0; i < count; ++i) {
      const double level = first + static_cast<double>(i) * pitch;
      const double n = pads.empty()
                           ? std::max(std::floor(span * level / rows.number("pad_width", pad_sides)), 1.0)
                           : pads[i % pads.size()];
      if (circular) {
        add(n, true, (span < 2 * M_PI ? (M_PI - span) / 2 : 0) + span / n / 2, level, span * level / n,
            height);
      } else {
        const double width = rows.number("pad_width", pad_sides);
        add(n, false, -(n - 1) / 2 * width, level, width, height);
      }
    }
  }

  /// Its channels count from the module's `first_channel`, or from 0. A pad without a size gets the usual
  /// one.
  void add_table(const std::vector<ListedPad>& pads, float width, float height) {
    const uint64_t first = module_.has("first_channel") ? next_channel_ : 0;
    uint64_t end = next_channel_;
    for (const ListedPad& pad : pads) {
      next_channel_ = first + pad.channel;
      add(1, false, pad.u, pad.v, pad.width > 0 ? pad.width : width, pad.height > 0 ? pad.height : height);
      end = std::max(end, next_channel_);
    }
    next_channel_ = end;
  }

  /// Sets the rectangle and the ring that hold the pads.
  void bound(Module& module) const {
    module.low_u = module.low_v = module.inner_radius = INFINITY;
    module.high_u = module.high_v = module.outer_radius = -INFINITY;
    const auto take = [&](Vec centre, float half_u, float half_v) {
      module.low_u = std::min(module.low_u, centre.x - half_u);
      module.high_u = std::max(module.high_u, centre.x + half_u);
      module.low_v = std::min(module.low_v, centre.y - half_v);
      module.high_v = std::max(module.high_v, centre.y + half_v);
      module.outer_radius = std::max(module.outer_radius, length_of(centre) + std::hypot(half_u, half_v));
    };
    for (const PadStrip& strip : strips) {
      // So many places follow an arc to a part in a thousand.
      const int steps = strip.circular ? 72 : 1;
      for (int step = 0; step <= steps; ++step) {
        take(strip.centre(static_cast<float>(strip.n_pads - 1) * static_cast<float>(step) /
                          static_cast<float>(steps)),
             (strip.circular ? strip.height : strip.width) / 2, strip.height / 2);
      }
      module.inner_radius =
          std::min(module.inner_radius, strip.circular ? strip.level - strip.height / 2 : 0);
    }
  }

 private:
  void add(double n_pads, bool circular, double first, double level, double width, double height) {
    if (static_cast<double>(next_channel_) + n_pads - 1 > channels.most)
      throw module_.fault("first_channel", fmt::format("leads to channels beyond {}", UINT32_MAX));
    constexpr size_t most_rows = 1'000'000;
    if (n_pads > 1 && strips.size() == most_rows)
      throw module_.fault("rows", fmt::format("are more than {}", most_rows));
    strips.push_back({static_cast<uint32_t>(next_channel_), static_cast<uint32_t>(n_pads), number_, circular,
                      static_cast<float>(first), static_cast<float>(level), static_cast<float>(width),
                      static_cast<float>(height)});
    next_channel_ += static_cast<uint64_t>(n_pads);
  }

  TomlTable module_;
  uint16_t number_;
  uint64_t next_channel_;
};

/// The side of a square, if such pads were to fill the rectangle round them.
float even_pitch(const std::vector<ListedPad>& pads) {
  const auto span = [&](float ListedPad::*member) {
    const auto [low, high] =
        std::minmax_element(pads.begin(), pads.end(),
                            [&](const ListedPad& a, const ListedPad& b) { return a.*member < b.*member; });
    return (*high).*member - (*low).*member;
  };
  const auto n = static_cast<float>(pads.size());
  const float u = span(&ListedPad::u);
  const float v = span(&ListedPad::v);
  return std::max({std::sqrt(u * v / n), std::max(u, v) / n, static_cast<float>(pad_sides.least)});
}

/// Its origin and its axes. u and v are the two axes across the drift, in the order x, y, z.
Module place_module(const TomlTable& table, const Direction& drift, float drift_length) {
  const Vec first = along_axis(drift.axis == 0 ? 1 : 0);
  const Vec second = along_axis(drift.axis == 2 ? 1 : 2);
  const double angle = table.number("angle", {-360, 360}, 0) * radians_per_degree;
  const auto cos = static_cast<float>(std::cos(angle));
  const auto sin = static_cast<float>(std::sin(angle));
  Module module{};
  module.origin = vector_of(table, "centre", places);
  module.u = cos * first + sin * second;
  module.v = cos * second - sin * first;
  module.to_cathode = -drift.unit;
  module.drift_length = static_cast<float>(table.number("length", {0.1, 2000}, drift_length));
  return module;
}

/// What the description says of the outline narrows that of the pads, or stands in for it.
void read_outline(const TomlTable& table, const PadPlane& plane, Module& module) {
  if (!plane.strips.empty()) {
    plane.bound(module);
  } else if (table.has("size") || table.has("radius")) {
    module.low_u = module.low_v = -INFINITY;
    module.high_u = module.high_v = module.outer_radius = INFINITY;
  } else {
    throw table.fault("size", "is missing; a module needs pads, a size or a radius");
  }
  module.outer_radius =
      std::min(module.outer_radius, static_cast<float>(table.number("radius", extents, INFINITY)));
  module.inner_radius =
      static_cast<float>(table.number("inner_radius", {0, module.outer_radius}, module.inner_radius));
  const std::vector<double> size =
      table.has("size") ? table.numbers("size", extents, 2) : std::vector<double>(2, INFINITY);
  const float half_u = std::min(static_cast<float>(size[0] / 2), module.outer_radius);
  const float half_v = std::min(static_cast<float>(size[1] / 2), module.outer_radius);
  module.low_u = std::max(module.low_u, -half_u);
  module.high_u = std::min(module.high_u, half_u);
  module.low_v = std::max(module.low_v, -half_v);
  module.high_v = std::min(module.high_v, half_v);
  if (!(module.low_u < module.high_u && module.low_v < module.high_v))
    throw table.fault(table.has("size") ? "size" : "radius",
                      "leaves none of the pads; it is taken round the module's centre");
}

void add_module(const TomlTable& table, float drift_length, const PadTables& pad_tables,
                uint64_t& next_channel, Chamber& chamber) {
  table.allow({"centre", "drift", "length", "angle", "first_channel", "grid", "rows", "rings", "pad_table",
               "pad_size", "size", "radius", "inner_radius"});
  const Direction drift = direction_of(table, "drift");
  const size_t number = chamber.modules.size();
  if (number > 0 && drift.axis != chamber.axis)
    throw table.fault("drift", "must be along the same axis in all modules");
  chamber.axis = drift.axis;
  Module module = place_module(table, drift, drift_length);

  PadPlane plane(
      table, static_cast<uint16_t>(number),
      static_cast<uint64_t>(table.number("first_channel", channels, static_cast<double>(next_channel))));
  if (table.has("grid")) plane.add_grid(table.table("grid"));
  for (const char* key : {"rows", "rings"}) {
    if (!table.has(key)) continue;
    for (const TomlTable& rows : table.tables(key)) plane.add_rows(rows, key == std::string_view("rings"));
  }
  for (const char* key : {"grid", "rows", "rings"}) table.refuse_both("pad_table", key);
  std::vector<ListedPad>& listed = chamber.pad_tables.emplace_back();
  if (plane.strips.empty() && pad_tables)
    listed = pad_tables(number, table.has("pad_table") ? table.text("pad_table") : "", drift.axis);
  if (table.has("pad_table") && listed.empty())
    throw table.fault("pad_table", "cannot be read here; in the library, Detector::load reads it");
  if (plane.strips.empty() && listed.empty() && !table.has("pad_size"))
    throw table.fault("pad_size",
                      "is missing; a module needs a grid, rows, rings, a pad_table or at least that");
  if (plane.strips.empty()) {
    const std::vector<double> size = table.has("pad_size") ? table.numbers("pad_size", pad_sides, 2)
                                                           : std::vector<double>(2, even_pitch(listed));
    chamber.pad_width = static_cast<float>(size[0]);
    chamber.pad_height = static_cast<float>(size[1]);
    plane.add_table(listed, chamber.pad_width, chamber.pad_height);
  }
  read_outline(table, plane, module);
  chamber.modules.push_back(module);
  chamber.strips.insert(chamber.strips.end(), plane.strips.begin(), plane.strips.end());
  next_channel = plane.next_channel();
}

/// Sorts the strips, and takes the median one's pads as typical.
void order_strips(const TomlTable& file, Chamber& chamber) {
  std::vector<PadStrip>& strips = chamber.strips;
  if (strips.empty()) return;
  const auto middle = strips.begin() + static_cast<ptrdiff_t>(strips.size() / 2);
  std::nth_element(strips.begin(), middle, strips.end(), [](const PadStrip& a, const PadStrip& b) {
    return a.width * a.height < b.width * b.height;
  });
  chamber.pad_width = middle->width;
  chamber.pad_height = middle->height;
  std::sort(strips.begin(), strips.end(),
            [](const PadStrip& a, const PadStrip& b) { return a.first_channel < b.first_channel; });
  const auto shared = std::adjacent_find(
      strips.begin(), strips.end(),
      [](const PadStrip& a, const PadStrip& b) { return b.first_channel - a.first_channel < a.n_pads; });
  if (shared != strips.end())
    throw file.fault("modules", fmt::format("give the channel {} to two pads; first_channel moves a module's",
                                            shared[1].first_channel));
}

Electronics read_electronics(const TomlTable& table) {
  table.allow({"time_offset", "time_bins", "noise", "threshold", "common_mode"});
  // So many sigmas of noise come about once in 30,000 samples.
  constexpr double usual_sigmas = 4;
  const double noise = table.number("noise", {0, 1e6}, 0);
  return {static_cast<float>(table.number("time_offset", {-1e7, 1e7}, 0)),
          static_cast<int>(table.number("time_bins", {16, max_time_bins, true}, 0)),
          static_cast<float>(noise),
          static_cast<float>(table.number("threshold", {0, 1e7}, usual_sigmas * noise)),
          static_cast<int>(table.number("common_mode", {8, 4096, true}, 0))};
}

std::vector<Species> read_species(const TomlTable& file) {
  constexpr size_t most_species = 16;
  const std::vector<std::string> names = file.texts("particles");
  if (names.size() > most_species)
    throw file.fault("particles", fmt::format("has more than {} names", most_species));
  std::vector<Species> species;
  try {
    for (const std::string& name : names) species.push_back(species_named(name));
  } catch (const Error& error) {
    throw file.fault("particles", fmt::format("is not understood: {}", error.what()));
  }
  return species.empty() ? usual_species() : species;
}

}  // namespace

Chamber read_chamber(const TomlTable& file, float drift_length, const PadTables& pad_tables) {
  Chamber chamber;
  const std::vector<TomlTable> modules = file.tables("modules");
  if (modules.size() > max_modules) throw file.fault("modules", fmt::format("are more than {}", max_modules));
  uint64_t next_channel = 0;
  for (const TomlTable& module : modules) {
    add_module(module, drift_length, pad_tables, next_channel, chamber);
    if (chamber.strips.size() > max_listed_pads)
      throw file.fault("modules", fmt::format("have more than {} rows and listed pads", max_listed_pads));
  }
  order_strips(file, chamber);
  chamber.electronics = read_electronics(file.table("electronics"));
  if (file.has("target")) {
    const TomlTable target = file.table("target");
    target.allow({"position", "size"});
    chamber.target = {vector_of(target, "position", places), vector_of(target, "size", extents)};
  }
  if (file.has("down")) chamber.down = direction_of(file, "down").unit;
  chamber.species = read_species(file);
  return chamber;
}

}  // namespace driftline::io
