#pragma once

#include "core/hits.hpp"

namespace driftline {

/// A whole track, or one leg of a looper, from the merger on.
struct Track {
  Path path;
  Pose inner, outer;  ///< At the first and the last row.
  int n_hits;         ///< 0 once the track has been given up.
  float score;        ///< The log-likelihood against chance.
  float chi2;
  bool crosses_electrode;  ///< Then the origin of its poses is the measured collision time.
  bool later_leg;          ///< Whether it continues an earlier leg of a looper. Set by the final fit.
};

}  // namespace driftline
