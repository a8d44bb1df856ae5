// Small events as one frame, so that they share their kernels, and back.
#pragma once

#include "core/tables/frame.hpp"

namespace driftline {

/// Whether a batch, which may be empty, has room for an event of points or of digits by channel, and has the
/// same columns.
bool fits_batch(const Frame& batch, const Frame& event);

/// Copies what reconstruction reads.
void add_to_batch(const Frame& event, Frame& batch);

/// Puts one event's part of the result of a batch into its own result.
void take_from_batch(const Frame& batch, size_t event, Frame& result);

}  // namespace driftline
