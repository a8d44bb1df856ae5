// ALICE's raw pages on the host (docs/alice-files.md): indexing them for the decoder, and writing them.
#pragma once

#include <optional>

#include "core/tables/frame.hpp"
#include "io/files/bytes.hpp"

namespace driftline::io {

inline constexpr const char* page_detector = "alice-run3";

/// ALICE's usual field in kG, for pages whose field is not given.
inline constexpr float nominal_bz = -5;

/// Where the raw data header has its fields.
namespace rdh {
inline constexpr int version = 0, size = 1, source = 2, next = 8, used = 10, kind = 12, packet = 13,
                     orbit = 20, trigger = 32, counter = 36, detector = 48;
inline constexpr int row_based = 15, link_based = 21, dense = 22, currents = 20, summed_currents = 25;

inline constexpr uint32_t time_frame_trigger = 1 << 11, zero_suppressed = 2;

constexpr int kind_of(PageFormat format) {
  return format == PageFormat::dense ? dense : format == PageFormat::link ? link_based : row_based;
}
}  // namespace rdh

/// Where the payload header has its fields. The row-based formats have only the first 8 bytes.
namespace payload {
inline constexpr int format = 0, span = 1, cru = 2, first_crossing = 4, n_samples = 6, data_offset = 8,
                     n_blocks = 10, flags = 12, mark = 15;
inline constexpr int short_bytes = 8, long_bytes = 16, trigger_bytes = 16;
inline constexpr int has_trigger = 1, long_span = 2, runs_on = 4;
inline constexpr uint8_t mark_value = 0xFD;
}  // namespace payload

enum class Spacing { slots, any };

/// Reads the headers of the pages in those runs of `bytes`. Sets the frame's pages, adds to its
/// faults, and lengthens it to hold the pages. Without a first orbit, the earliest page's is taken.
void index_pages(Bytes bytes, std::vector<PageRun> runs, Spacing spacing, std::optional<uint32_t> first_orbit,
                 Frame& frame);

/// The same for bytes that all lay together, at `file_offset`.
inline void index_pages(Bytes bytes, uint64_t file_offset, Spacing spacing,
                        std::optional<uint32_t> first_orbit, Frame& frame) {
  std::vector<PageRun> whole{{0, bytes.size(), file_offset, ""}};
  index_pages(std::move(bytes), std::move(whole), spacing, first_orbit, frame);
}

/// Reads the CSV file, or the folder with ALICE's four tables. An Error names the line at fault.
PadMap read_pad_map(const std::string& path);

/// Writes validated digits, stream after stream in slots of 8 KiB, and returns each stream's number of pages.
std::vector<uint32_t> encode_pages(const HostDigits& digits, PageFormat format, const PadMap& pad_map,
                                   uint32_t first_orbit, std::ostream& out);

}  // namespace driftline::io
