// Reading and writing event files (docs/event-file.md). Every Error names the file.
#pragma once

#include "io/hdf5.hpp"
#include "io/output_file.hpp"
#include "io/source.hpp"

namespace driftline::io {

inline constexpr const char* event_format = "driftline-events";
inline constexpr int event_format_version = 1;

class EventReader : public Source {
 public:
  explicit EventReader(const std::string& path);
  FrameSummary summary(const std::string& name) const override;

 private:
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  Group root_;
};

class EventWriter {
 public:
  /// `settings` is the text that says how the file was made.
  EventWriter(const std::string& path, const Detector& detector, const std::string& settings);

  /// `source` says where the frame came from, unless it is empty.
  void write(const std::string& name, const Frame& frame, const std::string& source = "");

  /// The file appears under its name only now.
  void commit();

  /// Adds an attribute to the whole file.
  void note(const std::string& attribute, const std::string& text);

 private:
  OutputFile output_;
  bool narrow_pads_;
  std::optional<Group> root_;
};

}  // namespace driftline::io
