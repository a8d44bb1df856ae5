// Which columns of a CSV file hold what, and which of its lines count (docs/csv.md).
#pragma once

#include <array>

#include "io/csv/csv.hpp"

namespace driftline::io {

struct ListOptions {
  std::vector<std::string> columns;  ///< Each "ours=theirs".
  std::vector<std::string> where;    ///< Each a condition, such as "layer>3".
  std::string tree{};                ///< Of a ROOT file.

  bool empty() const { return columns.empty() && where.empty() && tree.empty(); }
};

namespace column {
/// The lengths come first.
enum Name : size_t {
  x,
  y,
  z,
  width,
  height,
  sector,
  row,
  pad,
  channel,
  time,
  adc,
  event,
  bz,
  charge,
  particle,
  count
};
}  // namespace column

class ListColumns {
 public:
  /// Every Error names the file.
  ListColumns(const InputFile& file, const ListOptions& options);

  const CsvHeader& header() const { return header_; }
  bool has(column::Name name) const { return columns_[name].place.has_value(); }

  /// The names of those that it lacks.
  std::vector<std::string> lacking(const std::vector<column::Name>& names) const;

  /// Throws an Error if one of these is there twice, or has a unit that cannot be converted. The other
  /// columns may be as they like. Returns what the user should be told.
  std::vector<std::string> check_headings(const std::vector<column::Name>& used) const;

  /// Whether a line meets every condition.
  bool selects(const Fields& fields) const;

  /// Empty if the column is missing.
  const std::string& text(column::Name name, const Fields& fields) const;

  /// In our units. None if the column or the value is missing.
  std::optional<double> optional(column::Name name, uint32_t line, const Fields& fields);

  /// A missing value is a `Stray`.
  double required(column::Name name, uint32_t line, const Fields& fields);

  /// Exact to all of its 64 bits. 0 if the column is missing.
  uint64_t event(uint32_t line, const Fields& fields);

  /// After all lines, throws an Error if their decimal marks differ, or leave it open whether 1,234 is a
  /// fraction or a thousand.
  void check_decimal_mark() const;

 private:
  struct Column {
    std::optional<size_t> place;
    double factor = 1;
    std::string fault, warning;  ///< They matter only if it is used.
  };
  struct Condition {
    size_t place;
    std::string comparison, text;
    std::optional<double> number;
  };

  std::vector<size_t> places_of(const std::string& name) const;
  size_t required_place(const std::string& name, const char* option) const;
  Column describe(column::Name name, size_t place, bool named_with_unit) const;
  Condition parse_condition(const std::string& text) const;
  void note_decimal_mark(column::Name name, uint32_t line, const std::string& field);

  std::string path_;
  CsvHeader header_;
  std::array<Column, column::count> columns_;
  std::vector<Condition> conditions_;
  char mark_ = 0;  ///< The point or comma in the numbers so far.
  bool mark_is_decimal_ = false;
  std::string first_marked_, first_otherwise_marked_;
};

}  // namespace driftline::io
