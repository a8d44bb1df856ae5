#pragma once

#include <Kokkos_Core.hpp>
#include <cstdint>
#include <type_traits>

namespace driftline {

/// Contiguous values in device memory that someone else owns. It does the job of an unmanaged View
/// in two words, and can itself be stored in a table.
template <class T>
class Span {
 public:
  using value_type = T;

  Span() = default;
  KOKKOS_FUNCTION Span(T* data, int64_t size) : data_(data), size_(size) {}
  template <class U, class = std::enable_if_t<std::is_same_v<const U, T>>>
  KOKKOS_FUNCTION Span(const Span<U>& other) : data_(other.data()), size_(other.size()) {}

  KOKKOS_FORCEINLINE_FUNCTION T& operator[](int64_t i) const {
    check(i >= 0 && i < size_);
    return data_[i];
  }
  KOKKOS_FUNCTION Span part(int64_t begin, int64_t size) const {
    check(begin >= 0 && size >= 0 && begin + size <= size_);
    return {data_ + begin, size};
  }

  /// Part i, of those that start at `offsets`.
  template <class Offset>
  KOKKOS_FUNCTION Span slice(Span<Offset> offsets, int64_t i) const {
    return part(static_cast<int64_t>(offsets[i]), static_cast<int64_t>(offsets[i + 1] - offsets[i]));
  }

  KOKKOS_FUNCTION T* data() const { return data_; }
  KOKKOS_FUNCTION int64_t size() const { return size_; }
  KOKKOS_FUNCTION bool empty() const { return size_ == 0; }

 private:
  // Many spans share one allocation, where a sanitizer cannot see their ends.
  KOKKOS_FORCEINLINE_FUNCTION static void check([[maybe_unused]] bool in_range) {
#ifdef DRIFTLINE_CHECK_INDICES
    if (!in_range) Kokkos::abort("index outside a Span");
#endif
  }

  T* data_ = nullptr;
  int64_t size_ = 0;
};

// Written as Span<const T>, nvcc takes this for the same template as Span.
template <class T>
using ConstSpan = Span<std::add_const_t<T>>;

}  // namespace driftline
