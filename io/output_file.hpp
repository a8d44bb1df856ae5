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
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  const std::string& working_path() const { return working_path_; }

  /// Opens the file or, in a folder, the file of that name.
  std::ofstream open(const std::string& name = "") const;

  /// Flushes a stream from `open`, and throws an Error if any write to it has failed.
  void check(std::ofstream& stream) const;

  void commit();

 private:
  std::string path_, working_path_;
};

}  // namespace driftline::io
