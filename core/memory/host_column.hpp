#pragma once

#include <vector>

#include "policies/runtime.hpp"

namespace driftline {

/// Gives memory that copies quickly to a device, and lets `resize` leave it uninitialised.
template <class T>
struct HostAllocator {
  using value_type = T;

  HostAllocator() = default;
  template <class U>
  explicit HostAllocator(const HostAllocator<U>& /*other*/) {}

  T* allocate(size_t n) { return static_cast<T*>(policies::allocate_host(n * sizeof(T))); }
  void deallocate(T* memory, size_t /*n*/) noexcept { policies::free_host(memory); }
  template <class U>
  void construct(U* /*value*/) {}

  bool operator==(const HostAllocator& /*other*/) const { return true; }
  bool operator!=(const HostAllocator& /*other*/) const { return false; }
};

template <class T>
using HostColumn = std::vector<T, HostAllocator<T>>;

}  // namespace driftline
