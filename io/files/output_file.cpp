#include "io/files/output_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "core/base/error.hpp"

namespace driftline::io {

namespace fs = std::filesystem;

namespace {

std::string without_last_slashes(const std::string& path) {
  return path.substr(0, path.find_last_not_of('/') + 1);
}

/// Of a file, or of the names in a folder. Returns the system's number for a failure, or 0.
int force_to_disk(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  // EINVAL says that this file system has no such thing as a sync.
  const int failure = fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
  close(descriptor);
  return failure;
}

}  // namespace

OutputFile::OutputFile(const std::string& path, Kind kind)
    : path_(path), working_path_(fmt::format("{}.partial-{}", without_last_slashes(path), getpid())) {
  // Renaming would replace a device such as /dev/null, not write to it.
  if (kind == Kind::file && fs::exists(path) && !fs::is_regular_file(path))
    throw Error("{}: it exists, and is not a plain file", path);
  if (kind == Kind::folder && fs::exists(path) && !(fs::is_directory(path) && fs::is_empty(path)))
    throw Error("{}: it exists, and is not an empty folder", path);
  unfinished_.emplace(working_path_);
  std::error_code error;
  if (kind == Kind::folder) fs::create_directory(working_path_, error);
  if (error) throw Error("{}: cannot create it: {}", path, error.message());
}

OutputFile::OutputFile(const std::string& path, const std::string& kept_as) : OutputFile(path) {
  if (kept_as.empty()) return;
  unfinished_.reset();
  working_path_ = kept_as;
}

std::ofstream OutputFile::open(const std::string& name) const {
  std::ofstream stream(name.empty() ? working_path_ : working_path_ + "/" + name, std::ios::binary);
  check(stream);
  return stream;
}

void OutputFile::check(std::ofstream& stream) const {
  if (!stream.flush()) throw Error("{}: cannot write it: {}", path_, system_reason());
}

void OutputFile::close(std::ofstream& stream) const {
  stream.close();
  check(stream);
}

void OutputFile::sync() const {
  const auto sync_one = [&](const fs::path& file) {
    if (const int failure = force_to_disk(file))
      throw Error("{}: cannot write it: {}", path_, system_reason(failure));
  };
  std::error_code not_a_folder;
  for (const fs::path& file : fs::directory_iterator(working_path_, not_a_folder)) sync_one(file);
  sync_one(working_path_);
}

void OutputFile::commit(Sync how) {
  if (how == Sync::yes) sync();
  publish(working_path_, path_, how);
}

void publish(const std::string& from, const std::string& to, Sync how) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) throw Error("{}: cannot create it: {}", to, error.message());
  // The file is whole whatever comes of this, and a folder that may be written need not be readable.
  if (how == Sync::yes) force_to_disk(fs::absolute(without_last_slashes(to)).parent_path());
}

void write_whole(const std::string& path, std::string_view bytes, Sync how) {
  OutputFile file(path);
  std::ofstream stream = file.open();
  stream << bytes;
  file.close(stream);
  file.commit(how);
}

}  // namespace driftline::io
