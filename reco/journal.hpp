// The folder that holds a run's finished frames until its outputs are whole (docs/production.md). Every file
// in it appears by a rename, and a frame's record last, so a kill at any moment leaves each frame either
// finished or not begun.
#pragma once

#include <map>

#include "io/event_file.hpp"
#include "reco/commands.hpp"
#include "reco/frame_list.hpp"

namespace driftline {

/// Such as "tracks" and their number.
using Counts = std::map<std::string, size_t>;

struct BadFrame {
  std::string name, file, frame, cause;
};

struct Tally {
  size_t finished = 0;
  Counts counts;
  std::vector<BadFrame> bad;
};

/// As a JSON list.
std::string to_json(const std::vector<BadFrame>& bad);

class Journal {
 public:
  Journal(const Job& job, const RunOptions& run, const FrameList& frames);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// One rank makes the folder or, to resume, takes it over. Returns false if an earlier run has left nothing
  /// to resume.
  bool begin();

  /// Then every rank checks that it sees that folder, and has the same options.
  void join() const;

  /// Whether it was finished from the input as that is now.
  bool has(size_t frame) const;

  void write(size_t frame, const Frame& result, const Counts& counts) const;
  void write_bad(size_t frame, const std::string& cause) const;

  /// Of all the ranks, and of earlier runs.
  Tally tally() const;

  /// Joins the frames into the outputs, and removes the folder. `interrupted` is asked between frames, and
  /// may throw.
  void finish(const Tally& tally, const std::function<void()>& interrupted) const;

  /// Removes the folder if it holds nothing of value.
  void abandon(const Tally& tally) const;

  const std::string& folder() const { return folder_; }

 private:
  std::string part(size_t frame, const std::string& kind) const;
  std::vector<std::string> kinds() const;
  std::string source_of(size_t frame) const;
  std::string origin(size_t frame) const;
  std::unique_ptr<io::EventWriter> start_events(const std::string& path) const;
  void remove() const;

  const Job& job_;
  const RunOptions& run_;
  const FrameList& frames_;
  std::string folder_, settings_, manifest_;
  int lock_ = -1;
};

}  // namespace driftline
