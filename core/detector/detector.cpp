#include "core/detector/detector.hpp"

#include <algorithm>
#include <cmath>

#include "core/base/limits.hpp"

namespace driftline {

int Detector::max_pads() const {
  int most = 0;
  for (const PadRow& row : rows) most = std::max(most, row.n_pads);
  return most;
}

double Detector::sector_angle() const { return 2 * M_PI / sectors_per_side; }

// A quarter more than the widest row leaves room for clusters that a calibration has moved.
float Detector::max_y() const {
  return static_cast<float>(1.25 * rows.back().x * std::tan(sector_angle() / 2));
}

int Detector::sector_at(Planar global, int side) const {
  const int n = sectors_per_side;
  const auto turns = static_cast<int>(std::lround((std::arg(global) - first_alpha) / sector_angle()));
  return (turns % n + n) % n + (side < 0 ? n : 0);
}

int Detector::nearest_row(Planar local) const {
  const double x = level(local);
  const auto above =
      std::partition_point(rows.begin() + 1, rows.end() - 1, [&](const PadRow& row) { return row.x < x; });
  const PadRow& below = above[-1];
  const bool inner = x - (below.x + below.pad_height / 2) < above->x - above->pad_height / 2 - x;
  return static_cast<int>(above - rows.begin()) - (inner ? 1 : 0);
}

double Detector::pad_at(int sector, int row, Planar local) const {
  const double along = circular ? rows[row].x * std::arg(local) : local.imag();
  return side(sector) * along / rows[row].pad_width + (rows[row].n_pads - 1) / 2.0;
}

Planar Detector::place_of(int sector, int row, double pad) const {
  const double x = rows[row].x;
  const double along = side(sector) * (pad - (rows[row].n_pads - 1) / 2.0) * rows[row].pad_width;
  return circular ? std::polar(x, along / x) : Planar(x, along);
}

bool Detector::holds(int sector, int row, Planar global, double z) const {
  const Planar local = global * std::polar(1.0, -alpha(sector));
  const double drift = drift_length - side(sector) * z;
  return std::fabs(level(local) - rows[row].x) < 0.05 * rows.back().x && local.real() > 0 &&
         std::fabs(local.imag()) < max_y() && drift > -drift_length &&
         drift < static_cast<double>(max_time_bins) / 2 * cm_per_time_bin;
}

bool same_pads(const Detector& a, const Detector& b) {
  return a.sectors_per_side == b.sectors_per_side &&
         std::equal(a.rows.begin(), a.rows.end(), b.rows.begin(), b.rows.end(),
                    [](const PadRow& x, const PadRow& y) { return x.n_pads == y.n_pads; });
}

}  // namespace driftline
