// Going through much host memory, which one core does more slowly than a GPU reconstructs.
#pragma once

#include <cstddef>
#include <functional>

namespace driftline::policies {

/// How many threads share such work.
unsigned copying_threads();

/// Calls `work` for each share of `size` bytes, all at once. Only the last may be smaller than `least_share`.
void each_share(size_t size, size_t least_share, const std::function<void(size_t begin, size_t end)>& work);

}  // namespace driftline::policies
