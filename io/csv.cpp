#include "io/csv.hpp"

#include <csv.h>

#include <charconv>
#include <exception>
#include <utility>

#include "io/bytes.hpp"
#include "io/text.hpp"

namespace driftline::io {
namespace {

constexpr size_t block_bytes = 1 << 20, title_bytes = 1 << 16;
constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

using Visit = std::function<void(uint32_t line, Fields& fields)>;

/// Gathers what libcsv finds into lines, and counts them as an editor does.
class Splitter {
 public:
  Splitter(char separator, Visit visit) : separator_(separator), visit_(std::move(visit)) {
    csv_init(&parser_, CSV_REPALL_NL);
    csv_set_delim(&parser_, separator);
    csv_set_blk_size(&parser_, block_bytes);
  }
  ~Splitter() { csv_free(&parser_); }
  Splitter(const Splitter&) = delete;
  Splitter& operator=(const Splitter&) = delete;

  uint32_t line() const { return line_; }

  void feed(std::string text) {
    if (separator_ == blanks) std::replace(text.begin(), text.end(), '\t', blanks);
    csv_parse(&parser_, text.data(), text.size(), on_field, on_line_end, this);
    if (failure_) std::rethrow_exception(failure_);
    if (csv_get_buffer_size(&parser_) > block_bytes || fields_.size() > block_bytes)
      throw Error("it goes on for over a megabyte; is a quote not closed?");
  }

  void finish() {
    const uint32_t before = line_;
    feed("\n\n");
    if (line_ == before) throw Error("a quote is not closed");
  }

 private:
  static void on_field(void* data, size_t size, void* splitter) {
    auto& self = *static_cast<Splitter*>(splitter);
    const std::string_view text(static_cast<const char*>(data), size);
    self.lines_within_ += std::count(text.begin(), text.end(), '\n');
    if (size > 0 || self.separator_ != blanks) self.fields_.push_back(trimmed(std::string(text)));
    self.after_return_ = false;
  }

  // No exception may pass through the C library.
  static void on_line_end(int end, void* splitter) {
    auto& self = *static_cast<Splitter*>(splitter);
    if (self.failure_) return;
    try {
      self.end_line(end);
    } catch (...) {
      self.failure_ = std::current_exception();
    }
  }

  void end_line(int end) {
    const bool second_half = std::exchange(after_return_, end == '\r') && end == '\n';
    if (second_half) return;
    while (!fields_.empty() && fields_.back().empty()) fields_.pop_back();
    if (!fields_.empty()) visit_(line_, fields_);
    fields_.clear();
    if (line_ > UINT32_MAX - 2 * block_bytes) throw Error("the file has too many lines");
    line_ += 1 + std::exchange(lines_within_, 0);
  }

  csv_parser parser_{};
  char separator_;
  Visit visit_;
  Fields fields_;
  uint32_t line_ = 1, lines_within_ = 0;
  bool after_return_ = false;
  std::exception_ptr failure_;
};

std::string read_text(const std::string& path, uint64_t offset, size_t most) {
  const Bytes bytes = read_file(path, offset, most);
  return {bytes.begin(), bytes.end()};
}

void drop_prefix(std::string& text, std::string_view prefix) {
  if (text.rfind(prefix, 0) == 0) text.erase(0, prefix.size());
}

/// NumPy writes a header as a comment, and joined files each bring their byte order mark.
Fields as_names(Fields fields, char separator) {
  drop_prefix(fields.front(), byte_order_mark);
  drop_prefix(fields.front(), "#");
  if (separator == blanks && fields.front().empty()) fields.erase(fields.begin());
  for (std::string& field : fields) field = lower_case(trimmed(field));
  return fields;
}

}  // namespace

std::optional<CsvHeader> find_header(const std::string& path,
                                     const std::function<bool(const std::string&)>& known) {
  std::string top = within(path, [&] { return read_text(path, 0, title_bytes); });
  if (top.find('\0') != std::string::npos) throw Error("{}: it is not plain text; save it as UTF-8", path);
  drop_prefix(top, byte_order_mark);
  std::optional<CsvHeader> best;
  int64_t most = 0;
  for (const char separator : {'\t', ';', '|', ',', blanks}) {
    Splitter(separator, [&](uint32_t line, Fields& fields) {
      Fields names = as_names(fields, separator);
      const int64_t count = std::count_if(names.begin(), names.end(), known);
      if (count <= most) return;
      most = count;
      best = {separator, line, std::move(names)};
    }).feed(top + '\n');
  }
  return best;
}

void each_record(const std::string& path, const CsvHeader& header,
                 const std::function<void(uint32_t line, const Fields& fields)>& visit) {
  Splitter splitter(header.separator, [&](uint32_t line, Fields& fields) {
    const auto first = static_cast<unsigned char>(fields.front().c_str()[0]);
    // A spreadsheet's #N/A or #REF! is a broken value, and no comment.
    if (line <= header.line || (first == '#' && fields.front() != "#N/A" && fields.front().back() != '!'))
      return;
    if (std::isdigit(first) == 0 && first != '-' && as_names(fields, header.separator) == header.names)
      return;
    if (!header.names.empty() && fields.size() > header.names.size())
      throw Error("it has {} fields, and the header has {}", fields.size(), header.names.size());
    visit(line, fields);
  });
  try {
    for (uint64_t offset = 0;; offset += block_bytes) {
      std::string text = read_text(path, offset, block_bytes);
      if (text.empty()) break;
      if (offset == 0) drop_prefix(text, byte_order_mark);
      splitter.feed(std::move(text));
    }
    splitter.finish();
  } catch (const Error& error) {
    throw Error("{}, line {}: {}", path, splitter.line(), error.what());
  }
}

const std::string& field_at(const Fields& fields, size_t column) {
  static const std::string none;
  return column < fields.size() ? fields[column] : none;
}

std::optional<double> to_number(std::string text) {
  constexpr std::string_view typeset_minus = "\xE2\x88\x92";
  if (text.rfind(typeset_minus, 0) == 0) text.replace(0, typeset_minus.size(), "-");
  drop_prefix(text, "+");
  std::replace(text.begin(), text.end(), ',', '.');
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace driftline::io
