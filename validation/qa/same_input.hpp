#pragma once

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline::validation {

/// Throws an Error if most of a result's clusters lie where the truth has neither a digit nor a hit: scores
/// against other events would mean nothing, and may well look perfect.
void check_same_input(const Frame& truth, const HostClusters& found, const Detector& detector);

/// The index of a digit, or -1.
int64_t find_digit(const HostDigits& digits, int sector, int row, int pad, int64_t time);

}  // namespace driftline::validation
