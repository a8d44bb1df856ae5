// How the digits round a peak are shared with other peaks and summed into a cluster.
#pragma once

#include "core/tables.hpp"
#include "policies/launch.hpp"
#include "policies/math.hpp"

namespace driftline::clusterer {

/// A cell of the map holds its charge in the low bits and, above them, the sum of the claims that peaks
/// lay on it. Each peak gets the part of the charge that its claim is of that sum.
inline constexpr int claim_shift = 12;
KOKKOS_FORCEINLINE_FUNCTION uint32_t charge_of(uint32_t cell) { return cell & ((1U << claim_shift) - 1); }

/// The bit that stands for the direction of (dt, dp).
KOKKOS_FORCEINLINE_FUNCTION constexpr uint32_t direction_bit(int dt, int dp) {
  const int index = 3 * math::sign(dt) + math::sign(dp) + 4;
  return 1U << (index > 4 ? index - 1 : index);
}

struct Peak {
  uint32_t* cell;
  int stride;
  uint32_t height;
  uint32_t charged;  ///< The directions in which the next cell has charge.
};

KOKKOS_FORCEINLINE_FUNCTION uint32_t charged_directions(const uint32_t* cell, int stride) {
  uint32_t charged = 0;
  DRIFTLINE_UNROLL
  for (int dt = -1; dt <= 1; ++dt) {
    DRIFTLINE_UNROLL
    for (int dp = -1; dp <= 1; ++dp) {
      if (dt != 0 || dp != 0) charged |= cell[dt * stride + dp] != 0 ? direction_bit(dt, dp) : 0;
    }
  }
  return charged;
}

/// A peak's claim on the cell at (dt, dp) is roughly the charge that it expects there: its height times a
/// bell. A cell of the outer ring is claimed only if the cell that leads to it has charge.
/// Peaks do not touch, so those that reach one cell claim less than 2^20 in all.
KOKKOS_FORCEINLINE_FUNCTION uint32_t claim(const Peak& peak, int dt, int dp) {
  const int distance2 = dt * dt + dp * dp;
  const uint32_t bell = distance2 <= 5 ? 128 >> distance2 : 1;
  return distance2 <= 2 || (peak.charged & direction_bit(dt, dp)) != 0 ? peak.height * bell : 0;
}

/// Adds a peak's claims to its 5 x 5 block. Other threads may do so at the same time.
KOKKOS_FORCEINLINE_FUNCTION void lay_claims(const Peak& peak) {
  DRIFTLINE_UNROLL
  for (int dt = -2; dt <= 2; ++dt) {
    DRIFTLINE_UNROLL
    for (int dp = -2; dp <= 2; ++dp)
      Team::fetch_add(peak.cell[dt * peak.stride + dp], claim(peak, dt, dp) << claim_shift);
  }
}

/// Sums over a cluster's charge, in 1/16 ADC count, with offsets from its peak.
struct Moments {
  int charge = 0, pad = 0, pad2 = 0, time = 0, time2 = 0;
  int shared_pad = 0, shared_time = 0;  ///< The charge given to other peaks, off the peak's pad or bin.
};
inline constexpr int moment_scale = 16;

KOKKOS_FORCEINLINE_FUNCTION Moments sum_moments(const Peak& peak) {
  Moments sum;
  DRIFTLINE_UNROLL
  for (int dt = -2; dt <= 2; ++dt) {
    DRIFTLINE_UNROLL
    for (int dp = -2; dp <= 2; ++dp) {
      const uint32_t cell = peak.cell[dt * peak.stride + dp];
      const uint32_t own = claim(peak, dt, dp);
      const uint32_t all = cell >> claim_shift;
      const uint32_t whole = own != 0 ? charge_of(cell) * (moment_scale / adc_scale) : 0;
      const auto q = static_cast<int>(whole * ((own << 10) / math::max(all, 1U)) >> 10);
      sum.charge += q;
      sum.pad += q * dp;
      sum.pad2 += q * dp * dp;
      sum.time += q * dt;
      sum.time2 += q * dt * dt;
      if (dp != 0) sum.shared_pad += static_cast<int>(whole) - q;
      if (dt != 0) sum.shared_time += static_cast<int>(whole) - q;
    }
  }
  return sum;
}

struct Profile {
  int mean;   ///< From the peak, in 1/64.
  int width;  ///< In 1/32.
};

KOKKOS_FORCEINLINE_FUNCTION Profile profile(int charge, int first, int second) {
  // Offsets lie within +-2 and the charge is below 2^19, so these stay below 2^32.
  const auto total = static_cast<uint32_t>(math::max(charge, 1));
  const int mean = static_cast<int>((static_cast<uint32_t>(first + 2 * charge) << 10) / total) - 2048;
  const auto square = static_cast<int>((static_cast<uint32_t>(second) << 10) / total);
  const int variance = math::max(4 * square - (mean * mean >> 8), 0);  // In 1/4096.
  return {(mean + 2048 + 8) / 16 - 128, static_cast<int>(math::integer_sqrt(variance) + 1) / 2};
}

}  // namespace driftline::clusterer
