// Text tables as spreadsheets, scripts and people write them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "io/files/input_file.hpp"

namespace driftline::io {

/// The fields of a line, without quotes, the blanks round them, or empty ones at the end.
using Fields = std::vector<std::string>;

/// As a separator it stands for any run of blanks and tabs.
inline constexpr char blanks = ' ';

struct CsvHeader {
  char separator = blanks;  ///< Of the lines below it.
  uint32_t line = 0;
  Fields names;                ///< In lower case.
  uint32_t n_lines = 1;        ///< Its units may have a line of their own.
  bool has_row_names = false;  ///< Each line begins with a field that has no column.
  bool may_be_shifted =
      false;  ///< A name that is not known, and may be half of one, stands before a known one.
};

/// The line near the top of a file that has the most names which are `known`, with numbers under them. The
/// lines above it are a title.
std::optional<CsvHeader> find_header(const InputFile& file,
                                     const std::function<bool(const std::string&)>& known);

/// Calls `visit` for each line below the header that is not empty, a comment or the header again. An Error,
/// the visitor's included, names the file and the line.
void each_record(const InputFile& file, const CsvHeader& header,
                 const std::function<void(uint32_t line, const Fields& fields)>& visit);

/// Empty if the line is too short.
const std::string& field_at(const Fields& fields, size_t column);

/// Whether a field is empty, or is what R, pandas or a database writes for no value.
bool is_missing(const std::string& field);

}  // namespace driftline::io
