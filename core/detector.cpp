#include "core/detector.hpp"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "core/error.hpp"

namespace driftline {
namespace {

/// Adjacent rows of equal pads. Each holds as many pairs of pads as end `margin` inside the sector.
struct Region {
  int n_rows;
  double first_x, pad_height, pad_width, margin;
};

Detector alice(const char* name, float cm_per_time_bin, std::initializer_list<Region> regions) {
  Detector detector;
  detector.name = name;
  detector.sectors_per_side = 18;
  detector.first_alpha = static_cast<float>(detector.sector_angle() / 2);
  detector.drift_length = 250;
  detector.cm_per_time_bin = cm_per_time_bin;
  detector.gas = {28812, 1.025e-3F, 0.498F, 130e-9F, 0.0209F, 0.0221F};  // Ne-CO2-N2
  detector.resolution_y = 0.12F;
  detector.resolution_z = 0.16F;
  for (const Region& region : regions) {
    for (int i = 0; i < region.n_rows; ++i) {
      const double x = region.first_x + i * region.pad_height;
      const double half_width = x * std::tan(detector.sector_angle() / 2) - region.margin;
      detector.rows.push_back({static_cast<float>(x), 2 * static_cast<int>(half_width / region.pad_width),
                               static_cast<float>(region.pad_width), static_cast<float>(region.pad_height)});
    }
  }
  return detector;
}

std::vector<Detector> built_in() {
  return {alice("alice-run3", 0.515F,
                {{17, 85.225, 0.75, 0.416, 1.21},
                 {15, 97.975, 0.75, 0.42, 1.2},
                 {16, 109.225, 0.75, 0.42, 1.14},
                 {15, 121.225, 0.75, 0.436, 1.155},
                 {18, 135.2, 1, 0.6, 1.038},
                 {16, 153.2, 1, 0.6, 1.05},
                 {16, 171.4, 1.2, 0.608, 1.1},
                 {14, 190.6, 1.2, 0.588, 1.09},
                 {13, 209.65, 1.5, 0.604, 1.07},
                 {12, 229.15, 1.5, 0.607, 1.1}}),
          // The pad counts of Run 1 are approximate: they follow from a nominal frame of 1.5 cm.
          alice("alice-run1", 0.27F,
                {{63, 85.225, 0.75, 0.4, 1.5}, {64, 135.1, 1, 0.6, 1.5}, {32, 199.35, 1.5, 0.6, 1.5}})};
}

}  // namespace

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

std::vector<std::string> detector_names() {
  std::vector<std::string> names;
  for (const Detector& detector : built_in()) names.push_back(detector.name);
  return names;
}

Detector find_detector(const std::string& name) {
  for (Detector& detector : built_in()) {
    if (detector.name == name) return std::move(detector);
  }
  throw Error("there is no detector named '{}'; there are {}", name, fmt::join(detector_names(), ", "));
}

}  // namespace driftline
