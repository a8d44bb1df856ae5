#pragma once

#include <filesystem>
#include <fstream>
#include <string>

namespace driftline::io {

/// An output that appears whole or not at all: it is written under another name, and renamed at the end.
class OutputFile {
 public:
  enum class Kind { file, folder };

  explicit OutputFile(const std::string& path, Kind kind = Kind::file);
  /// Unless `kept_as` is empty, that is the other name, and the file stays there even if it is not completed.
  OutputFile(const std::string& path, const std::string& kept_as);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  const std::string& working_path() const { return working_path_; }

  /// Opens the file or, in a folder, the file of that name.
  std::ofstream open(const std::string& name = "") const;

  /// Flushes a stream from `open`, and throws an Error if any write to it has failed.
  void check(std::ofstream& stream) const;

  /// The same for closing it, which is when a network's file system may tell of a failure.
  void close(std::ofstream& stream) const;

  void commit();

 private:
  std::string path_, working_path_;
  bool kept_ = false;
};

/// Writes a text as such an output.
void write_whole(const std::string& path, const std::string& text);

}  // namespace driftline::io
