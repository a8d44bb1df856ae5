// Linux lets one core at a time write to a file, and one core is slower than a GPU reconstructs. Copies into
// a mapping of the file take no such turns.
#include "io/files/write_at.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <memory>

#include "core/base/error.hpp"
#include "policies/shares.hpp"

namespace driftline::io {
namespace {

/// A share is one large page of the file, which the system can provide in one step.
constexpr uint64_t share_bytes = 2 << 20;
/// MADV_POPULATE_WRITE and MADV_COLLAPSE, which C libraries before glibc 2.37 may lack.
constexpr int populate_for_writing = 23, make_large_page = 25;

void write_plainly(int descriptor, const std::vector<Piece>& pieces) {
  for (const auto& [offset, bytes] : pieces) {
    for (uint64_t done = 0; done < bytes.size();) {
      const ssize_t n =
          pwrite(descriptor, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
      if (n < 0 && errno != EINTR) throw Error("{}", system_reason());
      done += std::max<ssize_t>(n, 0);
    }
  }
}

std::vector<Piece> parts_in_share(const std::vector<Piece>& pieces, uint64_t share) {
  std::vector<Piece> parts;
  for (const auto& [offset, bytes] : pieces) {
    const uint64_t from = std::max(share, offset);
    const uint64_t to = std::min(share + share_bytes, offset + bytes.size());
    if (from < to) parts.push_back({from, bytes.substr(from - offset, to - from)});
  }
  return parts;
}

int64_t file_system_of(int descriptor) {
  struct statfs system {};
  fstatfs(descriptor, &system);
  return system.f_type;
}

/// A mapping tells of a full disk by a signal. These file systems keep the room that they have promised.
bool reserve_room(int descriptor, uint64_t begin, uint64_t end) {
  const int64_t system = file_system_of(descriptor);
  if (system == TMPFS_MAGIC) begin = end - 1;  // Its pages are its room, and one core would fetch them all.
  return (system == EXT4_SUPER_MAGIC || system == XFS_SUPER_MAGIC || system == TMPFS_MAGIC) &&
         fallocate(descriptor, 0, static_cast<off_t>(begin), static_cast<off_t>(end - begin)) == 0;
}

/// Of a file, from the start of a share. Its address is a multiple of a share too, as large pages need.
class Mapping {
 public:
  Mapping(int descriptor, uint64_t begin, uint64_t end)
      : begin_(begin),
        size_(end - begin),
        on_tmpfs_(file_system_of(descriptor) == TMPFS_MAGIC),
        room_(mmap(nullptr, size_ + share_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) {
    if (room_ == MAP_FAILED) return;
    void* start = room_;
    size_t space = size_ + share_bytes;
    memory_ = mmap(std::align(share_bytes, size_, start, space), size_, PROT_READ | PROT_WRITE,
                   MAP_SHARED | MAP_FIXED, descriptor, static_cast<off_t>(begin));
    if (memory_ != MAP_FAILED) madvise(memory_, size_, MADV_HUGEPAGE);
  }
  ~Mapping() {
    if (room_ != MAP_FAILED) munmap(room_, size_ + share_bytes);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;

  /// The parts lie within that share. Returns false if the system does not give its pages.
  bool copy(uint64_t share, const std::vector<Piece>& parts) const {
    if (memory_ == MAP_FAILED) return false;
    char* const start = static_cast<char*>(memory_) + (share - begin_);
    const uint64_t size = std::min(share_bytes, begin_ + size_ - share);
    // As it is usually mounted, tmpfs gives a large page only in exchange for a small one.
    if (on_tmpfs_ && madvise(start, 1, populate_for_writing) == 0) madvise(start, size, make_large_page);
    if (madvise(start, size, populate_for_writing) != 0) return false;
    for (const auto& [offset, bytes] : parts) bytes.copy(start + (offset - share), bytes.size());
    madvise(start, size, MADV_DONTNEED);  // Otherwise one core unmaps all the pages.
    return true;
  }

 private:
  uint64_t begin_, size_;
  bool on_tmpfs_;
  void* room_;
  void* memory_ = MAP_FAILED;
};

}  // namespace

void write_at(int descriptor, const std::vector<Piece>& pieces) {
  uint64_t begin = UINT64_MAX;
  uint64_t end = 0;
  for (const auto& [offset, bytes] : pieces) {
    begin = std::min(begin, offset);
    end = std::max(end, offset + bytes.size());
  }
  if (pieces.empty() || end - begin < large_write || !reserve_room(descriptor, begin, end))
    return write_plainly(descriptor, pieces);
  std::atomic<uint64_t> next = begin / share_bytes * share_bytes;
  const Mapping mapping(descriptor, next, end);
  const auto take_shares = [&](bool mapped) {
    for (uint64_t share = next.fetch_add(share_bytes); share < end; share = next.fetch_add(share_bytes)) {
      const std::vector<Piece> parts = parts_in_share(pieces, share);
      if (!mapped || !mapping.copy(share, parts)) write_plainly(descriptor, parts);
    }
  };
  std::vector<std::future<void>> others;
  for (unsigned i = 1; i < policies::copying_threads(); ++i) others.push_back(std::async(take_shares, true));
  take_shares(false);  // For one core, a plain write is twice as quick.
  for (std::future<void>& other : others) other.get();
}

}  // namespace driftline::io
