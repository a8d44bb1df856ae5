#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace driftline::io {

/// From this size on, it pays to give bytes more than one core.
constexpr size_t large_write = 8 << 20;

struct Piece {
  uint64_t offset;
  std::string_view bytes;
};

/// Writes pieces that lie close together in a file that is open for reading too, on several cores where that
/// helps. Throws an Error with the system's reason alone.
void write_at(int descriptor, const std::vector<Piece>& pieces);

}  // namespace driftline::io
