// What goes into a network's layer, or comes out, for many samples.
#pragma once

#include "core/parallel/primitives.hpp"
#include "policies/matrix_units.hpp"

namespace driftline::clusterer {

/// Some values for each of many samples. A block of samples lies side by side for each value, so that the
/// lanes of a host and the threads of a warp both read neighbours.
struct Samples {
  /// A thread makes `tile` values of `tile` samples, which lie `spread` apart.
  static constexpr int tile = 8, spread = policies::solitary_teams ? 1 : 32, block = tile * spread;

  Span<float> values;
  int width;

  KOKKOS_FUNCTION static int64_t count_blocks(int64_t n) { return (n + block - 1) / block; }
  KOKKOS_FORCEINLINE_FUNCTION float& operator()(uint32_t sample, int value) const {
    return values[(int64_t{sample / block} * width + value) * block + sample % block];
  }
};

/// Of a network's input. With `half`, each place of its `Samples` holds two successive values.
enum class Precision { single, half };

/// Writes n successive values of a sample, which `next()` gives. Other threads may write those before and
/// after.
template <Precision P, class Next>
KOKKOS_FORCEINLINE_FUNCTION void write_values(const Samples& samples, uint32_t sample, int first, int n,
                                              const Next& next) {
  if constexpr (P == Precision::single) {
    float* to = &samples(sample, first);
    for (int k = 0; k < n; ++k, to += Samples::block) *to = next();
  } else {
    float* to = &samples(sample, first / 2);
    const auto write_half = [&](int which) {
      reinterpret_cast<uint16_t*>(to)[which] = static_cast<uint16_t>(policies::to_halves(next(), 0));
    };
    if (first % 2 != 0) {
      write_half(1);
      to += Samples::block;
      --n;
    }
    for (; n > 1; n -= 2, to += Samples::block) {
      const float earlier = next();
      *to = same_bits<float>(policies::to_halves(earlier, next()));
    }
    if (n > 0) write_half(0);
  }
}

/// Room for n samples, in whole blocks.
inline Samples take_samples(Arena& arena, int64_t n, int width) {
  return {arena.take<float>(Samples::count_blocks(n) * Samples::block * width), width};
}

}  // namespace driftline::clusterer
