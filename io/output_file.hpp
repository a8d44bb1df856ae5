#pragma once

#include <filesystem>
#include <string>

namespace driftline::io {

/// An output that appears whole or not at all: it is written under another name, and renamed at the end.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  ~OutputFile();
  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;

  const std::string& path() const { return path_; }
  const std::string& working_path() const { return working_path_; }
  void commit();

 private:
  std::string path_, working_path_;
};

}  // namespace driftline::io
