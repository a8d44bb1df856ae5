// Finds the pages in a run of bytes and checks their headers. Their blocks are left to the decoder.
#include <algorithm>
#include <array>

#include "io/pages.hpp"

namespace driftline::io {
namespace {

using readout::header_bytes;
using readout::page_bytes;

/// A block of the link-based format may lie this many bunch crossings past its page's first.
constexpr int64_t most_orbits =
    (max_time_bins * readout::crossings_per_bin - 2 * 4096) / readout::crossings_per_orbit - 1;

constexpr int64_t max_blocks = 2'000'000'000;

struct Header {
  size_t offset;
  int kind, stream, used, next, counter;
  uint32_t orbit;
};

std::optional<Header> header_at(const Bytes& bytes, size_t offset) {
  if (offset + header_bytes > bytes.size()) return std::nullopt;
  const uint8_t* page = &bytes[offset];
  if ((page[rdh::version] != 6 && page[rdh::version] != 7) || page[rdh::size] != header_bytes)
    return std::nullopt;
  const int source = load<uint16_t>(page + rdh::source);
  const Header header{offset,
                      source & 63,
                      source >> 6,
                      load<uint16_t>(page + rdh::used),
                      load<uint16_t>(page + rdh::next),
                      load<uint16_t>(page + rdh::counter),
                      load<uint32_t>(page + rdh::orbit)};
  const bool fits = header.used >= header_bytes && header.used <= page_bytes &&
                    (header.next == 0 || (header.next >= header.used && header.next <= page_bytes));
  return header.stream < readout::n_streams && fits ? std::optional(header) : std::nullopt;
}

class Indexer {
 public:
  Indexer(RawPages& pages, std::vector<PageFault>& faults)
      : pages_(pages), bytes_(pages.bytes), faults_(faults) {}

  /// The pages that may hold digits, with or without a payload.
  std::vector<Header> find_headers(Spacing spacing) {
    std::vector<Header> headers;
    for (size_t offset = 0; offset < bytes_.size();) {
      const std::optional<Header> header = header_at(bytes_, offset);
      if (!header) {
        report({offset, 0, -1, 0, 0, 0, 0},
               offset + header_bytes > bytes_.size() ? Damage::cut_short : Damage::unreadable);
        offset = after_damage(offset, spacing);
        continue;
      }
      const bool holds_digits =
          header->kind == rdh::row_based || header->kind == rdh::link_based || header->kind == rdh::dense;
      if (offset + header->used > bytes_.size()) {
        report(*header, Damage::cut_short);
      } else if (holds_digits) {
        headers.push_back(*header);
      } else if (header->used > header_bytes && header->kind != rdh::currents &&
                 header->kind != rdh::summed_currents) {
        report(*header, Damage::unknown_payload);
      }
      offset += spacing == Spacing::slots                  ? page_bytes
                : header->next != 0                        ? header->next
                : header_at(bytes_, offset + header->used) ? header->used
                                                           : page_bytes;
    }
    return headers;
  }

  /// The format of most pages.
  PageFormat vote(const std::vector<Header>& headers) const {
    std::array<size_t, 5> votes{};
    for (const Header& header : headers) {
      const uint8_t* fields = payload_header(header);
      if (fields != nullptr && fields[payload::format] >= 1 && fields[payload::format] <= 4)
        ++votes[fields[payload::format]];
    }
    return static_cast<PageFormat>(std::max_element(votes.begin() + 1, votes.end()) - votes.begin());
  }

