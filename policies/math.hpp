// Mathematics for kernels, the same in every Kokkos version.
#pragma once

#include <Kokkos_Core.hpp>
#include <cmath>
#include <cstdint>

// Kokkos 3.4 leaves it to GCC whether to inline, and a call passes lanes through memory.
#if KOKKOS_VERSION < 40000 && !defined(KOKKOS_ENABLE_CUDA) && !defined(KOKKOS_ENABLE_HIP) && \
    !defined(DRIFTLINE_CHECK_INDICES)
#undef KOKKOS_FORCEINLINE_FUNCTION
#define KOKKOS_FORCEINLINE_FUNCTION inline __attribute__((always_inline))
#endif

namespace driftline::math {

using std::asin;
using std::atan2;
using std::cos;
using std::erf;
using std::exp;
using std::fabs;
using std::floor;
using std::log;
using std::sin;
using std::sqrt;

inline constexpr float pi = 3.14159265358979F;

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T min(T a, T b) {
  return a < b ? a : b;
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T max(T a, T b) {
  return a > b ? a : b;
}

/// A NaN becomes `low`, so the result is always safe to turn into an index.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T clamp(T value, T low, T high) {
  return min(max(value, low), high);
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION constexpr T square(T value) {
  return value * value;
}

KOKKOS_FORCEINLINE_FUNCTION constexpr int abs(int value) { return value < 0 ? -value : value; }

KOKKOS_FORCEINLINE_FUNCTION constexpr int sign(int value) { return value > 0 ? 1 : value < 0 ? -1 : 0; }

KOKKOS_FORCEINLINE_FUNCTION uint32_t bits_of(float value) {
  uint32_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

KOKKOS_FORCEINLINE_FUNCTION int popcount(uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __popc(bits);
#elif defined(__x86_64__) && !defined(__POPCNT__)
  // Without the instruction, the built-in would be a library call.
  bits -= bits >> 1 & 0x55555555;
  bits = (bits & 0x33333333) + (bits >> 2 & 0x33333333);
  return static_cast<int>(((bits + (bits >> 4)) & 0x0F0F0F0F) * 0x01010101 >> 24);
#else
  return __builtin_popcount(bits);
#endif
}

/// The position of the lowest set bit. There must be one.
KOKKOS_FORCEINLINE_FUNCTION int lowest_bit(uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __ffs(bits) - 1;
#else
  return __builtin_ctz(bits);
#endif
}

KOKKOS_FORCEINLINE_FUNCTION int lowest_bit(uint64_t bits) {
#if defined(__CUDA_ARCH__)
  return __ffsll(bits) - 1;
#else
  return __builtin_ctzll(bits);
#endif
}

/// The position of the highest set bit. There must be one.
KOKKOS_FORCEINLINE_FUNCTION int highest_bit(uint32_t bits) {
#if defined(__CUDA_ARCH__)
  int position = 0;
  asm("bfind.u32 %0, %1;" : "=r"(position) : "r"(bits));
  return position;
#else
  return 31 - __builtin_clz(bits);
#endif
}

/// The number of bits up to the highest that is set; 0 for 0.
KOKKOS_FORCEINLINE_FUNCTION int bit_width(uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return 32 - __clz(bits);
#else
  return bits == 0 ? 0 : 32 - __builtin_clz(bits);
#endif
}

}  // namespace driftline::math

/// Unrolls a short loop of fixed length, so that its index is a constant in each copy.
#if defined(__CUDA_ARCH__) || defined(__clang__)
#define DRIFTLINE_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define DRIFTLINE_UNROLL
#else
#define DRIFTLINE_UNROLL _Pragma("GCC unroll 16")
#endif
