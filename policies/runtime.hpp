// Starting Kokkos, for code that does not include it.
#pragma once

#include <cstddef>
#include <string>

namespace driftline::policies {

/// Keeps Kokkos initialised, unless the program has done that itself.
/// Everything that holds Kokkos memory must be destroyed first.
class Runtime {
 public:
  /// 0 threads and device -1 leave the choice to Kokkos.
  explicit Runtime(int threads = 0, int device = -1);
  ~Runtime();
  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

 private:
  bool owner_;
};

/// Such as "OpenMP, 16 threads" or "Cuda".
std::string describe_backend();

/// Host memory for tables. While Kokkos runs on a GPU it is pinned, which copies six times as fast.
void* allocate_host(size_t bytes);
void free_host(void* memory) noexcept;

/// Asks the system for large pages, which saves most page faults and TLB misses on big host arrays.
void prefer_large_pages(void* memory, size_t bytes);

}  // namespace driftline::policies
