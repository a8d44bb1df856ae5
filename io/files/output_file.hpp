#pragma once

#include <filesystem>
#include <fstream>
#include <optional>
#include <string>
#include <string_view>

#include "io/files/temporary.hpp"

namespace driftline::io {

/// Whether an output is forced to the disk before it gets its name. Otherwise a power cut can leave a cut
/// file under that name.
enum class Sync { yes, no };

/// An output that appears whole or not at all: it is written under another name, and renamed at the end.
class OutputFile {
 public:
  enum class Kind { file, folder };

  explicit OutputFile(const std::string& path, Kind kind = Kind::file);
  /// Unless `kept_as` is empty, that is the other name, and the file stays there even if it is not completed.
  OutputFile(const std::string& path, const std::string& kept_as);

  const std::string& path() const { return path_; }
  const std::string& working_path() const { return working_path_; }

  /// Opens the file or, in a folder, the file of that name.
  std::ofstream open(const std::string& name = "") const;

  /// Flushes a stream from `open`, and throws an Error if any write to it has failed.
  void check(std::ofstream& stream) const;

  /// The same for closing it, which is when a network's file system may tell of a failure. Every stream must
  /// end so.
  void close(std::ofstream& stream) const;

  /// Waits until the disk has all that was written and closed.
  void sync() const;

  void commit(Sync how = Sync::yes);

 private:
  std::string path_, working_path_;
  std::optional<Temporary> unfinished_;
};

/// Gives a file that is complete its final name.
void publish(const std::string& from, const std::string& to, Sync how);

/// Writes bytes as such an output.
void write_whole(const std::string& path, std::string_view bytes, Sync how);

}  // namespace driftline::io
