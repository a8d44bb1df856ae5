#include "io/alice/page_headers.hpp"

namespace driftline::io {
namespace {

const uint8_t* byte_at(std::string_view bytes, size_t offset) {
  return reinterpret_cast<const uint8_t*>(bytes.data()) + offset;
}

}  // namespace

std::optional<PageHeader> header_at(std::string_view bytes, size_t offset) {
  if (offset + readout::header_bytes > bytes.size()) return std::nullopt;
  const uint8_t* page = byte_at(bytes, offset);
  if ((page[rdh::version] != 6 && page[rdh::version] != 7) || page[rdh::size] != readout::header_bytes)
    return std::nullopt;
  const int source = load<uint16_t>(page + rdh::source);
  PageHeader header{offset,
                    source & 63,
                    source >> 6,
                    load<uint16_t>(page + rdh::used),
                    load<uint16_t>(page + rdh::next),
                    load<uint16_t>(page + rdh::counter),
                    load<uint32_t>(page + rdh::orbit),
                    (load<uint32_t>(page + rdh::trigger) & rdh::time_frame_trigger) != 0};
  if (header.stream >= readout::n_streams) {
    // The summed currents come from a card of their own, and only the link's number is sure to say so.
    if (page[rdh::kind] == rdh::summed_currents) header.kind = rdh::summed_currents;
    if (!header.holds_currents()) return std::nullopt;
  }
  const bool fits = header.used >= readout::header_bytes && header.used <= readout::page_bytes &&
                    (header.next == 0 || (header.next >= header.used && header.next <= readout::page_bytes));
  return fits ? std::optional(header) : std::nullopt;
}

size_t find_first_header(std::string_view bytes) {
  // Past the start, chance could make one: ask for the mark of zero-suppressed data too.
  for (size_t offset = 0; offset < bytes.size(); ++offset) {
    if (header_at(bytes, offset) &&
        (offset == 0 || load<uint32_t>(byte_at(bytes, offset + rdh::detector)) == rdh::zero_suppressed))
      return offset;
  }
  return bytes.size();
}

size_t next_page(std::string_view bytes, size_t offset, const std::optional<PageHeader>& header,
                 Spacing spacing) {
  const size_t next_slot = offset + readout::page_bytes;
  if (spacing == Spacing::slots) return next_slot;
  if (header && header->next != 0) return offset + header->next;
  if (header) return header_at(bytes, offset + header->used) ? offset + header->used : next_slot;
  do {
    ++offset;
  } while (offset < next_slot && !header_at(bytes, offset));
  return offset;
}

}  // namespace driftline::io
