// From the lines of a text table to their fields, and from fields to what kind of line they make.
#pragma once

#include <memory>
#include <string_view>

#include "io/csv/csv.hpp"

struct csv_parser;

namespace driftline::io {

/// Calls `visit` for each line that begins within the first `most` bytes, with its number as an editor shows
/// it. The text has no line end and no byte order mark.
void each_line(const InputFile& file, uint64_t most,
               const std::function<void(uint32_t line, std::string_view text)>& visit);

struct SplitLine {
  Fields fields;
  size_t width = 0;  ///< The number of fields, with the empty ones at the end.
};

/// Splits lines with libcsv. A field in quotes may run on over several.
class Splitter {
 public:
  explicit Splitter(char separator);
  ~Splitter();
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;

  /// Returns whether `result()` is complete. In a comment, a quote is a character as any other.
  bool add(std::string_view text);
  SplitLine& result() { return result_; }

  bool within_quotes() const { return !complete_; }

 private:
  std::unique_ptr<csv_parser> parser_;
  char separator_;
  std::string text_;
  SplitLine result_;
  bool complete_ = true;
};

/// One line, on its own. Its end closes any quote.
SplitLine split_line(std::string_view text, char separator);

/// The length of the #, % or // that a text begins with, or 0.
size_t comment_mark(std::string_view text);

/// Whether a line below a header of that many columns holds no values: it is empty, a comment, or a rule of
/// dashes. Throws an Error if that cannot be told.
bool is_remark(const SplitLine& line, size_t n_columns);

/// Fields as the names of columns: in lower case, with their units, and without the mark of a comment.
Fields as_names(Fields fields, char separator);

size_t count_numbers(const Fields& fields);

}  // namespace driftline::io
