#include "core/context/geometry.hpp"

#include "core/tables/transfer.hpp"

namespace driftline {

Geometry make_geometry(const Exec& exec, const Detector& detector, Arena& arena) {
  std::vector<RowGeometry> rows;
  std::vector<int> n_pads;
  for (const PadRow& row : detector.rows) {
    rows.push_back(
        {row.x, 0.5F * static_cast<float>(row.n_pads) * row.pad_width, row.pad_width, row.pad_height});
    n_pads.push_back(row.n_pads);
  }
  const auto angle = static_cast<float>(detector.sector_angle());
  std::vector<Rotation> rotations(2 * detector.sectors_per_side + 1);
  for (size_t k = 0; k < rotations.size(); ++k) {
    const double by = (static_cast<double>(k) - detector.sectors_per_side) * detector.sector_angle();
    rotations[k] = {static_cast<float>(std::cos(by)), static_cast<float>(std::sin(by))};
  }
  Geometry geometry{};
  geometry.rotations = copy_to_device(exec, rotations, arena);
  geometry.rows = copy_to_device(exec, rows, arena);
  geometry.n_pads = copy_to_device(exec, n_pads, arena);
  geometry.n_rows = detector.n_rows();
  geometry.sectors_per_side = detector.sectors_per_side;
  geometry.max_pads = detector.max_pads();
  geometry.circular = detector.circular;
  geometry.first_alpha = detector.first_alpha;
  geometry.sector_angle = angle;
  geometry.tan_half_sector = std::tan(angle / 2);
  geometry.drift_length = detector.drift_length;
  geometry.cm_per_tick = detector.cm_per_time_bin / position_scale;
  geometry.ticks_per_cm = 1 / geometry.cm_per_tick;
  exec.fence();  // The vectors are about to go.
  return geometry;
}

}  // namespace driftline
