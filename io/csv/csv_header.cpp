// Which line is the header? Every line near the top is split in every way, and one that has names which are
// known is tried against the lines below it: numbers must stand under those names. That also tells how those
// lines are split, and whether they begin with a row's name.
#include <algorithm>
#include <set>
#include <tuple>

#include "io/csv/csv_lines.hpp"
#include "io/csv/units.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

constexpr size_t title_bytes = 1 << 16;
constexpr char separators[] = {'\t', ';', '|', ',', blanks};
/// The first records may be at fault, so this many get the chance to fit.
constexpr size_t records_tried = 8;
/// These bound the work on a file that is no table.
constexpr size_t most_candidates = 256, most_lines_of_header = 16;

using Known = std::function<bool(const std::string&)>;

struct Candidate {
  CsvHeader header;
  size_t n_known = 0;
  bool commented = false;
  size_t first_record = SIZE_MAX;  ///< The first line that fits, if any does.
  size_t n_fitting = 0;

  /// A real header wins over a comment that mentions the same names.
  auto merit() const {
    return std::tuple(first_record != SIZE_MAX, n_known, SIZE_MAX - first_record, n_fitting, !commented,
                      first_record != SIZE_MAX ? int64_t{header.line} : -int64_t{header.line});
  }
};

class HeaderSearch {
 public:
  HeaderSearch(const InputFile& file, const Known& known) : known_(known) {
    each_line(file, title_bytes, [&](uint32_t /*line*/, std::string_view text) {
      if (text.find('\0') != std::string_view::npos)
        throw Error("{}: it is not plain text; save it as UTF-8", file.name());
      lines_.emplace_back(text);
    });
  }

  std::optional<CsvHeader> best() const {
    std::optional<Candidate> best;
    size_t n_candidates = 0;
    std::set<Fields> above_records;
    for (size_t i = 0; i < lines_.size() && n_candidates < most_candidates; ++i) {
      if (lines_[i].find_first_not_of("0123456789+-.eE,;| \t") == std::string::npos) continue;
      std::vector<Fields> heading_here;
      for (const char separator : {'\t', ';', '|', ',', blanks, ':'}) {
        Candidate candidate = read_names(i, separator);
        if (candidate.n_known == 0) continue;
        ++n_candidates;
        if (above_records.count(candidate.header.names) > 0) continue;  // Where files were joined.
        const std::vector<size_t> records = records_below(candidate.header);
        if (!records.empty() && !candidate.commented) heading_here.push_back(candidate.header.names);
        find_layout(candidate, records, separator);
        if (!best || candidate.merit() > best->merit()) best = candidate;
      }
      above_records.insert(heading_here.begin(), heading_here.end());
    }
    return best ? std::optional(best->header) : std::nullopt;
  }

  /// The first line above the header that would fit below it, or 0.
  uint32_t record_above(const CsvHeader& header) const {
    for (uint32_t i = 0; i + 1 < header.line; ++i) {
      const SplitLine line = split_line(lines_[i], header.separator);
      if (!line.fields.empty() && comment_mark(line.fields.front()) == 0 && fits(header, line, false))
        return i + 1;
    }
    return 0;
  }

 private:
  size_t count_known(const Fields& names) const { return std::count_if(names.begin(), names.end(), known_); }

  Candidate read_names(size_t first, char separator) const {
    Splitter splitter(separator);
    for (size_t i = first; i < std::min(first + most_lines_of_header, lines_.size()); ++i) {
      if (!splitter.add(lines_[i])) continue;
      const Fields& fields = splitter.result().fields;
      Candidate candidate{{separator, static_cast<uint32_t>(first + 1), as_names(fields, separator)}};
      CsvHeader& header = candidate.header;
      header.n_lines = static_cast<uint32_t>(i + 1 - first);
      candidate.n_known = count_known(header.names);
      candidate.commented = !fields.empty() && comment_mark(fields.front()) > 0;
      header.may_be_shifted = !std::is_partitioned(header.names.begin(), header.names.end(), known_);
      if (candidate.n_known > 0 && i + 1 < lines_.size() && add_units(lines_[i + 1], header))
        ++header.n_lines;
      return candidate;
    }
    return {};
  }

