// A stored track in the terms that an analysis uses.
#pragma once

#include <optional>

#include "core/tables/frame.hpp"

namespace driftline {

struct TrackSummary {
  std::optional<double> pt;  ///< None without a field; then the charge is 0.
  int charge;
  double eta, phi, d0, z0;    ///< Where it passes nearest the beam line.
  double x, y, z, first_phi;  ///< Its global place and heading at the innermost cluster.
};

/// It takes the state at the beam line if the table has it. Otherwise it continues the helix.
TrackSummary summarise_track(const HostTracks& tracks, size_t track, double bz);

}  // namespace driftline
