// Hits in straw tubes. Of the reconstruction it shares only the tubes and the settings that describe the
// detector: the drift curve, the resolution, the dead time and the material.
#pragma once

#include "core/detector/settings.hpp"
#include "validation/simulation/simulate.hpp"

namespace driftline::validation {

/// Straw hits, particles and collisions of the frame with this number. A time bin is 1 ns, and every
/// collision is at the origin.
Frame simulate_straws(const Tubes& tubes, const StrawSettings& settings, const Simulation& simulation,
                      int frame_number);

/// The same for given collisions, in order of time.
Frame simulate_straws(const Tubes& tubes, const StrawSettings& settings, const Simulation& simulation,
                      int frame_number, const std::vector<Collision>& collisions);

}  // namespace driftline::validation