  /// Adds a page with a payload to the index, or reports it. Returns the end of its span of time.
  int64_t add(const Header& header, uint32_t first_orbit) {
    const uint8_t* fields = payload_header(header);
    if (fields == nullptr) return report(header, Damage::bad_header);
    if (fields[payload::format] != static_cast<int>(pages_.format) ||
        header.kind != rdh::kind_of(pages_.format))
      return report(header, Damage::other_format);
    const uint32_t orbit = header.orbit - first_orbit;
    if (orbit > most_orbits) return report(header, Damage::bad_orbit);

    int begin = header_bytes + payload::short_bytes;
    int end = header.used;
    int n_blocks = fields[payload::span];
    int n_bins = fields[payload::span];
    int flags = 0;
    bool sound = load<uint16_t>(fields + payload::cru) == header.stream / 2 &&
                 load<uint16_t>(fields + payload::first_crossing) < 4096;
    if (needs_pad_map(pages_.format)) {
      const bool dense = pages_.format == PageFormat::dense;
      const int data_offset = load<uint16_t>(fields + payload::data_offset);
      flags = dense ? fields[payload::flags] : 0;
      n_blocks = load<uint16_t>(fields + payload::n_blocks);
      n_bins += (flags & payload::long_span) != 0 ? 257 : 1;
      begin = dense ? data_offset : header_bytes + payload::long_bytes + 16 * data_offset;
      if (dense)
        end -= payload::long_bytes + ((flags & payload::has_trigger) != 0 ? payload::trigger_bytes : 0);
      sound = sound && fields[payload::mark] == payload::mark_value;
    }
    // A block has at least two bytes, of which the next page may hold one.
    if (!sound || begin < header_bytes || begin > end || 2 * n_blocks > end - begin + 1)
      return report(header, Damage::bad_header);
    if (pages_.n_blocks() + n_blocks > max_blocks)
      throw Error("its pages have more than {} blocks", max_blocks);

    if (!pages_.entries.empty() && pages_.entries.back().stream == header.stream) {
      // Some firmware counts pages in 8 bits.
      pages_.entries.back().continued = static_cast<uint8_t>(header.counter - last_counter_) == 1;
    }
    last_counter_ = header.counter;
    const PageEntry entry{header.offset,
                          orbit * readout::crossings_per_orbit,
                          static_cast<uint32_t>(pages_.n_blocks()),
                          static_cast<uint16_t>(header.stream),
                          static_cast<uint16_t>(begin),
                          static_cast<uint16_t>(end),
                          load<uint16_t>(fields + payload::first_crossing),
                          load<uint16_t>(fields + payload::n_samples),
                          static_cast<uint16_t>(n_blocks),
                          (flags & payload::runs_on) != 0,
                          false};
    pages_.entries.push_back(entry);
    return n_blocks > 0 ? (entry.orbit_crossing + entry.first_crossing) / readout::crossings_per_bin + n_bins
                        : 0;
  }

 private:
  int report(const Header& header, Damage damage) {
    faults_.push_back({pages_.file_offset + header.offset, header.stream, damage});
    return 0;
  }

  /// The next header, or a page's length on if there is none before that.
  size_t after_damage(size_t offset, Spacing spacing) const {
    const size_t limit = offset + page_bytes;
    if (spacing == Spacing::slots) return limit;
    do {
      ++offset;
    } while (offset < limit && !header_at(bytes_, offset));
    return offset;
  }

  const uint8_t* payload_header(const Header& header) const {
    if (header.used <
        header_bytes + (header.kind == rdh::row_based ? payload::short_bytes : payload::long_bytes))
      return nullptr;
    return &bytes_[header.offset +
                   (header.kind == rdh::dense ? header.used - payload::long_bytes : header_bytes)];
  }

  RawPages& pages_;
  const Bytes& bytes_;
  std::vector<PageFault>& faults_;
  int last_counter_ = 0;
};

/// Orbit numbers wrap, and one may be damaged: this is the earliest that a second page confirms, by lying
/// in that orbit or the next.
uint32_t earliest_orbit(const std::vector<Header>& headers) {
  if (headers.empty()) return 0;
  const uint32_t some = headers[headers.size() / 2].orbit;
  std::vector<int64_t> distances(headers.size());
  std::transform(headers.begin(), headers.end(), distances.begin(),
                 [&](const Header& h) { return static_cast<int32_t>(h.orbit - some); });
  std::sort(distances.begin(), distances.end());
  const auto confirmed =
      std::adjacent_find(distances.begin(), distances.end(), [](int64_t a, int64_t b) { return b - a <= 1; });
  return some + static_cast<uint32_t>(confirmed != distances.end() ? *confirmed : distances.front());
}

}  // namespace

bool has_page_header(const Bytes& bytes) {
  // Past the start, chance could make one: ask for the mark of zero-suppressed data too.
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    if (header_at(bytes, offset) && (offset == 0 || load<uint32_t>(&bytes[offset + rdh::detector]) == 2))
      return true;
  }
  return false;
}

void index_pages(Bytes bytes, uint64_t file_offset, Spacing spacing, std::optional<uint32_t> first_orbit,
                 Frame& frame) {
  RawPages& pages = frame.pages.emplace();
  pages.bytes = std::move(bytes);
  pages.file_offset = file_offset;
  Indexer indexer(pages, frame.faults);
  std::vector<Header> headers = indexer.find_headers(spacing);
  pages.format = indexer.vote(headers);
  const uint32_t orbit = first_orbit ? *first_orbit : earliest_orbit(headers);

  std::stable_sort(headers.begin(), headers.end(),
                   [](const Header& a, const Header& b) { return a.stream < b.stream; });
  for (const Header& header : headers) {
    if (header.used > header_bytes)
      frame.info.n_time_bins = std::max(frame.info.n_time_bins, indexer.add(header, orbit));
  }
  for (int stream = 0; stream <= readout::n_streams; ++stream) {
    const auto first = std::partition_point(pages.entries.begin(), pages.entries.end(),
                                            [&](const PageEntry& page) { return page.stream < stream; });
    pages.stream_entries.push_back(static_cast<uint32_t>(first - pages.entries.begin()));
  }
}

}  // namespace driftline::io
