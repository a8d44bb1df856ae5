#include "io/csv/csv.hpp"

#include <algorithm>

#include "io/csv/csv_lines.hpp"
#include "io/csv/units.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

/// Turns the lines below a header into records.
class RecordReader {
 public:
  explicit RecordReader(const CsvHeader& header)
      : header_(header),
        n_columns_(header.names.size() + (header.has_row_names ? 1 : 0)),
        splitter_(header.separator) {}

  /// Null unless the line completes a record.
  const Fields* add(uint32_t number, std::string_view text) {
    if (!splitter_.within_quotes()) {
      first_line_ = number;
    } else if (is_like_record(text)) {
      throw Error("a quote is not closed");
    }
    if (!splitter_.add(text)) return nullptr;
    SplitLine& line = splitter_.result();
    if (line.fields.empty() || is_header_again(text, line) || is_remark(line, n_columns_)) return nullptr;
    if (n_columns_ > 0) check_width(line);
    if (header_.has_row_names) line.fields.erase(line.fields.begin());
    return &line.fields;
  }

  void finish() {
    if (splitter_.within_quotes()) throw Error("a quote is not closed");
    // If no line is as long as the header, a separator in a name may have made two of it.
    if (widest_ > 0 && widest_ < n_columns_ && header_.may_be_shifted) {
      first_line_ = header_.line;
      throw Error("the header has {} fields, and no line has more than {}", n_columns_, widest_);
    }
  }

  uint32_t first_line() const { return first_line_; }

 private:
  bool is_like_record(std::string_view text) const {
    std::string plain(text);
    plain.erase(std::remove(plain.begin(), plain.end(), '"'), plain.end());
    const SplitLine line = split_line(plain, header_.separator);
    return line.width >= n_columns_ && count_numbers(line.fields) >= 3;
  }

  /// Where files were joined. One that had other columns or units must not pass for a comment.
  bool is_header_again(std::string_view text, const SplitLine& line) {
    const auto first = static_cast<unsigned char>(line.fields.front().c_str()[0]);
    if (std::isdigit(first) != 0 || first == '-' || header_.names.empty() || count_numbers(line.fields) > 0)
      return false;
    if (number_of_units_ > 0 && first_line_ == number_of_units_) return true;
    const auto same_name = [](const std::string& a, const std::string& b) {
      return split_any_unit(a).name == split_any_unit(b).name;
    };
    // NOLINTNEXTLINE(readability-use-anyofallof): it also notes a line of units, and throws.
    for (const char separator : {header_.separator, blanks, ',', ':'}) {
      const Fields names = as_names(split_line(text, separator).fields, separator);
      const Fields& own = header_.names;
      if (names == own) return true;
      if (!std::is_permutation(names.begin(), names.end(), own.begin(), own.end(), same_name)) continue;
      if (header_.n_lines > 1 && std::equal(names.begin(), names.end(), own.begin(), same_name)) {
        number_of_units_ = first_line_ + 1;
        return true;
      }
      // Above the first record, it only describes the header.
      if (widest_ > 0)
        throw Error("it is a header with another order or other units than that of line {}", header_.line);
    }
    return false;
  }

  /// A comment may follow the last field.
  void drop_comment(SplitLine& line) const {
    Fields& fields = line.fields;
    if (fields.size() < n_columns_) return;
    std::string& last = fields[n_columns_ - 1];
    const size_t mark = last.find('#');
    if (mark != std::string::npos && to_number(trimmed(last.substr(0, mark)))) {
      last = trimmed(last.substr(0, mark));
      fields.resize(n_columns_);
    } else if (starts_with(field_at(fields, n_columns_), "#")) {
      fields.resize(n_columns_);
    }
  }

  /// Blanks cannot show an empty field, so with those a short line does not say which one it lacks.
  void check_width(SplitLine& line) {
    drop_comment(line);
    widest_ = std::max(widest_, line.width);
    const bool must_be_full = header_.separator == blanks || header_.has_row_names;
    if (line.fields.size() > n_columns_ || (must_be_full && line.width < n_columns_)) {
      throw Error("it has {} fields, and the header has {}{}", line.fields.size(), header_.names.size(),
                  header_.has_row_names ? " besides the row's name" : "");
    }
  }

  const CsvHeader& header_;
  size_t n_columns_, widest_ = 0;
  Splitter splitter_;
  uint32_t first_line_ = 0, number_of_units_ = 0;
};

}  // namespace

void each_record(const InputFile& file, const CsvHeader& header,
                 const std::function<void(uint32_t line, const Fields& fields)>& visit) {
  RecordReader reader(header);
  const auto at_line = [&](const auto& work) {
    try {
      work();
    } catch (const Error& error) {
      throw Error("{}, line {}: {}", file.name(), reader.first_line(), error.what());
    }
  };
  each_line(file, UINT64_MAX, [&](uint32_t line, std::string_view text) {
    if (line < header.line + header.n_lines) return;
    at_line([&] {
      if (const Fields* fields = reader.add(line, text)) visit(reader.first_line(), *fields);
    });
  });
  at_line([&] { reader.finish(); });
}

const std::string& field_at(const Fields& fields, size_t column) {
  static const std::string none;
  return column < fields.size() ? fields[column] : none;
}

bool is_missing(const std::string& field) {
  if (field.empty()) return true;
  if (std::isdigit(static_cast<unsigned char>(field.back())) != 0) return false;
  const std::string word = lower_case(field);
  return word == "na" || word == "nan" || word == "-nan" || word == "n/a" || word == "<na>" ||
         word == "none" || word == "null" || word == "missing" || word == "-" || word == "--";
}

}  // namespace driftline::io
