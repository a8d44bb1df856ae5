// The experiment's own numbers for sectors and rows, for kernels that read lists.
#pragma once

#include <algorithm>

#include "core/input/listed.hpp"
#include "core/intake/steps.hpp"

namespace driftline::intake {

/// The experiment's numbering. What the detector does not have is -1.
struct Numbers {
  ConstSpan<int> sectors, in_order;  ///< Their numbers, rising, and the sector that has each.
  int first_row, n_rows;

  KOKKOS_FUNCTION int sector(double number) const {
    const int64_t at =
        partition_point(int64_t{0}, sectors.size() - 1, [&](int64_t k) { return sectors[k] < number; });
    return sectors[at] == number ? in_order[at] : -1;
  }
  KOKKOS_FUNCTION int row(double number) const {
    return is_whole(number - first_row, 0, n_rows - 1) ? static_cast<int>(number - first_row) : -1;
  }
};

inline Numbers upload_numbers(const Context& context, Arena& arena) {
  const Detector& detector = context.detector;
  std::vector<int> rising = detector.numbering.sectors;
  std::sort(rising.begin(), rising.end());
  std::vector<int> in_order(rising.size());
  for (size_t k = 0; k < rising.size(); ++k) in_order[k] = sector_index(detector, rising[k]);
  const Numbers numbers{copy_to_device(context.exec, rising, arena),
                        copy_to_device(context.exec, in_order, arena), detector.numbering.first_row,
                        detector.n_rows()};
  context.exec.fence();
  return numbers;
}

}  // namespace driftline::intake
