#include "policies/runtime.hpp"

#include <sys/mman.h>

#include <cstdint>
#include <memory>
#include <new>
#include <stdexcept>

#include "policies/spaces.hpp"

namespace driftline::policies {
namespace {

int count_devices() {
  int count = 1;
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipGetDeviceCount(&count) != hipSuccess) count = 0;
#endif
  return count;
}

/// Stands before each host allocation, since Kokkos may start between allocating and freeing.
struct alignas(16) Header {
  size_t pinned_bytes;
};

}  // namespace

Runtime::Runtime(int threads, int device) : owner_(!Kokkos::is_initialized()) {
  const int devices = count_devices();
  if (devices == 0 || device >= devices) {
    throw std::runtime_error("there is no device " + std::to_string(device < 0 ? 0 : device) + ": this " +
                             Space::name() + " build sees " + std::to_string(devices));
  }
  if (!owner_) return;
#if KOKKOS_VERSION >= 30700
  Kokkos::InitializationSettings settings;
  if (threads > 0) settings.set_num_threads(threads);
  if (device >= 0) settings.set_device_id(device);
  settings.set_disable_warnings(true);
#else
  Kokkos::InitArguments settings;
  if (threads > 0) settings.num_threads = threads;
  settings.device_id = device;
  settings.disable_warnings = true;
#endif
  Kokkos::initialize(settings);
}

Runtime::~Runtime() {
  if (owner_) Kokkos::finalize();
}

std::string describe_backend() {
  if (!device_is_host || single_threaded) return Space::name();
  const int threads = Space().concurrency();  // NOLINT(readability-static-accessed-through-instance)
  return std::string(Space::name()) + ", " + std::to_string(threads) +
         (threads == 1 ? " thread" : " threads");
}

void prefer_large_pages([[maybe_unused]] void* memory, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t large_page = size_t{2} << 20;
  if (std::align(large_page, large_page, memory, bytes) != nullptr) {
    madvise(memory, bytes / large_page * large_page, MADV_HUGEPAGE);
  }
#endif
}

void* allocate_host(size_t bytes) {
  bytes += sizeof(Header);
  const bool pinned = !device_is_host && Kokkos::is_initialized();
  void* memory = pinned ? PinnedSpace().allocate(bytes) : ::operator new(bytes);
  if (!pinned) prefer_large_pages(memory, bytes);
  return new (memory) Header{pinned ? bytes : 0} + 1;
}

void free_host(void* memory) noexcept {
  Header* header = static_cast<Header*>(memory) - 1;
  if (header->pinned_bytes > 0) {
    PinnedSpace().deallocate(header, header->pinned_bytes);
  } else {
    ::operator delete(header);
  }
}

}  // namespace driftline::policies
