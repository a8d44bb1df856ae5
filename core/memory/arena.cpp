#include "core/memory/arena.hpp"

#include <algorithm>
#include <cstring>
#ifdef DRIFTLINE_POISON_MEMORY
#include <sanitizer/asan_interface.h>
#endif

#include "core/base/error.hpp"
#include "policies/runtime.hpp"

namespace driftline {
namespace {

constexpr size_t alignment = 256;

/// In the sanitizer build, a table that is read after its memory was given back stops the program. And a
/// value that was never written is a NaN or a huge index, not what the last table happened to leave there.
void poison([[maybe_unused]] char* memory, [[maybe_unused]] size_t bytes) {
#ifdef DRIFTLINE_POISON_MEMORY
  if (!policies::device_is_host) return;
  std::memset(memory, 0xFF, bytes);
  ASAN_POISON_MEMORY_REGION(memory, bytes);
#endif
}

void unpoison([[maybe_unused]] char* memory, [[maybe_unused]] size_t bytes) {
#ifdef DRIFTLINE_POISON_MEMORY
  if (policies::device_is_host) ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
#endif
}

}  // namespace

void Pool::grow(size_t bytes) {
  if (bytes > limit_ - reserved_) {
    Kokkos::fence();  // Kernels may still be using what has been given back.
    blocks_.erase(std::remove_if(blocks_.begin(), blocks_.end(),
                                 [](const Block& block) { return block.loans.empty(); }),
                  blocks_.end());
    reserved_ = 0;
    for (const Block& block : blocks_) reserved_ += block.view.size();
    if (bytes > limit_ - reserved_)
      throw OutOfRoom("it needs more than the {:.0f} MB of `max_memory`", static_cast<double>(limit_) / 1e6);
  }
  // The spare sixteenth lets the next frame be a little larger.
  const size_t size =
      std::min(std::max(bytes + bytes / 16, std::min(smallest_block_, limit_ / 16)), limit_ - reserved_);
  const auto options = Kokkos::view_alloc(Kokkos::WithoutInitializing, std::string("driftline::pool"));
  try {
    blocks_.push_back({Kokkos::View<char*, policies::DeviceSpace>(options, size), {}});
  } catch (const std::exception&) {
    throw Error(
        "{} has no room for {} MB beside the {} MB in use; with `max_memory` a frame is taken in parts",
        policies::device_is_host ? "this machine" : "the device", size / 1'000'000, reserved_ / 1'000'000);
  }
  if (policies::device_is_host) policies::prefer_large_pages(blocks_.back().view.data(), size);
  reserved_ += size;
  peak_reserved_ = std::max(peak_reserved_, reserved_);
  ++allocations_;
}

char* Pool::take(size_t bytes) {
  bytes = (bytes + alignment - 1) / alignment * alignment;
  // First fit, in the order in which the blocks were made: the same requests then get the same places.
  for (size_t i = 0;; ++i) {
    if (i == blocks_.size()) {
      grow(bytes);
      i = blocks_.size() - 1;
    }
    Block& block = blocks_[i];
    size_t free = 0;
    for (const auto& [offset, size] : block.loans) {
      if (offset - free >= bytes) break;
      free = offset + size;
    }
    if (free + bytes > block.view.size()) continue;
    block.loans[free] = bytes;
    lent_ += bytes;
    peak_lent_ = std::max(peak_lent_, lent_);
    recent_peak_ = std::max(recent_peak_, lent_);
    unpoison(block.view.data() + free, bytes);
    return block.view.data() + free;
  }
}

void Pool::give_back(const char* memory) {
  for (Block& block : blocks_) {
    const char* begin = block.view.data();
    if (memory < begin || memory >= begin + block.view.size()) continue;
    const auto loan = block.loans.extract(memory - begin);
    lent_ -= loan.mapped();
    poison(block.view.data() + loan.key(), loan.mapped());
    return;
  }
}

void Pool::trim() {
  if (lent_ > 0 || reserved_ <= 2 * peak_lent_ + 8 * smallest_block_) return;
  blocks_.clear();
  reserved_ = 0;
}

}  // namespace driftline
