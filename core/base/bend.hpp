#pragma once

namespace driftline {

/// The curvature in 1/cm is this times Bz in kG and q/pT in c/GeV.
inline constexpr double bend_per_kg = -2.99792458e-4;

}  // namespace driftline
