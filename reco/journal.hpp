// Which of a run's frames are finished, and where they lie (docs/production.md). A frame's record appears by
// a rename, after its bytes are written, so a kill at any moment leaves each frame either finished or not
// begun.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "reco/frame_list.hpp"
#include "reco/volumes.hpp"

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

nlohmann::ordered_json json_list(const std::vector<BadFrame>& bad);

class Journal {
 public:
  Journal(const Job& job, const RunOptions& run, const FrameList& frames);
  ~Journal();
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;

  /// One rank makes the folders or, to resume, takes them over. Returns false if an earlier run has left
  /// nothing to resume.
  bool begin();

  /// In that case, how many frames the outputs lack. Throws an Error if they are of another run.
  size_t check_finished() const;

  /// Otherwise every rank checks that it sees them and has the same options, and starts its files.
  void enter();

  /// Whether it was finished from the input as that is now, and reads back whole. If not, it is forgotten.
  bool keeps(size_t frame) const;

  void write(size_t frame, const Frame& result, const Counts& counts);
  void write_bad(size_t frame, const std::string& cause) const;

  /// Closes this rank's files, so that another node sees all of them.
  void leave() { own_.reset(); }

  /// Of all the ranks, and of earlier runs.
  Tally tally() const;

  /// Makes the outputs appear, and removes the folders. Unless this process has written every frame, it
  /// copies them into new files. `interrupted` is asked between frames, and may throw.
  void finish(const Tally& tally, const std::function<void()>& interrupted);

  /// Removes the folders if they hold nothing of value.
  void abandon(const Tally& tally);

  /// That of the first output, which holds the records.
  std::string folder() const { return parts_folder(outputs_.front()); }

 private:
  struct Record {
    std::string origin;
    Counts counts;
    StoredFrame stored;
  };

  std::string path_of(size_t frame, const char* kind) const;
  std::string origin(size_t frame) const;
  std::string digest() const;
  io::FrameHead head(size_t frame, const FrameInfo& info) const;
  std::optional<Record> record(size_t frame) const;
  void write_record(size_t frame, const Record& record) const;

  void take_folders();
  nlohmann::ordered_json checked_manifest() const;
  void gather(const std::function<void()>& interrupted);
  void publish(uint64_t volume) const;
  void remove() const;

  const Job& job_;
  const RunOptions& run_;
  const FrameList& frames_;
  std::vector<std::string> outputs_;
  std::string manifest_;
  std::vector<int> locks_;
  std::optional<Volumes> own_;
};

}  // namespace driftline
