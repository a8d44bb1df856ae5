// Checks that a table's columns fit together. They look at sizes only, so the table may be on a device.
#pragma once

#include "core/base/error.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

/// Every column must have n rows or, if it is not required, none.
template <class Table>
void check_lengths(const char* name, const Table& table, size_t n, bool straws = false) {
  Table::columns(
      [&](const ColumnInfo& column, const auto& values) {
        const auto size = static_cast<size_t>(values.size());
        const size_t expected = n * column.width;
        if (!column.has_rows() || size == expected || (size == 0 && !column.is_required(straws))) return;
        if (size == 0) throw Error("{}/{} is missing or empty", name, column.name);
        throw Error("{}/{} has {} entries, but {} are expected", name, column.name, size, expected);
      },
      table);
}

/// The number of clusters, which must have all of x, y and z, or both of time and pad.
template <class Table>
size_t check_cluster_lengths(const Table& clusters) {
  const bool placed = !clusters.x.empty() || !clusters.y.empty() || !clusters.z.empty();
  const auto n = static_cast<size_t>(placed ? clusters.x.size() : clusters.time.size());
  check_lengths("clusters", clusters, n);
  if (n > 0 && placed && (clusters.y.empty() || clusters.z.empty()))
    throw Error("clusters/{} is missing or empty", clusters.y.empty() ? "y" : "z");
  if (n > 0 && !placed && clusters.pad.empty()) throw Error("clusters/pad is missing or empty");
  return n;
}

/// They must rise from 0 to n in so many groups. `of` says what the groups are.
void check_offsets(const char* name, const HostColumn<uint64_t>& offsets, size_t groups, size_t n,
                   const std::string& of = "");

}  // namespace driftline
