#include "core/tables/compressed.hpp"

#include <algorithm>
#include <cmath>

namespace driftline {

HostColumn<RowScale> row_scales(const Detector& detector) {
  HostColumn<RowScale> scales;
  for (const PadRow& row : detector.rows) {
    scales.push_back({std::clamp(static_cast<int32_t>(std::lround(row.x * 64)), 0, max_row_x),
                      std::clamp(static_cast<int32_t>(std::lround(row.pad_width * 1024)), 1, max_pad_width),
                      row.n_pads});
  }
  return scales;
}

}  // namespace driftline
