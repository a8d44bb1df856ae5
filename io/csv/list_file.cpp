#include "io/csv/list_file.hpp"

#include <cmath>

#include <fmt/ranges.h>
#include "io/config/detector_file.hpp"
#include "io/files/text.hpp"

namespace driftline::io {

std::optional<double> ParticleNumbers::of(const std::string& label) {
  constexpr int32_t least_large = 1 << 30;
  const std::optional<double> number = to_number(label);
  if (is_missing(label) || (number && *number < 0)) return std::nullopt;
  const bool fits = number && *number <= INT32_MAX && *number == std::floor(*number);
  if (fits && *number < least_large) return number;

  const auto [entry, is_new] = large_.try_emplace(fits ? fmt::format("{}", *number) : label);
  if (is_new) {
    entry->second = fits ? static_cast<int32_t>(*number) : next_--;
    while (!taken_.insert(entry->second).second) entry->second = next_--;
  }
  return entry->second;
}

ListFile::ListFile(const InputFile& file, const SourceOptions& options) : Source(file.name()) {
  ListColumns columns(file, options.list);
  choose_columns(columns, options);
  size_t n_lines = 0;
  each_record(file, columns.header(), [&](uint32_t line, const Fields& fields) {
    ++n_lines;
    if (!columns.selects(fields)) return;
    Event& event = events_[columns.event(line, fields)];
    try {
      add(columns, line, fields, event);
    } catch (const Error& error) {
      const bool stray = dynamic_cast<const Stray*>(&error) != nullptr;
      const std::string cause = fmt::format("line {}: {}", line, error.what());
      if (stray && options.drop_strays) {
        if (event.strays.count++ == 0) event.strays.first = cause;
      } else if (event.fault.empty()) {
        event.fault =
            fmt::format("{}, {}{}", path_, cause, stray ? "; `drop_strays` leaves such lines out" : "");
      }
    }
  });
  columns.check_decimal_mark();
  if (n_lines == 0) throw Error("{}: it has a header, but no lines below it", path_);
  if (events_.empty()) throw Error("{}: none of its {} lines meets `where`", path_, n_lines);
  name_frames();
}

void ListFile::choose_columns(const ListColumns& columns, const SourceOptions& options) {
  const std::vector<column::Name> of_hit{column::x, column::y, column::z};
  const bool by_channel =
      options.detector ? options.detector->chamber.has_value() : columns.has(column::channel);
  const std::vector<column::Name> of_digit =
      by_channel ? std::vector{column::channel, column::time, column::adc}
                 : std::vector{column::sector, column::row, column::pad, column::time, column::adc};
  const std::vector<std::string> for_hits = columns.lacking(of_hit);
  const std::vector<std::string> for_digits = columns.lacking(of_digit);
  if (!for_hits.empty() && !for_digits.empty()) {
    throw Error("{}, line {}: the header lacks {} for hits, or {} for digits; `columns` maps other names",
                path_, columns.header().line, fmt::join(for_hits, ", "), fmt::join(for_digits, ", "));
  }
  of_hits_ = for_hits.empty() && !(options.from_digits && for_digits.empty());
  detector_ = detector_of_list(options.detector, of_hits_);
  if (detector_.has_straws()) throw Error("{}: straw hits are read only from an event file", path_);
  has_field_ = columns.has(column::bz);
  attributes_["format"] = of_hits_ ? "CSV of hits" : "CSV of digits";

  std::vector<column::Name> used = of_hits_ ? of_hit : of_digit;
  used.insert(used.end(), {column::event, column::bz, column::particle});
  if (of_hits_) used.push_back(column::charge);
  if (of_hits_ && !detector_.chamber) used.insert(used.end(), {column::sector, column::row});
  for (const std::string& warning : columns.check_headings(used)) warnings_.push_back(warning);
  if (const std::string doubt = doubt_of_numbering(detector_); !of_hits_ && !doubt.empty())
    warnings_.push_back(doubt);
}

void ListFile::add(ListColumns& columns, uint32_t line, const Fields& fields, Event& event) {
  const auto required = [&](column::Name name) { return columns.required(name, line, fields); };
  const auto optional = [&](column::Name name) { return columns.optional(name, line, fields); };
  if (has_field_) {
    const double bz = optional(column::bz).value_or(NAN);
    if (!(std::fabs(bz) <= max_field))
      throw Error("bz is '{:.60}', but must be within +-{} kG", columns.text(column::bz, fields), max_field);
    if (event.bz.value_or(bz) != bz)
      throw Error("bz is {} kG, but {} kG earlier in the same event", bz, event.bz.value_or(0));
    event.bz = bz;
  }
  const std::optional<double> particle = particles_.of(columns.text(column::particle, fields));
  if (detector_.chamber && of_hits_) {
    add_point(detector_,
              {line,
               required(column::x),
               required(column::y),
               required(column::z),
               {},
               {},
               optional(column::charge),
               particle},
              event.points);
  } else if (detector_.chamber) {
    add_sample(detector_,
               {line, required(column::channel), required(column::time), required(column::adc), particle},
               event.samples);
  } else if (of_hits_) {
    event.hits.add(detector_,
                   {line, required(column::x), required(column::y), required(column::z),
                    optional(column::sector), optional(column::row), optional(column::charge), particle});
  } else {
    event.digits.add(detector_, {line, required(column::sector), required(column::row), required(column::pad),
                                 required(column::time), required(column::adc), particle});
  }
}

// An event without hits has no line. If over half of the numbers from the first to the last are there, a gap
// is such an event, and gets its frame.
void ListFile::name_frames() {
  const uint64_t first = events_.begin()->first;
  const uint64_t span = events_.rbegin()->first - first;
  if (span < 2 * events_.size()) {
    for (uint64_t i = 1; i < span; ++i)
      events_.try_emplace(first + i, Event{{}, {}, {}, {}, events_[first + i - 1].bz, {}, {}});
  }
  for (const auto& [number, event] : events_) frame_names_.push_back(frame_name(number));
}

std::string ListFile::fault_of(const std::string& name) const { return events_.at(std::stoull(name)).fault; }

Frame ListFile::read_parts(const std::string& name, const Parts& parts) const {
  const Event& event = events_.at(std::stoull(name));
  Frame frame = detector_.chamber
                    ? (of_hits_ ? frame_of_points(event.points) : frame_of_samples(event.samples, "lines"))
                : of_hits_ ? event.hits.frame(detector_)
                           : event.digits.frame(detector_, "lines");
  frame.info.bz = static_cast<float>(event.bz.value_or(0));
  frame.strays = event.strays;
  if (!parts.clusters) frame.clusters.reset();
  if (!parts.digits) frame.digits.reset();
  if (frame.digits && !parts.labels) frame.digits->particle.clear();
  return frame;
}

}  // namespace driftline::io
