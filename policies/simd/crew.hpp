// A few neighbouring threads of a warp that work on one item. All of them take the same steps with the same
// values, but they share out a search. That wastes threads, and so suits only a launch that has too few
// items to fill a GPU: it lasts as long as its slowest item, which a crew gets through sooner.
#pragma once

#include "policies/simd/lanes.hpp"
#include "policies/spaces.hpp"

namespace driftline {

class Crew {
 public:
#if defined(KOKKOS_ENABLE_CUDA)
  static constexpr int most_members = 8;
#else
  static constexpr int most_members = 1;
#endif

  /// One thread by itself.
  Crew() = default;

  /// That of thread i of a launch, if crews have `size` members. That is a power of 2.
  KOKKOS_FUNCTION Crew(int64_t i, int size)
      : size_bits_(math::lowest_bit(static_cast<uint32_t>(size))),
        member_(static_cast<int>(i) & (size - 1)) {}

  /// The largest size with which n items take no more than so many threads, or else 1.
  KOKKOS_FUNCTION static int size_for(int64_t n, int64_t n_threads) {
    int size = 1;
    while (size < most_members && 2 * n * size <= n_threads) size *= 2;
    return size;
  }

  KOKKOS_FORCEINLINE_FUNCTION int size_bits() const { return most_members > 1 ? size_bits_ : 0; }
  KOKKOS_FORCEINLINE_FUNCTION int size() const { return 1 << size_bits(); }
  KOKKOS_FORCEINLINE_FUNCTION int member() const { return most_members > 1 ? member_ : 0; }

  /// Gives all members the least cost that any has, and the least index that has it.
  KOKKOS_FORCEINLINE_FUNCTION void agree([[maybe_unused]] Floats& cost, [[maybe_unused]] Words& index) const {
#if defined(__CUDA_ARCH__)
    const uint32_t members = ((1U << size()) - 1) << (threadIdx.y % 32 - member_);
    for (int apart = size() / 2; apart > 0; apart /= 2) {
      const float its_cost = __shfl_xor_sync(members, cost, apart);
      const uint32_t its_index = __shfl_xor_sync(members, index, apart);
      if (its_cost < cost || (its_cost == cost && its_index < index)) {
        cost = its_cost;
        index = its_index;
      }
    }
#endif
  }

 private:
  int size_bits_ = 0, member_ = 0;
};

}  // namespace driftline
