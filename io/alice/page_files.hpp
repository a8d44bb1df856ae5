// ALICE's raw pages as inputs (docs/alice-files.md).
#pragma once

#include "io/alice/time_frames.hpp"
#include "io/source.hpp"

namespace driftline::io {

/// Pages say neither the field nor the readout.
class PageSource : public Source {
 public:
  bool may_hold_pages() const override { return true; }
  bool has_field() const override { return false; }
  bool has_readout() const override { return false; }

 protected:
  PageSource(const std::string& name, const char* format, std::optional<uint32_t> first_orbit);

  std::optional<uint32_t> first_orbit_;  ///< As the user gave it.
};

/// Files of bare pages: one, or several that share their time frames.
class PageFiles : public PageSource {
 public:
  PageFiles(const std::string& name, std::vector<InputFile> files, std::optional<uint32_t> first_orbit);

  std::vector<std::string> files_of(const std::string& name) const override;

 private:
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  std::vector<InputFile> files_;
  std::vector<TimeFrame> frames_;
};

inline constexpr std::string_view time_frame_magic = "O2O2";

/// A raw time-frame file (.tf), in which ALICE stores the pages of all its detectors.
class TimeFrameFile : public PageSource {
 public:
  TimeFrameFile(InputFile file, std::optional<uint32_t> first_orbit);

 private:
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  InputFile file_;
  std::vector<uint64_t> starts_;  ///< Of each time frame, and then the end of the file.
};

}  // namespace driftline::io
