// The tubes of a straw tracker (docs/straws.md). Lengths are in cm, with the target at the origin.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace driftline {

inline constexpr int max_tubes = 65535, max_straw_layers = 64;

struct Tube {
  int number, layer, sector;
  std::array<double, 3> centre, direction;  ///< Of the wire. The direction has length 1, and points to +z.
  double half_length;

  bool skewed() const;
  /// The wire's x or y where it, or its continuation, reaches a z.
  double at(int axis, double z) const {
    return centre[axis] + (z - centre[2]) * direction[axis] / direction[2];
  }
};

/// Tubes in the order of their numbers.
using Tubes = std::vector<Tube>;

/// A layout with the dimensions of PANDA's tracker. It has neither the tubes nor the numbers of PANDA's
/// table.
Tubes panda_tubes();

/// Throws an Error unless the tubes make concentric layers round the z axis, each all axial or all skewed.
void check_tubes(const Tubes& tubes);

/// Whether the two give each number the same layer and, but for alignment, the same place.
bool same_layout(const Tubes& a, const Tubes& b);

/// The tubes by layer and azimuth, as indices into `tubes`, and what follows from that order.
struct TubeOrder {
  explicit TubeOrder(const Tubes& tubes);

  double middle_z = 0;  ///< Where the azimuths are taken.
  std::vector<int> order;
  std::vector<double> azimuths;   ///< From 0 to 2 pi, in that order.
  std::vector<int> layer_starts;  ///< And the end.
  double pitch = 1;               ///< The usual distance from an axial wire to the next.
};

}  // namespace driftline
