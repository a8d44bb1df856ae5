#include "validation/qa/same_input.hpp"

#include <tuple>

#include "core/base/error.hpp"
#include "core/tables/cluster_place.hpp"

namespace driftline::validation {
namespace {

/// So many clusters tell it surely, and each costs a pass through its row.
constexpr uint64_t sample_size = 1000;

/// In cm. A truth may give the positions before they were smeared.
constexpr double same_place = 0.5;

bool lies_on_digit(const HostDigits& digits, int sector, int row, const ClusterPlace& place) {
  return find_digit(digits, sector, row, static_cast<int>(std::lround(place.pad)),
                    std::llround(place.time)) >= 0;
}

bool lies_on_hit(const HostClusters& hits, const Detector& detector, int sector_row,
                 const ClusterPlace& place) {
  for (uint64_t i = hits.row_offsets[sector_row]; i < hits.row_offsets[sector_row + 1]; ++i) {
    const ClusterPlace hit = place_cluster(detector, hits, sector_row, i);
    if (std::hypot(std::abs(hit.global - place.global), hit.z - place.z) < same_place) return true;
  }
  return false;
}

}  // namespace

int64_t find_digit(const HostDigits& digits, int sector, int row, int pad, int64_t time) {
  using Key = std::tuple<int64_t, int, int>;
  const uint32_t* times = digits.time.data();
  const auto key_of = [&](const uint32_t& t) {
    return Key(t, digits.row[&t - times], digits.pad[&t - times]);
  };
  const Key key(time, row, pad);
  const uint32_t* end = times + digits.sector_offsets[sector + 1];
  const uint32_t* at = std::partition_point(times + digits.sector_offsets[sector], end,
                                            [&](const uint32_t& t) { return key_of(t) < key; });
  return at != end && key_of(*at) == key ? at - times : -1;
}

void check_same_input(const Frame& truth, const HostClusters& found, const Detector& detector) {
  // Positions that another program has calibrated need not lie on the digits that they came from.
  const bool by_digits = truth.digits && (found.x.empty() || !truth.clusters);
  if (by_digits ? !found.x.empty() : !truth.clusters) return;
  const uint64_t n = found.row_offsets.back();
  size_t tried = 0;
  size_t missed = 0;
  for (uint64_t cluster = 0; cluster < n; cluster += n / sample_size + 1, ++tried) {
    const int sector_row = sector_row_of(found, cluster);
    const ClusterPlace place = place_cluster(detector, found, sector_row, cluster);
    const bool there = by_digits ? lies_on_digit(*truth.digits, sector_row / detector.n_rows(),
                                                 sector_row % detector.n_rows(), place)
                                 : lies_on_hit(*truth.clusters, detector, sector_row, place);
    missed += there ? 0 : 1;
  }
  if (2 * missed > tried) {
    throw Error("the result was made from other events: the truth has no {} at {} % of its clusters",
                by_digits ? "digit" : "hit", 100 * missed / tried);
  }
}

}  // namespace driftline::validation
