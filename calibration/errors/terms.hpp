// The settings that a cluster's variance is linear in, or in whose squares it is.
#pragma once

#include "calibration/sums.hpp"
#include "core/detector/settings.hpp"

namespace driftline::calibration {

struct ErrorTerm {
  using Member = float ErrorSettings::*;

  const char* name;
  Member setting;
  bool squared;
};

/// That of the track's angle comes last.
inline constexpr ErrorTerm error_terms[n_error_terms] = {{"floor", &ErrorSettings::floor, true},
                                                         {"counting_y", &ErrorSettings::counting_y, false},
                                                         {"counting_z", &ErrorSettings::counting_z, false},
                                                         {"wide_y", &ErrorSettings::wide_y, false},
                                                         {"wide_z", &ErrorSettings::wide_z, false},
                                                         {"split_y", &ErrorSettings::split_y, false},
                                                         {"split_z", &ErrorSettings::split_z, false},
                                                         {"edge", &ErrorSettings::edge, true},
                                                         {"dead", &ErrorSettings::dead, true},
                                                         {"angular", &ErrorSettings::angular, false}};

}  // namespace driftline::calibration
