// Linux lets one core at a time write to a file, and one core is slower than a GPU reconstructs. Copies into
// a mapping of the file take no such turns.
#include "io/write_at.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>

#include "io/bytes.hpp"

namespace driftline::io {
namespace {

/// A share is one large page of the file, which the system can provide in one step.
constexpr uint64_t share_bytes = 2 << 20;
constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE, which C libraries before glibc 2.35 lack.

void write_share(int descriptor, uint64_t offset, std::string_view bytes) {
  for (uint64_t done = 0; done < bytes.size();) {
    const ssize_t n =
        pwrite(descriptor, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (n < 0 && errno != EINTR) throw Error("{}", std::generic_category().message(errno));
    done += std::max<ssize_t>(n, 0);
  }
}

/// A mapping tells of a full disk by a signal. These file systems keep the room that they have promised.
bool reserve_room(int descriptor, uint64_t offset, uint64_t size) {
  struct statfs system {};
  fstatfs(descriptor, &system);
  return (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC ||
          system.f_type == TMPFS_MAGIC) &&
         fallocate(descriptor, 0, static_cast<off_t>(offset), static_cast<off_t>(size)) == 0;
}

/// Of a file, from the start of a share.
class Mapping {
 public:
  Mapping(int descriptor, uint64_t begin, uint64_t end)
      : begin_(begin),
        size_(end - begin),
        memory_(
            mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, static_cast<off_t>(begin))) {
    if (memory_ != MAP_FAILED) madvise(memory_, size_, MADV_HUGEPAGE);
  }
  ~Mapping() {
    if (memory_ != MAP_FAILED) munmap(memory_, size_);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  /// The bytes lie within one share. Returns false if the system does not give its pages.
  bool copy(uint64_t offset, std::string_view bytes) const {
    if (memory_ == MAP_FAILED) return false;
    const uint64_t lead = offset % share_bytes;
    char* const share = static_cast<char*>(memory_) + (offset - lead - begin_);
    if (madvise(share, lead + bytes.size(), populate_for_writing) != 0) return false;
    bytes.copy(share + lead, bytes.size());
    madvise(share, lead + bytes.size(), MADV_DONTNEED);  // Otherwise one core unmaps all the pages.
    return true;
  }

 private:
  uint64_t begin_, size_;
  void* memory_;
};

}  // namespace

void write_at(int descriptor, uint64_t offset, std::string_view bytes) {
  if (bytes.size() < large_write || !reserve_room(descriptor, offset, bytes.size()))
    return write_share(descriptor, offset, bytes);
  const uint64_t end = offset + bytes.size();
  std::atomic<uint64_t> next = offset / share_bytes * share_bytes;
  const Mapping mapping(descriptor, next, end);
  const auto take_shares = [&](bool mapped) {
    for (uint64_t share = next.fetch_add(share_bytes); share < end; share = next.fetch_add(share_bytes)) {
      const uint64_t from = std::max(share, offset);
      const std::string_view part = bytes.substr(from - offset, share + share_bytes - from);
      if (!mapped || !mapping.copy(from, part)) write_share(descriptor, from, part);
    }
  };
  std::vector<std::future<void>> others;
  for (unsigned i = 1; i < copying_threads(); ++i) others.push_back(std::async(take_shares, true));
  take_shares(false);  // For one core, a plain write is twice as quick.
  for (std::future<void>& other : others) other.get();
}

}  // namespace driftline::io
