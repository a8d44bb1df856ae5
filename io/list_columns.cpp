#include "io/list_columns.hpp"

#include <map>

#include "core/error.hpp"
#include "io/text.hpp"

namespace driftline::io {
namespace {

constexpr std::array<std::string_view, column::count> own_names = {
    "x", "y", "z", "sector", "row", "pad", "time", "adc", "event", "bz", "charge", "particle"};

/// `column::count` if it is none of ours.
column::Name own_column(const std::string& name) {
  return static_cast<column::Name>(std::find(own_names.begin(), own_names.end(), name) - own_names.begin());
}

struct Heading {
  std::string name, unit;
};

/// Such as "x (mm)" or "x [mm]".
Heading split_unit(const std::string& heading) {
  const size_t open = heading.find_first_of("([");
  if (open == std::string::npos || (heading.back() != ')' && heading.back() != ']')) return {heading, ""};
  return {trimmed(heading.substr(0, open)), trimmed(heading.substr(open + 1, heading.size() - open - 2))};
}

/// What turns a column's unit into ours, if that is known.
std::optional<double> unit_factor(column::Name name, const std::string& unit) {
  using Units = std::map<std::string, double>;
  const Units units = name <= column::z      ? Units{{"cm", 1}, {"mm", 0.1}, {"m", 100}}
                      : name == column::bz   ? Units{{"kg", 1}, {"t", 10}}
                      : name == column::time ? Units{{"bin", 1}, {"bins", 1}, {"time bins", 1}}
                                             : Units{};
  if (unit.empty() || units.empty()) return 1;
  const auto found = units.find(unit);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

/// Either side may be our name. An empty name of theirs says that the file has no such column.
std::map<column::Name, std::string> parse_mapping(const std::vector<std::string>& pairs) {
  std::map<column::Name, std::string> mapping;
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos) throw Error("--columns {}: it must have the form x=NAME", pair);
    std::string ours = lower_case(trimmed(pair.substr(0, equals)));
    std::string theirs = lower_case(trimmed(pair.substr(equals + 1)));
    if (own_column(ours) == column::count) std::swap(ours, theirs);
    if (own_column(ours) == column::count)
      throw Error("--columns {}: one side must be one of {}", pair, fmt::join(own_names, ", "));
    if (!mapping.emplace(own_column(ours), theirs).second) throw Error("--columns gives {} twice", ours);
  }
  return mapping;
}

/// Such as 1,234 or -12.345, but not 0.123.
bool may_be_thousands(const std::string& field, size_t mark) {
  const size_t first = field.find_first_not_of("+-");
  return field.size() - mark == 4 && mark > first && mark - first <= 3 && field[first] != '0';
}

}  // namespace

ListColumns::ListColumns(const std::string& path, const ListOptions& options) : path_(path) {
  const std::map<column::Name, std::string> mapping = parse_mapping(options.columns);
  const auto is_mapped = [&](const std::string& heading) {
    return std::any_of(mapping.begin(), mapping.end(), [&](const auto& pair) {
      return !heading.empty() && (pair.second == heading || pair.second == split_unit(heading).name);
    });
  };
  const std::optional<CsvHeader> header = find_header(path, [&](const std::string& heading) {
    return is_mapped(heading) || own_column(split_unit(heading).name) != column::count;
  });
  if (!header) {
    throw Error(
        "{}: it is not an event file, ALICE raw pages or a .dlz file, and no line names the columns x, y, z "
        "or "
        "sector, row, pad, time, adc; --columns maps other names",
        path);
  }
  header_ = *header;

  within(fmt::format("{}, line {}", path, header_.line), [&] {
    for (size_t i = 0; i < column::count; ++i) {
      const auto name = static_cast<column::Name>(i);
      const auto mapped = mapping.find(name);
      if (mapped == mapping.end()) {
        if (!is_mapped(std::string(own_names[name]))) find_by_own_name(name);
      } else if (!mapped->second.empty()) {
        const size_t place = required_place(mapped->second, "--columns");
        places_[name] = place;
        factors_[name] = unit_factor(name, split_unit(header_.names[place]).unit).value_or(1);
      }
    }
    for (const std::string& text : options.where) conditions_.push_back(parse_condition(text));
  });
}

std::optional<size_t> ListColumns::place_of(const std::string& name) const {
  std::optional<size_t> place;
  for (size_t i = 0; i < header_.names.size(); ++i) {
    if (header_.names[i] != name && split_unit(header_.names[i]).name != name) continue;
    if (place) throw Error("two columns are named {}", name);
    place = i;
  }
  return place;
}

