// Reading and writing event files (docs/event-file.md). Every Error names the file.
#pragma once

#include <map>

#include "core/detector.hpp"
#include "core/frame.hpp"
#include "io/hdf5.hpp"
#include "io/output_file.hpp"

namespace driftline::io {

inline constexpr const char* event_format = "driftline-events";
inline constexpr int event_format_version = 1;

/// Which parts of a frame to read.
struct Parts {
  bool digits = false, clusters = false, tracks = false;
  bool labels = false;  ///< The truth columns of digits and clusters.
  bool truth = false;   ///< Particles and collisions.
};

struct FrameSummary {
  FrameInfo info;
  std::map<std::string, size_t> tables;  ///< The length of each table that the frame has.
};

class EventReader {
 public:
  explicit EventReader(const std::string& path);

  const std::string& path() const { return path_; }
  const std::vector<std::string>& frame_names() const { return frame_names_; }

  /// A text attribute of the file: "detector", "made_by" or "settings". Empty if it has none.
  std::string attribute(const std::string& name) const;

  FrameSummary summary(const std::string& name) const;

  /// Those of the parts that the frame has, validated.
  Frame read(const std::string& name, const Parts& parts, const Detector& detector) const;

 private:
  std::string path_;
  Group root_;
  std::vector<std::string> frame_names_;
};

class EventWriter {
 public:
  /// `settings` is the text that says how the file was made.
  EventWriter(const std::string& path, const Detector& detector, const std::string& settings);

  void write(const std::string& name, const Frame& frame);

  /// The file appears under its name only now.
  void commit();

 private:
  OutputFile output_;
  bool narrow_pads_;
  std::optional<Group> root_;
};

/// Such as "000012".
inline std::string frame_name(size_t number) { return fmt::format("{:06}", number); }

}  // namespace driftline::io
