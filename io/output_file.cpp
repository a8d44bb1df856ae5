#include "io/output_file.hpp"

#include <unistd.h>

#include "core/error.hpp"

namespace driftline::io {

namespace fs = std::filesystem;

OutputFile::OutputFile(const std::string& path, Kind kind)
    : path_(path),
      working_path_(fmt::format("{}.partial-{}", path.substr(0, path.find_last_not_of('/') + 1), getpid())) {
  if (kind == Kind::file) {
    // Renaming would replace a device such as /dev/null, not write to it.
    if (fs::exists(path) && !fs::is_regular_file(path))
      throw Error("{}: it exists, and is not a plain file", path);
    return;
  }
  if (fs::exists(path) && !(fs::is_directory(path) && fs::is_empty(path)))
    throw Error("{}: it exists, and is not an empty folder", path);
  std::error_code error;
  fs::create_directory(working_path_, error);
  if (error) throw Error("{}: cannot create it: {}", path, error.message());
}

OutputFile::OutputFile(const std::string& path, const std::string& kept_as) : OutputFile(path) {
  kept_ = !kept_as.empty();
  if (kept_) working_path_ = kept_as;
}

OutputFile::~OutputFile() {
  std::error_code ignored;
  if (!kept_) fs::remove_all(working_path_, ignored);
}

std::ofstream OutputFile::open(const std::string& name) const {
  std::ofstream stream(name.empty() ? working_path_ : working_path_ + "/" + name, std::ios::binary);
  check(stream);
  return stream;
}

void OutputFile::check(std::ofstream& stream) const {
  if (!stream.flush()) throw Error("{}: cannot write it: {}", path_, std::generic_category().message(errno));
}

void OutputFile::close(std::ofstream& stream) const {
  stream.close();
  check(stream);
}

void OutputFile::commit() { fs::rename(working_path_, path_); }

void write_whole(const std::string& path, const std::string& text) {
  OutputFile file(path);
  std::ofstream stream = file.open();
  stream << text;
  file.close(stream);
  file.commit();
}

}  // namespace driftline::io
