#include "io/output_file.hpp"

#include <unistd.h>

#include "core/error.hpp"

namespace driftline::io {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::string& path)
    : path_(path), working_path_(fmt::format("{}.partial-{}", path, getpid())) {
  // Renaming would replace a device such as /dev/null, not write to it.
  if (fs::exists(path) && !fs::is_regular_file(path))
    throw Error("{}: it exists, and is not a plain file", path);
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  fs::remove(working_path_, ignored);
}

void OutputFile::commit() { fs::rename(working_path_, path_); }

}  // namespace driftline::io
