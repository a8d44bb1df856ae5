#include "io/files/input_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <map>
#include <mutex>
#include <set>

#include <fmt/ranges.h>
#include "io/files/output_file.hpp"

namespace driftline::io {
namespace {

namespace fs = std::filesystem;

/// zlib passes bytes that are not packed through as they are.
using Unpacker = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

Unpacker open_unpacker(const std::string& path) {
  return {path == "-" ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"), gzclose};
}

struct Copy {
  std::shared_ptr<const Temporary> folder;
  uint64_t checksum = 0;

  std::string path() const { return folder->path() + "/input"; }
};

Copy unpack(const std::string& path) {
  const Unpacker unpacker = open_unpacker(path);
  if (!unpacker) throw Error("cannot read it: {}", system_reason());
  Copy copy{std::make_shared<Temporary>(make_scratch_folder())};
  OutputFile file(copy.path());
  std::ofstream stream = file.open();
  std::string block(1 << 20, '\0');
  int failure = Z_OK;
  while (failure == Z_OK) {
    const int n = gzread(unpacker.get(), block.data(), block.size());
    gzerror(unpacker.get(),
            &failure);  // From zlib 1.3.2 on, the next read would forget that the data were cut.
    if (n <= 0) break;
    copy.checksum = XXH3_64bits_withSeed(block.data(), n, copy.checksum);
    put(stream, block.data(), n);
    file.check(stream);
  }
  if (failure == Z_ERRNO) throw Error("cannot read it: {}", system_reason());
  if (failure != Z_OK) throw Error("its gzip data are {}", failure == Z_BUF_ERROR ? "cut short" : "damaged");
  file.close(stream);
  file.commit(Sync::no);
  return copy;
}

Copy copy_of_stream(const std::string& path) {
  static std::mutex mutex;
  static std::map<std::pair<std::string, ino_t>, Copy> copies;
  struct stat status {};
  stat(path.c_str(), &status);  // The same name may stand for another pipe later.
  const std::pair key(path, status.st_ino);
  const std::lock_guard lock(mutex);
  if (copies.count(key) == 0) copies.emplace(key, unpack(path));
  return copies.at(key);
}

std::string stamp_of_file(const std::string& path) {
  std::error_code error;
  if (!fs::exists(path, error)) return path;
  return fmt::format("{}, {} bytes, {}", fs::weakly_canonical(path, error).string(),
                     fs::file_size(path, error), fs::last_write_time(path, error).time_since_epoch().count());
}

bool is_gzip(const std::string& path) { return as_text(read_file(path, 0, 2)) == "\x1F\x8B"; }

}  // namespace

InputFile::InputFile(std::string path) : name_(std::move(path)), plain_path_(name_) {
  within(name_, [&] {
    if (!is_stream(name_) && !is_gzip(name_)) return;
    const Copy copy = is_stream(name_) ? copy_of_stream(name_) : unpack(name_);
    folder_ = copy.folder;
    plain_path_ = copy.path();
  });
}

bool is_stream(const std::string& path) {
  std::error_code absent;
  return path == "-" || fs::is_fifo(path, absent);
}

Bytes peek(const std::string& path, size_t most) {
  const Unpacker unpacker = open_unpacker(path);
  Bytes bytes(most);
  bytes.resize(unpacker ? std::max(gzread(unpacker.get(), bytes.data(), most), 0) : 0);
  return bytes;
}

std::string stamp_of(const std::string& path) {
  if (is_stream(path))
    return fmt::format("a stream, {:016x}", within(path, [&] { return copy_of_stream(path).checksum; }));
  std::error_code error;
  if (!fs::is_directory(path, error)) return stamp_of_file(path);
  std::set<std::string> stamps;
  for (const fs::path& file : fs::directory_iterator(path, error)) {
    if (fs::is_regular_file(file, error)) stamps.insert(stamp_of_file(file));
  }
  return fmt::format("{}", fmt::join(stamps, "; "));
}

}  // namespace driftline::io
