#include "core/detector/detector.hpp"

#include <algorithm>
#include <cmath>

namespace driftline {

const char* Detector::kind() const {
  return has_straws()     ? "a straw tracker"
         : is_barrel()    ? "a barrel"
         : is_described() ? "a TPC of modules"
                          : "without a description";
}

int Detector::max_pads() const {
  int most = 0;
  for (const PadRow& row : rows) most = std::max(most, row.n_pads);
  return most;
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

bool same_pads(const Detector& a, const Detector& b) {
  return a.sectors_per_side == b.sectors_per_side &&
         std::equal(a.rows.begin(), a.rows.end(), b.rows.begin(), b.rows.end(),
                    [](const PadRow& x, const PadRow& y) { return x.n_pads == y.n_pads; });
}

}  // namespace driftline
