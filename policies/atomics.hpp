// Atomic updates, which are plain ones where there is only one thread.
#pragma once

#include "policies/spaces.hpp"

namespace driftline::atomic {

/// The 64-bit type that every backend has native atomics for; `uint64_t` is often another.
using Wide = unsigned long long;

template <class T>
KOKKOS_INLINE_FUNCTION T fetch_add(T& value, T step) {
  if constexpr (policies::single_threaded) {
    value += step;
    return value - step;
  } else {
    return Kokkos::atomic_fetch_add(&value, step);
  }
}

template <class T>
KOKKOS_INLINE_FUNCTION void raise(T& value, T least) {
  if constexpr (policies::single_threaded) {
    if (value < least) value = least;
  } else {
    Kokkos::atomic_fetch_max(&value, least);
  }
}

template <class T>
KOKKOS_INLINE_FUNCTION void lower(T& value, T most) {
  if constexpr (policies::single_threaded) {
    if (value > most) value = most;
  } else {
    Kokkos::atomic_fetch_min(&value, most);
  }
}

template <class T>
KOKKOS_INLINE_FUNCTION void set_bits(T& value, T bits) {
  if constexpr (policies::single_threaded) {
    value |= bits;
  } else {
    Kokkos::atomic_fetch_or(&value, bits);
  }
}

}  // namespace driftline::atomic
