// The built-in straw layout.
#include <algorithm>
#include <cmath>
#include <complex>

#include "core/detector/tubes.hpp"

namespace driftline {
namespace {

constexpr double degree = M_PI / 180;

// PANDA's dimensions.
namespace panda {
constexpr double pitch = 1.01, z_min = -40, z_max = 110, z_middle = (z_min + z_max) / 2;
constexpr double largest_radius = 40.5, pipe_gap = 2.59, shortest = 2;
constexpr double step = 0.8747, skewed_step = 2.1285;
}  // namespace panda

/// One side of a hexagonal layer: a straight row at a distance from the beam, whose wires lie at whole or
/// half multiples of the pitch from its middle.
struct Row {
  int layer, sector;
  double distance, skew;
  bool centred;
};

void add_row(const Row& row, Tubes& tubes) {
  using namespace panda;
  const std::complex<double> facing = std::polar(1.0, (120 + 60 * row.sector) * degree);
  const double slope = -std::tan(row.skew);
  // Both halves stand back from the target pipe, at the top and at the bottom.
  const double corner = row.distance * std::tan(30 * degree);
  const double clearance = row.skew == 0 ? 0.1 : 0.6;
  const double low = -corner + (row.sector % 3 == 0 ? pipe_gap / std::cos(30 * degree) : clearance);
  const double high = corner - (row.sector % 3 == 2 ? pipe_gap / std::cos(30 * degree) : clearance - 0.2);
  for (int i = -40; i <= 40; ++i) {
    const double y = (i + (row.centred ? 0 : 0.5)) * pitch;
    double from = z_min;
    double to = z_max;
    if (slope != 0) {  // A skewed tube is cut where it leaves its sector.
      const auto [first, last] = std::minmax({z_middle + (low - y) / slope, z_middle + (high - y) / slope});
      from = std::max(from, first);
      to = std::min(to, last);
    }
    if (to - from < shortest || (slope == 0 && (y < low || y > high))) continue;
    const double z = (from + to) / 2;
    const std::complex<double> centre = facing * std::complex(row.distance, y + slope * (z - z_middle));
    const std::complex<double> lean = facing * std::complex(0.0, -std::sin(row.skew));
    if (std::abs(centre) > largest_radius) continue;
    tubes.push_back({static_cast<int>(tubes.size()) + 1,
                     row.layer,
                     row.sector,
                     {centre.real(), centre.imag(), z},
                     {lean.real(), lean.imag(), std::cos(row.skew)},
                     (to - from) / 2 / std::cos(row.skew)});
  }
}

}  // namespace

Tubes panda_tubes() {
  using namespace panda;
  Tubes tubes;
  for (int layer = 0; layer < 26; ++layer) {
    const bool skewed = layer >= 8 && layer < 16;
    const int pair = (layer - 8) / 2;
    const double distance = skewed      ? 23.752 + pair * skewed_step + layer % 2 * step
                            : layer < 8 ? 16.619 + layer * step
                                        : 32.363 + (layer - 16) * step;
    const double skew = skewed ? (pair % 2 == 0 ? 3 : -3) * degree : 0;
    for (int sector = 0; sector < 6; ++sector)
      add_row({layer, sector, distance, skew, layer % 2 == 1}, tubes);
  }
  return tubes;
}

}  // namespace driftline
