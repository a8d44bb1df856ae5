// Reading and writing event files (docs/event-file.md). Every Error names the file.
#pragma once

#include "io/files/frame_writer.hpp"
#include "io/hdf5/hdf5.hpp"
#include "io/source.hpp"

namespace driftline::io {

inline constexpr const char* event_format = "driftline-events";
inline constexpr int event_format_version = 1;

class EventReader : public Source {
 public:
  explicit EventReader(const InputFile& file);
  FrameSummary summary(const std::string& name) const override;
  std::string source_of(const std::string& name) const override;

 private:
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  InputFile file_;
  Group root_;
};

class EventWriter : public FrameWriter {
 public:
  /// `settings` is the text that says how the file was made.
  EventWriter(const std::string& path, const Detector& detector, const std::string& settings,
              const std::string& kept_as = "");

  /// A block for each column, with a label such as "tracks/x f4".
  std::vector<Block> encode(const FrameHead& head, const Frame& frame) const override;
  std::vector<uint64_t> append(const FrameHead& head, const std::vector<Block>& blocks) override;
  void close() override;

  /// Adds an attribute to the whole file, unless the text is empty.
  void note(const std::string& attribute, const std::string& text);

 private:
  bool narrow_pads_;
  std::optional<Group> root_;
};

}  // namespace driftline::io
