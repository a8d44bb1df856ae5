// A track's state against its particle's, where that first crosses a row.
#pragma once

#include <array>
#include <optional>

#include "core/tables/frame.hpp"

namespace driftline::validation {

enum Parameter { of_y, of_z, of_phi, of_tan_lambda, of_q_over_pt, n_parameters };

/// Reconstructed less true, in cm and radians, and for q/pT relative. NaN where there is no measurement.
struct Residuals {
  std::array<double, n_parameters> value, error;
};

/// `z_shift` is what the track's z has gained from a wrong collision time. There are none if the track starts
/// more than 5 cm from the particle's first row.
std::optional<Residuals> residuals(const HostTracks& tracks, size_t track, const HostParticles& particles,
                                   size_t particle, double bz, double z_shift);

}  // namespace driftline::validation
