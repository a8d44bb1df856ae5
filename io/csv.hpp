// Text tables as spreadsheets, scripts and people write them.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace driftline::io {

/// The fields of a line, without quotes, the blanks round them, or empty ones at the end.
using Fields = std::vector<std::string>;

/// As a separator it stands for any run of blanks and tabs.
inline constexpr char blanks = ' ';

struct CsvHeader {
  char separator = blanks;
  uint32_t line = 0;
  Fields names;  ///< In lower case.
};

/// The line near the top of a file, and its separator, that give the most names which are `known`. The lines
/// above it are a title.
std::optional<CsvHeader> find_header(const std::string& path,
                                     const std::function<bool(const std::string&)>& known);

/// Calls `visit` for each line below the header that is not empty, a comment or the header again. An Error,
/// the visitor's included, names the file and the line.
void each_record(const std::string& path, const CsvHeader& header,
                 const std::function<void(uint32_t line, const Fields& fields)>& visit);

/// Empty if the line is too short.
const std::string& field_at(const Fields& fields, size_t column);

/// With a decimal point or a decimal comma.
std::optional<double> to_number(std::string text);

}  // namespace driftline::io
