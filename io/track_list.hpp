// Tracks as a CSV file (docs/csv.md).
#pragma once

#include "core/detector.hpp"
#include "core/frame.hpp"
#include "io/output_file.hpp"

namespace driftline::io {

/// Whether an output's name asks for it.
bool is_csv_name(const std::string& path);

class TrackListWriter {
 public:
  TrackListWriter(const std::string& path, const Detector& detector);

  void write(const std::string& name, const Frame& frame);

  /// The tracks of another such file.
  void append(const std::string& path);

  /// The file appears under its name only now.
  void commit();

 private:
  void write_straws(const std::string& event, const HostStrawTracks& tracks);

  OutputFile output_;
  std::ofstream stream_;
};

}  // namespace driftline::io
