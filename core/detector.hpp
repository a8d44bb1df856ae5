// The description of a TPC, known at run time. Lengths are in cm.
#pragma once

#include <string>
#include <vector>

namespace driftline {

/// A flat row of pads, centred on its sector's x axis.
struct PadRow {
  float x;
  int n_pads;
  float pad_width, pad_height;
};

struct Gas {
  float radiation_length;
  float density;                                       ///< g/cm^3
  float z_over_a;                                      ///< mol/g
  float excitation;                                    ///< The mean excitation energy, GeV.
  float diffusion_transverse, diffusion_longitudinal;  ///< cm per sqrt(cm)
};

/// Two drift volumes that meet at z = 0. The first half of the sectors read out z > 0, and sector i of
/// either half faces the azimuth `first_alpha` + i x `sector_angle()`.
struct Detector {
  std::string name;
  int sectors_per_side = 0;
  float first_alpha = 0;
  std::vector<PadRow> rows;  ///< From the inside out.
  float drift_length = 0;
  float cm_per_time_bin = 0;
  Gas gas{};
  float resolution_y = 0, resolution_z = 0;  ///< Of a cluster whose charge and widths are not known.

  int n_sectors() const { return 2 * sectors_per_side; }
  int n_rows() const { return static_cast<int>(rows.size()); }
  int max_pads() const;
  double sector_angle() const;
  double alpha(int sector) const { return first_alpha + sector % sectors_per_side * sector_angle(); }
  /// The sign of z in a sector, which is also the direction of y in which its pads count.
  int side(int sector) const { return sector < sectors_per_side ? 1 : -1; }
  /// No cluster can lie further than this from its sector's x axis.
  float max_y() const;
};

std::vector<std::string> detector_names();

/// The built-in detector of that name. Throws an Error if there is none.
Detector find_detector(const std::string& name);

}  // namespace driftline