size_t ListColumns::required_place(const std::string& name, const char* option) const {
  const std::optional<size_t> place = place_of(name);
  if (!place)
    throw Error("{} names '{}', but the columns are {}", option, name, fmt::join(header_.names, ", "));
  return *place;
}

void ListColumns::find_by_own_name(column::Name name) {
  const std::optional<size_t> place = place_of(std::string(own_names[name]));
  if (!place) return;
  const std::string& heading = header_.names[*place];
  const std::optional<double> factor = unit_factor(name, split_unit(heading).unit);
  if (!factor) {
    throw Error("the unit of '{}' is not known; --columns '{}={}' takes it as it is, and {}= leaves it out",
                heading, own_names[name], heading, own_names[name]);
  }
  places_[name] = place;
  factors_[name] = *factor;
}

ListColumns::Condition ListColumns::parse_condition(const std::string& text) const {
  constexpr const char* signs = "=!<>";
  const size_t begin = text.find_first_of(signs);
  const size_t end = std::min(text.find_first_not_of(signs, begin), text.size());
  Condition condition{0, begin == std::string::npos ? "" : text.substr(begin, end - begin),
                      lower_case(trimmed(text.substr(end))), to_number(trimmed(text.substr(end)))};
  if (condition.comparison == "==") condition.comparison = "=";
  const std::string& sign = condition.comparison;
  const bool orders = sign == "<" || sign == "<=" || sign == ">" || sign == ">=";
  if (!(sign == "=" || sign == "!=" || (orders && condition.number)))
    throw Error("--where {}: it must be a column, then = or != and a value, or <, <=, > or >= and a number",
                text);

  const std::string name = lower_case(trimmed(text.substr(0, begin)));
  const column::Name own = own_column(name);
  const std::optional<size_t> mapped = own != column::count && !place_of(name) ? places_[own] : std::nullopt;
  condition.place = mapped ? *mapped : required_place(name, "--where");
  return condition;
}

std::vector<std::string> ListColumns::lacking(const std::vector<column::Name>& names) const {
  std::vector<std::string> missing;
  for (const column::Name name : names) {
    if (!has(name)) missing.emplace_back(own_names[name]);
  }
  return missing;
}

bool ListColumns::selects(const Fields& fields) const {
  return std::all_of(conditions_.begin(), conditions_.end(), [&](const Condition& condition) {
    const std::string& field = field_at(fields, condition.place);
    const std::string& sign = condition.comparison;
    if (!condition.number) return (lower_case(field) == condition.text) == (sign == "=");
    const std::optional<double> value = to_number(field);
    if (!value) throw Error("{} is '{}', and --where needs a number", header_.names[condition.place], field);
    if (sign == "!=") return *value != *condition.number;
    return (sign.back() == '=' && *value == *condition.number) ||
           (sign.front() == '<' && *value < *condition.number) ||
           (sign.front() == '>' && *value > *condition.number);
  });
}

std::optional<double> ListColumns::optional(column::Name name, uint32_t line, const Fields& fields) {
  const std::optional<size_t> place = places_[name];
  if (!place || field_at(fields, *place).empty()) return std::nullopt;
  const std::string& field = fields[*place];
  const std::optional<double> value = to_number(field);
  if (!value) throw Error("{} is '{:.60}', which is not a number", header_.names[*place], field);
  note_decimal_mark(name, line, field);
  return *value * factors_[name];
}

double ListColumns::required(column::Name name, uint32_t line, const Fields& fields) {
  const std::optional<double> value = optional(name, line, fields);
  if (!value) throw Error("{} is empty", own_names[name]);
  return *value;
}

void ListColumns::note_decimal_mark(column::Name name, uint32_t line, const std::string& field) {
  const size_t at = field.find_first_of(".,");
  if (at == std::string::npos) return;
  if (mark_ == 0) {
    mark_ = field[at];
    first_marked_ = fmt::format("line {}: {} is '{}'", line, own_names[name], field);
  } else if (field[at] != mark_) {
    throw Error("{} is '{}', but in {}; save numbers with one decimal mark and no thousands separator",
                own_names[name], field, first_marked_);
  }
  // Positions are not whole numbers, so theirs is the decimal mark.
  mark_is_decimal_ = mark_is_decimal_ || name <= column::z || !may_be_thousands(field, at);
}

void ListColumns::check_decimal_mark() const {
  if (mark_ == 0 || mark_is_decimal_ || (mark_ == '.' && header_.separator != ';')) return;
  throw Error("{}, {}, which may be a fraction or thousands; save it without a thousands separator", path_,
              first_marked_);
}

}  // namespace driftline::io
