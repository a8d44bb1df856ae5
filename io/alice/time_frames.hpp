// Which pages of some files of raw pages make one time frame (docs/alice-files.md#time-frames).
#pragma once

#include <bitset>
#include <optional>

#include "core/tables/raw_pages.hpp"
#include "io/files/input_file.hpp"

namespace driftline::io {

/// In orbits. ALICE has run with 32 and with 128.
inline constexpr int shortest_time_frame = 32;

using StreamSet = std::bitset<readout::n_streams>;

/// What pages from a few places in a file say of it. A run looks at all its files before it starts, and must
/// not read them whole for that.
struct PageSample {
  uint32_t first_orbit = 0;
  StreamSet streams;
  bool may_hold_several_frames = false;
};

/// Nothing if it is no file of raw pages, or cannot be read.
std::optional<PageSample> sample_if_pages(const std::string& path);

/// Pages that follow one another in one of the files.
struct FileRange {
  size_t file;
  uint64_t offset, size;
};

struct TimeFrame {
  std::vector<FileRange> ranges;
  uint32_t earliest_orbit = 0;  ///< Known only where there are several frames.
};

/// In the order of time. Every byte of the files belongs to one of them.
std::vector<TimeFrame> find_time_frames(const std::vector<InputFile>& files);

}  // namespace driftline::io
