#pragma once

#include "policies/math.hpp"

namespace driftline::tracker {

/// Puts off the work on values until `finish`, and keeps their order. The threads of a warp come upon their
/// values at different moments of a search; working on each at once would leave most threads idle.
template <class T, int Capacity, class Work>
class Batch {
 public:
  /// The room is apart, so that a GPU can hold the rest in registers.
  KOKKOS_FORCEINLINE_FUNCTION Batch(T (&room)[Capacity], const Work& work) : work_(work), values_(room) {}

  KOKKOS_FORCEINLINE_FUNCTION void add(const T& value) {
    values_[size_++] = value;
    if (size_ == Capacity) finish();
  }

  KOKKOS_FORCEINLINE_FUNCTION void finish() {
    for (int k = 0; k < size_; ++k) work_(values_[k]);
    size_ = 0;
  }

 private:
  const Work& work_;
  int size_ = 0;
  T* values_;
};

}  // namespace driftline::tracker
