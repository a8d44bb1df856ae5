// How a table is declared. A list of its columns, `X(type, name, role...)` for each, is the only place that
// names them: files, the parts of a large frame, the device and the library all go through that list.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace driftline {

enum class Role : uint8_t {
  required,
  usual,      ///< Reconstruction gives it, and an input may lack it.
  optional,   ///< Only some inputs, calibrations or requests bring it.
  label,      ///< Optional truth, which reconstruction only passes on.
  of_tpc,     ///< Required in a TPC, and absent from a straw tracker.
  of_straws,  ///< The reverse.
  offsets,    ///< Where each group starts, and the end.
  index,      ///< The entries that such offsets point to, if they are not the table's own rows.
};

struct ColumnInfo {
  std::string_view name;
  Role role;
  int width = 1;                 ///< Values for each row.
  std::string_view refers_to{};  ///< The table whose rows its values number, if any.

  bool has_rows() const { return role != Role::offsets && role != Role::index; }
  bool is_required(bool straws) const {
    return role == Role::required || role == (straws ? Role::of_straws : Role::of_tpc);
  }
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and names.
#define DRIFTLINE_DECLARE_COLUMN(type, name, ...) Column<type> name;
#define DRIFTLINE_VISIT_COLUMN(type, name, ...) visit(ColumnInfo{#name, Role::__VA_ARGS__}, tables.name...);

/// Declares a struct with a member `Column<type> name` for each column, so that one definition serves the
/// host and the device. Its `columns(visit, tables...)` calls `visit(info, tables.column...)` for every
/// column. A column that a table lacks is empty.
#define DRIFTLINE_TABLE(Table, COLUMNS)                     \
  template <template <class> class Column>                  \
  struct Table {                                            \
    COLUMNS(DRIFTLINE_DECLARE_COLUMN)                       \
    template <class Visit, class... Tables>                 \
    static void columns(Visit&& visit, Tables&... tables) { \
      COLUMNS(DRIFTLINE_VISIT_COLUMN)                       \
    }                                                       \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// By the first column that is filled.
template <class Table>
size_t count_rows(const Table& table) {
  size_t n = 0;
  Table::columns(
      [&](const ColumnInfo& column, const auto& values) {
        if (n == 0 && column.has_rows()) n = values.size() / column.width;
      },
      table);
  return n;
}

/// Whether a file or a result shows a column. A table without rows still shows what it would hold.
inline bool is_shown(const ColumnInfo& column, size_t n_values, size_t n_rows, bool straws) {
  return n_values > 0 || !column.has_rows() || column.is_required(straws) ||
         (n_rows == 0 && column.role == Role::usual);
}

}  // namespace driftline
