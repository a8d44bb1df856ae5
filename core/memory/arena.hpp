// Device memory: a pool that is kept from frame to frame, and arenas that borrow from it.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "core/memory/span.hpp"
#include "policies/exec.hpp"

namespace driftline {

/// Owns the Views. Once it has seen a frame, frames of that size allocate nothing. Memory may be
/// given back while kernels still use it, because its next user is queued behind them.
class Pool {
 public:
  explicit Pool(size_t smallest_block = size_t{16} << 20) : smallest_block_(smallest_block) {}

  /// At its limit it frees the blocks that are idle, and throws OutOfRoom if that is not enough. Throws an
  /// Error if the system has no more memory.
  char* take(size_t bytes);
  void give_back(const char* memory);

  /// Frees everything if ever larger frames have left it holding over twice what it has needed, and
  /// nothing is on loan.
  void trim();

  void set_limit(size_t bytes) { limit_ = bytes; }
  size_t limit() const { return limit_; }

  /// The most that was on loan since the last call.
  size_t recent_peak() { return std::exchange(recent_peak_, lent_); }

  size_t peak_bytes() const { return peak_reserved_; }
  int allocations() const { return allocations_; }

 private:
  struct Block {
    Kokkos::View<char*, policies::DeviceSpace> view;
    std::map<size_t, size_t> loans;  ///< From offset to size.
  };

  void grow(size_t bytes);

  std::vector<Block> blocks_;
  size_t smallest_block_;
  size_t limit_ = SIZE_MAX, recent_peak_ = 0;
  size_t reserved_ = 0, peak_reserved_ = 0, lent_ = 0, peak_lent_ = 0;
  int allocations_ = 0;
};

/// Arrays with one lifetime: that of a table, or of a function's working space.
class Arena {
 public:
  explicit Arena(Pool& pool) : pool_(pool) {}
  ~Arena() { clear(); }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  /// n uninitialised values.
  template <class T>
  Span<T> take(int64_t n) {
    if (n == 0) return {};
    loans_.push_back(pool_.take(n * sizeof(T)));
    return {reinterpret_cast<T*>(loans_.back()), n};
  }

  /// Takes over another's arrays.
  void adopt(Arena& other) {
    loans_.insert(loans_.end(), other.loans_.begin(), other.loans_.end());
    other.loans_.clear();
  }

  void clear() {
    for (const char* memory : loans_) pool_.give_back(memory);
    loans_.clear();
  }

 private:
  Pool& pool_;
  std::vector<char*> loans_;
};

}  // namespace driftline
