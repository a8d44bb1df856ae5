// A track from the beam line as the fit of a map sees it: a few stretches, each of which is the mean of the
// hits in some rows, and then the beam line.
#pragma once

#include "calibration/steps.hpp"

namespace driftline::calibration {

/// Across the track in the bending plane, to its left, and along z.
enum Plane : int { bending, drifting, n_planes };

struct Stretch {
  float arc;  ///< From the track's first hit.
  /// Where its hits seem to be: `azimuth` is from the middle of the sector, and `drift` a share of the whole.
  float radius, azimuth, drift;
  int step;               ///< Sectors from the track's own.
  float outwards, round;  ///< The track's direction, times the true radius over the seeming one.
  float miss[n_planes];   ///< From the helix of the track's state at its first hit.
  float variance[n_planes];
};

struct Primary {
  /// With the beam line they fill three tiles.
  static constexpr int most_stretches = 23, n_lines = most_stretches + 1;

  int sector;       ///< Its own: that of its middle.
  int n_stretches;  ///< The beam line follows them. 0 if the track is of no use.
  float curvature, tan_lambda;
  float scattering;  ///< The variance of the angle for each cm of arc.
  float by_beam[3];  ///< How the miss at the beam line follows the first parameters of `MapBasis::beam`.
  Stretch stretches[n_lines];
};

/// The tracks that come from the beam line and are long enough. Waits.
Span<Primary> describe_primaries(const Context& context, const SeenTracks& seen, const SurveyPlan& plan,
                                 Arena& arena);

}  // namespace driftline::calibration
