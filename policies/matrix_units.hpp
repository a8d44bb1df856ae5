// A GPU's units for small matrix products, which a whole warp calls at once.
#pragma once

#include "policies/math.hpp"
#include "policies/spaces.hpp"

namespace driftline::policies {

inline constexpr bool has_matrix_units = architecture == Architecture::ampere ||
                                         architecture == Architecture::hopper ||
                                         architecture == Architecture::blackwell;

/// A thread's part of a matrix of 16 x 16 numbers in half precision.
struct alignas(16) Fragment {
  static constexpr int warp = 32, side = 16, size = side * side / warp;

  uint32_t pairs[size / 2];

  /// Where a thread's k-th number lies in the left factor, and in the product.
  KOKKOS_FUNCTION static constexpr int row(int thread, int k) { return thread / 4 + k / 2 % 2 * 8; }
  KOKKOS_FUNCTION static constexpr int column(int thread, int k) {
    return thread % 4 * 2 + k % 2 + k / 4 * 8;
  }
  /// The same in the right factor.
  static constexpr int right_row(int thread, int k) { return thread % 4 * 2 + k % 2 + k / 2 % 2 * 8; }
  static constexpr int right_column(int thread, int k) { return thread / 4 + k / 4 * 8; }
};

/// Two numbers in half precision, with the first in the low bits.
KOKKOS_FORCEINLINE_FUNCTION uint32_t to_halves([[maybe_unused]] float first, [[maybe_unused]] float second) {
  uint32_t pair = 0;  // NOLINT(misc-const-correctness)
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
#endif
  return pair;
}

KOKKOS_FORCEINLINE_FUNCTION Fragment to_half(const float (&numbers)[Fragment::size]) {
  Fragment fragment{};
  DRIFTLINE_UNROLL
  for (int k = 0; k < Fragment::size; k += 2) fragment.pairs[k / 2] = to_halves(numbers[k], numbers[k + 1]);
  return fragment;
}

/// Adds the product to the sums, which keep single precision.
KOKKOS_FORCEINLINE_FUNCTION void add_matrix_product([[maybe_unused]] const Fragment& left,
                                                    [[maybe_unused]] const Fragment& right,
                                                    [[maybe_unused]] float (&sums)[Fragment::size]) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#pragma unroll
  for (int half = 0; half < 2; ++half) {  // An instruction makes eight columns.
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
        "{%0,%1,%2,%3};"
        : "+f"(sums[4 * half]), "+f"(sums[4 * half + 1]), "+f"(sums[4 * half + 2]), "+f"(sums[4 * half + 3])
        : "r"(left.pairs[0]), "r"(left.pairs[1]), "r"(left.pairs[2]), "r"(left.pairs[3]),
          "r"(right.pairs[2 * half]), "r"(right.pairs[2 * half + 1]));
  }
#endif
}

}  // namespace driftline::policies
