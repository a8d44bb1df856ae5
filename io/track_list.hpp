// Tracks as a CSV file (docs/csv.md).
#pragma once

#include "core/detector.hpp"
#include "io/frame_writer.hpp"

namespace driftline::io {

/// Whether an output's name asks for it.
bool is_csv_name(const std::string& path);

class TrackListWriter : public FrameWriter {
 public:
  TrackListWriter(const std::string& path, const Detector& detector, const std::string& kept_as = "");

  std::vector<Block> encode(const std::string& name, const Frame& frame) const override;
  std::vector<uint64_t> append(const FrameHead& head, const std::vector<Block>& blocks) override;
  void close() override { output_.close(stream_); }

 private:
  std::ofstream stream_;
};

}  // namespace driftline::io
