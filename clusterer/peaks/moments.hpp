// How the digits round a peak are shared with other peaks and summed into a cluster.
//
// A cluster is made of the 5 x 5 cells round its peak. Where such blocks overlap, a cell's charge is divided
// in proportion to what each peak expects there. All peaks first add their claims to the cells; these are
// integers, so the order does not matter. After a barrier each peak reads its share, and sums the charge and
// its first and second moments in pad and time, which give the cluster's centre and widths.
#pragma once

#include "core/tables/tables.hpp"
#include "policies/launch.hpp"
#include "policies/math.hpp"

namespace driftline::clusterer {

/// A cell of the map holds its charge in the low bits and, above them, the sum of the claims that peaks
/// lay on it. Each peak gets the part of the charge that its claim is of that sum.
inline constexpr int claim_shift = 12;
inline constexpr uint32_t charge_mask = (1U << claim_shift) - 1;

/// The bit that stands for the direction of (dt, dp).
KOKKOS_FORCEINLINE_FUNCTION constexpr uint32_t direction_bit(int dt, int dp) {
  const int index = 3 * math::sign(dt) + math::sign(dp) + 4;
  return 1U << (index > 4 ? index - 1 : index);
}

/// A peak's cell in the tile's map, whose time bins lie `stride` apart.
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

/// The lanes take successive pads of a peak's 5 x 5 block. This calls `visit(dt, dp, pads, claims)` for each
/// run of them, from the pad `dp` on.
///
/// A peak's claim on a cell is roughly the charge that it expects there: its height times a bell. A cell of
/// the outer ring is claimed only if the cell that leads to it has charge. Peaks do not touch, so those that
/// reach one cell claim less than 2^20 in all.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_claim(const Peak& peak, const Visit& visit) {
  // The bell halves with each unit of squared distance, as a Gaussian with a sigma of 0.85 cells does. Beyond
  // `bell_reach2` lie only the corners, which get the least claim there is.
  constexpr int bell_top = 128;
  constexpr int bell_reach2 = 5;
  constexpr int inner_ring2 = 2;  // The squared distance of the farthest cell that touches the peak.
  DRIFTLINE_UNROLL
  for (int dt = -2; dt <= 2; ++dt) {
    DRIFTLINE_UNROLL
    for (int dp = -2; dp <= 2; dp += lane_count) {
      const auto distance2 = [&](int l) { return dt * dt + (dp + l) * (dp + l); };
      const Ints bell = lanes_of<int32_t>([&](int l) {
        return dp + l > 2 ? 0 : distance2(l) <= bell_reach2 ? bell_top >> distance2(l) : 1;
      });
      const Words needed = lanes_of<uint32_t>(
          [&](int l) { return distance2(l) <= inner_ring2 ? 0 : direction_bit(dt, dp + l); });
      visit(dt, dp, counting_from(dp),
            pick((needed & peak.charged) == needed, bell * static_cast<int32_t>(peak.height), 0));
    }
  }
}

/// Adds a peak's claims to its block. Other threads may do so at the same time.
KOKKOS_FORCEINLINE_FUNCTION void lay_claims(const Peak& peak) {
  each_claim(peak, [&](int dt, int dp, Ints /*pads*/, Ints claims) {
    Team::add_lanes(peak.cell + dt * peak.stride + dp, convert<uint32_t>(claims) << claim_shift);
  });
}

/// Sums over a cluster's charge, in 1/16 ADC count, with offsets from its peak.
template <class Sum>
struct MomentsOf {
  Sum charge = 0, pad = 0, pad2 = 0, time = 0, time2 = 0;
  Sum shared_pad = 0, shared_time = 0;  ///< The charge given to other peaks, off the peak's pad or bin.
};
using Moments = MomentsOf<int>;
inline constexpr int moment_scale = 16;

/// Sums a peak's share of its block. All claims must have been laid.
KOKKOS_FORCEINLINE_FUNCTION Moments sum_moments(const Peak& peak) {
  constexpr int share_bits = 10;  // A share is a fixed-point number.
  MomentsOf<Ints> sum;
  each_claim(peak, [&](int dt, int dp, Ints pads, Ints own) {
    const Words cell = load_lanes<uint32_t>(peak.cell + dt * peak.stride + dp);
    const Ints all = math::max(convert<int32_t>(cell >> claim_shift), 1);
    const Ints whole = pick(own != 0, convert<int32_t>(cell & charge_mask) * (moment_scale / adc_scale), 0);
    const Ints q = whole * small_quotient(own << share_bits, all) >> share_bits;
    sum.charge += q;
    sum.pad += q * pads;
    sum.pad2 += q * (pads * pads);
    sum.time += q * dt;
    sum.time2 += q * (dt * dt);
    sum.shared_pad += pick(pads != 0, whole - q, 0);
    if (dt != 0) sum.shared_time += whole - q;
  });
  return {sum_lanes(sum.charge), sum_lanes(sum.pad),        sum_lanes(sum.pad2),       sum_lanes(sum.time),
          sum_lanes(sum.time2),  sum_lanes(sum.shared_pad), sum_lanes(sum.shared_time)};
}

struct Profile {
  int mean;   ///< From the peak, in 1/64.
  int width;  ///< In 1/32.
};

/// The mean and the r.m.s. width along one axis, from the charge and its first and second moments.
KOKKOS_FORCEINLINE_FUNCTION Profile profile(int charge, int first, int second) {
  // Offsets lie within +-2 and the charge is below 2^19, so these stay below 2^32.
  const auto total = static_cast<uint32_t>(math::max(charge, 1));
  // The quotients are in 1/1024. The mean is shifted by 2 cells while it is divided, so as to be positive.
  const int mean = static_cast<int>((static_cast<uint32_t>(first + 2 * charge) << 10) / total) - 2048;
  const auto square = static_cast<int>((static_cast<uint32_t>(second) << 10) / total);
  const int variance = math::max(4 * square - (mean * mean >> 8), 0);  // In 1/4096.
  return {(mean + 2048 + 8) / 16 - 128, static_cast<int>(math::integer_sqrt(variance) + 1) / 2};
}

}  // namespace driftline::clusterer