  /// Some programs write the units in a line of their own.
  static bool add_units(const std::string& text, CsvHeader& header) {
    const SplitLine line = split_line(text, header.separator);
    Fields units;
    for (const std::string& field : line.fields) {
      const std::string unit = lower_case(trimmed(field.substr(units.empty() ? comment_mark(field) : 0)));
      if (unit.empty() && header.separator == blanks) continue;
      const Heading bracketed = split_unit(unit);
      units.push_back(bracketed.name.empty() ? bracketed.unit : unit);
    }
    const auto n_units = static_cast<size_t>(
        std::count_if(units.begin(), units.end(), [](const std::string& unit) { return find_unit(unit); }));
    const size_t width = header.separator == blanks ? units.size() : line.width;
    if (n_units < 2 || count_numbers(units) > 0 || width < header.names.size() ||
        units.size() > header.names.size())
      return false;
    for (size_t i = 0; i < units.size(); ++i) {
      if (!units[i].empty() && units[i] != "-" && split_unit(header.names[i]).unit.empty())
        header.names[i] += " [" + units[i] + "]";
    }
    return true;
  }

  bool fits(const CsvHeader& header, const SplitLine& line, bool may_be_short) const {
    const size_t skipped = header.has_row_names ? 1 : 0;
    const size_t n = header.names.size();
    if (line.fields.size() > n + skipped || (line.width < n + skipped && !may_be_short)) return false;
    size_t n_numbers = 0;
    for (size_t i = 0; i < n; ++i)
      n_numbers += known_(header.names[i]) && to_number(field_at(line.fields, i + skipped)) ? 1 : 0;
    return n_numbers >= std::min<size_t>(count_known(header.names), 3);  // A label may be text.
  }

  /// The first lines below the header that are no comments, up to any other header.
  std::vector<size_t> records_below(const CsvHeader& header) const {
    std::vector<size_t> records;
    for (size_t i = header.line - 1 + header.n_lines; i < lines_.size() && records.size() < records_tried;
         ++i) {
      const std::string text = trimmed(lines_[i]);
      if (text.find_first_not_of(",;|-=+:\" \t") == std::string::npos || comment_mark(text) > 0) continue;
      const auto is_header = [&](char separator) {
        return count_known(as_names(split_line(text, separator).fields, separator)) >= 2;
      };
      if (std::any_of(std::begin(separators), std::end(separators), is_header)) break;
      records.push_back(i);
    }
    return records;
  }

  /// R and pandas begin each line with a name that the header does not list: its number, or text in quotes.
  bool have_row_names(const std::vector<size_t>& records, const CsvHeader& header) const {
    std::set<std::string> names;
    for (const size_t i : records) {
      const SplitLine line = split_line(lines_[i], header.separator);
      if (line.fields.empty() || line.width != header.names.size() + 1) return false;
      const std::string& name = line.fields.front();
      const bool quoted = lines_[i].front() == '"' && std::count(lines_[i].begin(), lines_[i].end(), '"') <
                                                          static_cast<int64_t>(2 * line.width);
      const bool counted = records.size() > 1 && name.find_first_not_of("0123456789") == std::string::npos;
      if (!(quoted || counted) || !names.insert(name).second) return false;
    }
    // Or else the extra field is only a separator at the end of each line.
    return std::any_of(records.begin(), records.end(), [&](size_t i) {
      return split_line(lines_[i], header.separator).fields.size() > header.names.size();
    });
  }

  /// A header that was typed may have blanks where the program that wrote the lines put commas, or the
  /// reverse.
  void find_layout(Candidate& candidate, const std::vector<size_t>& records, char own_separator) const {
    const auto try_separator = [&](char separator, bool may_be_short) {
      CsvHeader header = candidate.header;
      header.separator = separator;
      header.has_row_names = have_row_names(records, header);
      std::vector<size_t> fitting;
      std::copy_if(records.begin(), records.end(), std::back_inserter(fitting),
                   [&](size_t i) { return fits(header, split_line(lines_[i], separator), may_be_short); });
      if (fitting.size() <= candidate.n_fitting) return;
      candidate.header = header;
      candidate.first_record = fitting.front();
      candidate.n_fitting = fitting.size();
    };
    if (own_separator != blanks) try_separator(own_separator, true);
    for (const char separator : separators) {
      if (own_separator == blanks || own_separator == ':' || candidate.n_fitting == 0)
        try_separator(separator, false);
    }
  }

  const Known& known_;
  std::vector<std::string> lines_;
};

}  // namespace

std::optional<CsvHeader> find_header(const InputFile& file, const Known& known) {
  const HeaderSearch search(file, known);
  std::optional<CsvHeader> header = search.best();
  if (const uint32_t line = header ? search.record_above(*header) : 0; line > 0) {
    throw Error("{}, line {}: it has values, but the header comes only in line {}; move that to the top",
                file.name(), line, header->line);
  }
  return header;
}

}  // namespace driftline::io
