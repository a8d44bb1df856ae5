// Which columns of a CSV file hold what, and which of its lines count (docs/csv.md).
#pragma once

#include <array>

#include "io/csv.hpp"

namespace driftline::io {

struct ListOptions {
  std::vector<std::string> columns;  ///< Each "ours=theirs".
  std::vector<std::string> where;    ///< Each a condition, such as "layer>3".

  bool empty() const { return columns.empty() && where.empty(); }
};

namespace column {
enum Name : size_t { x, y, z, sector, row, pad, time, adc, event, bz, charge, particle, count };
}

class ListColumns {
 public:
  /// Every Error names the file.
  ListColumns(const std::string& path, const ListOptions& options);

  const CsvHeader& header() const { return header_; }
  bool has(column::Name name) const { return places_[name].has_value(); }

  /// The names of those that it lacks.
  std::vector<std::string> lacking(const std::vector<column::Name>& names) const;

  /// Whether a line meets every condition.
  bool selects(const Fields& fields) const;

  /// In our units. None if the column is missing or the field is empty.
  std::optional<double> optional(column::Name name, uint32_t line, const Fields& fields);
  double required(column::Name name, uint32_t line, const Fields& fields);

  /// Throws an Error if, after all lines, it is still open whether 1,234 is a fraction or a thousand.
  void check_decimal_mark() const;

 private:
  struct Condition {
    size_t place;
    std::string comparison, text;
    std::optional<double> number;
  };

  std::optional<size_t> place_of(const std::string& name) const;
  size_t required_place(const std::string& name, const char* option) const;
  void find_by_own_name(column::Name name);
  Condition parse_condition(const std::string& text) const;
  void note_decimal_mark(column::Name name, uint32_t line, const std::string& field);

  std::string path_;
  CsvHeader header_;
  std::array<std::optional<size_t>, column::count> places_;
  std::array<double, column::count> factors_{};
  std::vector<Condition> conditions_;
  char mark_ = 0;  ///< The point or comma in the numbers so far.
  bool mark_is_decimal_ = false;
  std::string first_marked_;
};

}  // namespace driftline::io
