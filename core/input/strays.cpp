#include "core/input/strays.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace driftline {
namespace {

/// Drops each row i of group g for which `is_stray(g, i)`. The groups begin at `offsets`, which may be a
/// column of the table.
template <class Table, class IsStray>
void drop_rows(const char* name, Table& table, HostColumn<uint64_t>& offsets, size_t n, Strays& strays,
               const IsStray& is_stray) {
  const auto is_offsets = [&](const auto& column) { return static_cast<const void*>(&column) == &offsets; };
  bool sound = offsets.front() == 0 && offsets.back() == n && std::is_sorted(offsets.begin(), offsets.end());
  Table::columns(
      [&](const ColumnInfo& /*info*/, const auto& column) {
        sound = sound && (is_offsets(column) || column.empty() || column.size() == n);
      },
      table);
  if (!sound) return;

  std::vector<bool> kept(n);
  uint64_t n_kept = 0;
  for (size_t group = 0, i = 0; group + 1 < offsets.size(); ++group) {
    for (; i < offsets[group + 1]; ++i) {
      kept[i] = !is_stray(static_cast<int>(group), i);
      n_kept += kept[i] ? 1 : 0;
      if (!kept[i] && strays.count++ == 0) strays.first = fmt::format("{} {}", name, i);
    }
    offsets[group + 1] = n_kept;
  }
  if (n_kept == n) return;
  Table::columns(
      [&](const ColumnInfo& /*info*/, auto& column) {
        if (is_offsets(column) || column.empty()) return;
        for (size_t i = 0, to = 0; i < n; ++i) {
          if (kept[i]) column[to++] = column[i];
        }
        column.resize(n_kept);
      },
      table);
}

void drop_digits(HostDigits& digits, const Detector& detector, Strays& strays) {
  const size_t n = digits.row.size();
  if (digits.pad.size() != n || digits.sector_offsets.empty()) return;
  drop_rows("digit", digits, digits.sector_offsets, n, strays, [&](int /*sector*/, size_t i) {
    return digits.row[i] >= detector.n_rows() || digits.pad[i] >= detector.rows[digits.row[i]].n_pads;
  });
}

void drop_clusters(HostClusters& clusters, const Detector& detector, Strays& strays) {
  const bool placed = !clusters.x.empty();
  const size_t n = placed ? clusters.x.size() : clusters.pad.size();
  if (clusters.row_offsets.size() != size_t{1} + detector.n_sectors() * detector.n_rows() ||
      (placed && (clusters.y.size() != n || clusters.z.size() != n)))
    return;
  drop_rows("cluster", clusters, clusters.row_offsets, n, strays, [&](int sector_row, size_t i) {
    const int row = sector_row % detector.n_rows();
    if (!placed) return clusters.pad[i] > detector.rows[row].n_pads * position_scale;
    return !detector.barrel().holds(sector_row / detector.n_rows(), row, clusters.x[i], clusters.y[i],
                                    clusters.z[i]);
  });
}

void drop_straw_hits(HostStrawHits& hits, const Tubes& tubes, Strays& strays) {
  std::vector<bool> known(max_tubes + 1);
  for (const Tube& tube : tubes) known[tube.number] = true;
  HostColumn<uint64_t> one_group{0, hits.tube.size()};
  drop_rows("straw hit", hits, one_group, hits.tube.size(), strays,
            [&](int /*group*/, size_t i) { return !known[hits.tube[i]]; });
}

}  // namespace

void drop_strays(Frame& frame, const Detector& detector) {
  if (detector.has_straws()) {
    if (frame.straw_hits && !frame.straw_tracks)
      drop_straw_hits(*frame.straw_hits, detector.tubes, frame.strays);
    return;
  }
  if (detector.chamber) return;  // Those of its lists are dropped as they are read.
  if (frame.digits) drop_digits(*frame.digits, detector, frame.strays);
  if (frame.clusters && !frame.tracks) drop_clusters(*frame.clusters, detector, frame.strays);
}

}  // namespace driftline
