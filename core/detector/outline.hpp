// A detector as a picture shows it.
#pragma once

#include "core/detector/detector.hpp"

namespace driftline {

/// x, y and z along its edges, with three NaN after each line.
std::vector<float> outline_of(const Detector& detector);

/// For each tube: its number, the centre and the direction of its wire, and half its length.
inline constexpr size_t values_per_wire = 8;
std::vector<float> wires_of(const Detector& detector);

}  // namespace driftline
