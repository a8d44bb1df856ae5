#include "io/list_file.hpp"

#include <cmath>

namespace driftline::io {
namespace {

/// Above this a double no longer tells whole numbers apart.
constexpr int64_t max_event = 999'999'999'999'999;

}  // namespace

ListFile::ListFile(const std::string& path, const SourceOptions& options) : Source(path) {
  ListColumns columns(path, options.list);
  const std::vector<std::string> for_hits = columns.lacking({column::x, column::y, column::z});
  const std::vector<std::string> for_digits =
      columns.lacking({column::sector, column::row, column::pad, column::time, column::adc});
  if (!for_hits.empty() && !for_digits.empty()) {
    throw Error("{}, line {}: the header lacks {} for hits, or {} for digits; --columns maps other names",
                path, columns.header().line, fmt::join(for_hits, ", "), fmt::join(for_digits, ", "));
  }
  if (!options.detector) throw Error("{}: a CSV file names no detector; give --detector", path);
  detector_ = *options.detector;
  if (detector_.has_straws()) throw Error("{}: straw hits are read only from an event file", path);
  of_hits_ = for_hits.empty() && !(options.from_digits && for_digits.empty());
  has_field_ = columns.has(column::bz);
  attributes_["format"] = of_hits_ ? "CSV of hits" : "CSV of digits";

  size_t n_lines = 0;
  each_record(path, columns.header(), [&](uint32_t line, const Fields& fields) {
    ++n_lines;
    if (columns.selects(fields)) add(columns, line, fields);
  });
  columns.check_decimal_mark();
  if (n_lines == 0) throw Error("{}: it has a header, but no lines below it", path);
  if (events_.empty()) throw Error("{}: none of its {} lines meets --where", path, n_lines);
  name_frames();
}

void ListFile::add(ListColumns& columns, uint32_t line, const Fields& fields) {
  const auto required = [&](column::Name name) { return columns.required(name, line, fields); };
  const auto optional = [&](column::Name name) { return columns.optional(name, line, fields); };
  Event& event =
      events_[columns.has(column::event) ? whole_number("event", required(column::event), 0, max_event) : 0];
  if (has_field_) {
    const double bz = required(column::bz);
    if (!(std::fabs(bz) <= max_field)) throw Error("bz is {}, but must be within +-{} kG", bz, max_field);
    if (event.bz.value_or(bz) != bz)
      throw Error("bz is {} kG, but {} kG earlier in the same event", bz, event.bz.value_or(0));
    event.bz = bz;
  }
  if (of_hits_) {
    event.hits.add(detector_, {line, required(column::x), required(column::y), required(column::z),
                               optional(column::sector), optional(column::row), optional(column::charge),
                               optional(column::particle)});
  } else {
    event.digits.add(detector_, {line, required(column::sector), required(column::row), required(column::pad),
                                 required(column::time), required(column::adc), optional(column::particle)});
  }
}

// An event without hits has no line. If the numbers mostly run on, a gap is such an event, and gets its
// frame.
void ListFile::name_frames() {
  const int64_t first = events_.begin()->first;
  const int64_t last = events_.rbegin()->first;
  if (last - first < 2 * static_cast<int64_t>(events_.size())) {
    for (int64_t number = first + 1; number < last; ++number)
      events_.try_emplace(number, Event{{}, {}, events_[number - 1].bz});
  }
  for (const auto& [number, event] : events_) frame_names_.push_back(frame_name(number));
}

Frame ListFile::read_parts(const std::string& name, const Parts& parts) const {
  const Event& event = events_.at(std::stoll(name));
  Frame frame = of_hits_ ? event.hits.frame(detector_) : event.digits.frame(detector_, "lines");
  frame.info.bz = static_cast<float>(event.bz.value_or(0));
  if (!parts.clusters) frame.clusters.reset();
  if (!parts.digits) frame.digits.reset();
  if (frame.digits && !parts.labels) frame.digits->particle.clear();
  return frame;
}

}  // namespace driftline::io
