#pragma once

#include <cstdint>
#include <string_view>

namespace driftline::io {

/// From this size on, `write_at` is quicker than one call to the system.
constexpr size_t large_write = 8 << 20;

/// Writes to a file that is open for reading too, on several cores where that helps. Throws an Error with
/// the system's reason alone.
void write_at(int descriptor, uint64_t offset, std::string_view bytes);

}  // namespace driftline::io
