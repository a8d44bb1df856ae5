// Which sector and row of a barrel a point belongs to. Lists on the host and columns on a device must agree
// on that, so both use this.
#pragma once

#include <cmath>

#include "core/base/limits.hpp"
#include "policies/anywhere.hpp"

namespace driftline {

/// A row of pads, centred on its sector's x axis. If it is circular, `x` is its radius.
struct PadRow {
  float x;
  int n_pads;
  float pad_width, pad_height;
};

/// The members are those of `Detector`.
struct Barrel {
  const PadRow* rows;
  int n_rows, sectors_per_side;
  float first_alpha;
  bool circular;
  float drift_length, cm_per_time_bin;

  /// A place in a sector's frame.
  struct Local {
    double x, y;
  };

  DRIFTLINE_ANYWHERE double sector_angle() const { return 2 * M_PI / sectors_per_side; }

  /// No cluster can lie further than this from its sector's x axis. A quarter more than the widest row leaves
  /// room for those that a calibration has moved.
  DRIFTLINE_ANYWHERE float max_y() const {
    return static_cast<float>(1.25 * rows[n_rows - 1].x * ::tan(sector_angle() / 2));
  }

  DRIFTLINE_ANYWHERE Local local(int sector, double x, double y) const {
    const double alpha = first_alpha + sector % sectors_per_side * sector_angle();
    return {x * ::cos(alpha) + y * ::sin(alpha), y * ::cos(alpha) - x * ::sin(alpha)};
  }

  DRIFTLINE_ANYWHERE int sector_at(double x, double y, int side) const {
    const int n = sectors_per_side;
    const auto turns = static_cast<int>(::round((::atan2(y, x) - first_alpha) / sector_angle()));
    return (turns % n + n) % n + (side < 0 ? n : 0);
  }

  /// What rows are told apart by: x or, if they are circular, the radius.
  DRIFTLINE_ANYWHERE double level(Local place) const {
    return circular ? ::hypot(place.x, place.y) : place.x;
  }

  DRIFTLINE_ANYWHERE int nearest_row(Local place) const {
    const double x = level(place);
    int above = 1;
    for (int end = n_rows - 1; above < end;) {
      const int middle = (above + end) / 2;
      if (rows[middle].x < x) {
        above = middle + 1;
      } else {
        end = middle;
      }
    }
    const PadRow& inner = rows[above - 1];
    const PadRow& outer = rows[above];
    return x - (inner.x + inner.pad_height / 2) < outer.x - outer.pad_height / 2 - x ? above - 1 : above;
  }

  /// Whether a global position may be that of a calibrated cluster of a row.
  DRIFTLINE_ANYWHERE bool holds(int sector, int row, double x, double y, double z) const {
    constexpr double most_off_row = 0.05;  // Of the outer radius: more than any distortion.
    const Local place = local(sector, x, y);
    const double drift = drift_length - (sector < sectors_per_side ? z : -z);
    return ::fabs(level(place) - rows[row].x) < most_off_row * rows[n_rows - 1].x && place.x > 0 &&
           ::fabs(place.y) < max_y() && drift > -drift_length &&
           drift < static_cast<double>(max_time_bins) / 2 * cm_per_time_bin;
  }
};

}  // namespace driftline
