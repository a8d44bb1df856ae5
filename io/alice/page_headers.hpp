// Finding ALICE's pages in a run of bytes, by their raw data headers.
#pragma once

#include <optional>
#include <string_view>

#include "io/alice/pages.hpp"

namespace driftline::io {

/// A block of the link-based format may lie 4096 bunch crossings past its page's first, and that as far past
/// its orbit's.
inline constexpr int64_t most_orbits =
    (max_time_bins * readout::crossings_per_bin - 2 * 4096) / readout::crossings_per_orbit - 1;

struct PageHeader {
  size_t offset;
  int kind, stream, used, next, counter;
  uint32_t orbit;
  bool opens_time_frame;  ///< The trigger system says that one begins with this orbit.

  bool holds_digits() const {
    return kind == rdh::row_based || kind == rdh::link_based || kind == rdh::dense;
  }
  bool holds_currents() const { return kind == rdh::currents || kind == rdh::summed_currents; }
};

/// Nothing unless a valid one lies there, whole.
std::optional<PageHeader> header_at(std::string_view bytes, size_t offset);

/// The first in bytes that may begin anywhere in a page. `bytes.size()` if there is none.
size_t find_first_header(std::string_view bytes);

/// Where to look next, after a header or, if `header` is empty, after damage at that offset.
size_t next_page(std::string_view bytes, size_t offset, const std::optional<PageHeader>& header,
                 Spacing spacing);

}  // namespace driftline::io
