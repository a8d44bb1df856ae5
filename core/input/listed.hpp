// Hits and digits as users list them, one by one, in any order and in the experiment's own numbering. Each
// list checks what it is given, and becomes a frame.
#pragma once

#include "core/base/error.hpp"
#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// A hit or a digit lies in a place that the detector does not have.
class Stray : public Error {
 public:
  using Error::Error;
};

/// Beyond these, sums and squares would overflow a float.
inline constexpr double farthest_hit = 1e30, greatest_charge = 1e18;

/// A listed digit's value in the unit of the tables, or 0 if it is no signal.
DRIFTLINE_ANYWHERE int table_adc(const Response& response, double adc) {
  // A signal at the full scale must stay there, since that marks it as saturated.
  const double above = adc >= response.full_scale ? adc : adc - response.pedestal;
  const double scaled = above * 1023 / response.full_scale * adc_scale;
  const double bounded = scaled <= 0 ? 0 : scaled >= max_adc ? max_adc : scaled;
  return static_cast<int>(::floor(bounded + 0.5));
}

/// The length of a triggered frame.
int64_t drift_bins(const Detector& detector);

struct ListedHit {
  uint32_t line;
  double x, y, z;
  std::optional<double> sector, row;  ///< The position tells one that is missing.
  std::optional<double> charge, particle;
};

struct ListedDigit {
  uint32_t line;
  double sector, row, pad, time, adc;
  std::optional<double> particle;
};

class HitList {
 public:
  /// Throws a `Stray`, or another Error if the charge is at fault.
  void add(const Detector& detector, const ListedHit& hit);

  /// Clusters with positions and lines, in an order that does not depend on that of the list.
  Frame frame(const Detector& detector) const;

 private:
  struct Entry {
    int sector_row;
    float z, x, y, charge;
    int32_t particle;
    uint32_t line;
  };
  std::vector<Entry> entries_;
  bool has_charge_ = false, has_particle_ = false;
};

class DigitList {
 public:
  /// The same. A digit at or below the pedestal is no signal.
  void add(const Detector& detector, const ListedDigit& digit);

  /// The frame is triggered until the caller knows better. An Error for a digit that is there twice calls its
  /// lines `lines`.
  Frame frame(const Detector& detector, const char* lines) const;

 private:
  struct Entry {
    uint64_t cell;  ///< Rises in the order of the digit table.
    uint32_t line;
    int32_t particle;
    uint16_t adc;
  };
  std::vector<Entry> entries_;
  bool has_particle_ = false;
};

/// Throws an Error, which calls the value `name`, unless it is a whole number in the range.
int64_t whole_number(const char* name, double value, int64_t least, int64_t most);

/// A listed truth label. Any negative number stands for none.
int32_t particle_of(std::optional<double> particle);

/// A sector or a row of the tables, from the number that the experiment gives it. Throws an Error if there is
/// none.
int sector_index(const Detector& detector, double number);
int row_index(const Detector& detector, double number);

/// A pad of the tables from one that counts from the experiment's first, or the reverse.
inline double reflected_pad(const Detector& detector, int sector, int row, double pad) {
  const bool reversed = detector.numbering.pads_reversed[detector.side(sector) > 0 ? 0 : 1];
  return reversed ? detector.rows[row].n_pads - 1 - pad : pad;
}

}  // namespace driftline
