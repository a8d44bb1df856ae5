#include "calibration/gains/triples.hpp"

namespace driftline::calibration {

Triples::Triples(const Detector& detector, const std::vector<float>& gain, const Sums& sums)
    : max_pads_(detector.max_pads()), halves_(2 * gain.size()), rows_(detector.rows.size()) {
  if (sums.triples.empty()) return;
  for (size_t i = 2; i + 2 < halves_.size(); ++i) {
    if (gain[i / 2 - 1] == 0 || gain[i / 2] == 0 || gain[i / 2 + 1] == 0) continue;
    halves_[i] = {static_cast<float>(sums.triples[i * n_triple_sums + triple_weight]),
                  static_cast<float>(sums.triples[i * n_triple_sums + triple_bulge])};
  }
  const size_t n_lines = gain.size() / max_pads_;
  for (size_t row = 0; row < rows_.size(); ++row) {
    Half all{};
    std::array<double, size_t{2} * n_triple_sums> ramps{};
    for (size_t line = row; line < n_lines; line += rows_.size()) {
      for (size_t k = 0; k < ramps.size(); ++k) ramps[k] += sums.ramps[line * ramps.size() + k];
      for (size_t k = 0; k < 2 * max_pads_; ++k) {
        all.weight += half(line, 0, k).weight;
        all.excess += half(line, 0, k).excess;
      }
    }
    if (all.weight == 0) continue;
    // A higher gain also lifts the weight of the triples in which the pad is the lowest.
    const auto by_weight = [&](size_t place) {
      const double* own = &ramps[place * n_triple_sums];
      return (own[triple_bulge] - own[triple_weight] * all.excess / all.weight) / all.weight;
    };
    Row& own = rows_[row];
    own.by_own = 1 + by_weight(0);
    own.by_neighbour = (by_weight(1) - 1) / 2;
    take_usual_off(detector, static_cast<int>(row));

    HalfSums in_row;
    const double sensitivity = std::pow(own.by_own, 2) + 2 * std::pow(own.by_neighbour, 2);
    for (size_t line = row; line < n_lines; line += rows_.size()) {
      for (size_t pad = 0; pad < max_pads_; ++pad) {
        const Half a = half(line, pad, 0);
        const Half b = half(line, pad, 1);
        for (HalfSums* each : {&in_row, &all_})
          each->add(a.weight, a.excess, b.weight, b.excess, sensitivity);
      }
    }
    own.precision = in_row.precision();
  }
}

void Triples::take_usual_off(const Detector& detector, int row) {
  // Calls `each(visit)` twice, which must visit the same halves.
  const auto take_mean_off = [](const auto& each) {
    Half all{};
    each([&](const Half& one) { all = {all.weight + one.weight, all.excess + one.excess}; });
    if (all.weight > 0) each([&](Half& one) { one.excess -= one.weight * all.excess / all.weight; });
  };
  const auto line_of = [&](int sector) { return sector * rows_.size() + row; };
  for (size_t which = 0; which < 2; ++which) {
    for (size_t pad = 0; pad < max_pads_; ++pad) {
      for (const int first : {0, detector.sectors_per_side}) {
        take_mean_off([&](const auto& visit) {
          for (int turn = 0; turn < detector.sectors_per_side; ++turn)
            visit(half(line_of(first + turn), pad, which));
        });
      }
    }
    for (int sector = 0; sector < detector.n_sectors(); ++sector) {
      take_mean_off([&](const auto& visit) {
        for (size_t pad = 0; pad < max_pads_; ++pad) visit(half(line_of(sector), pad, which));
      });
    }
  }
}

Triples::Equation Triples::of(size_t line, size_t pad) const {
  const Row& row = rows_[line % rows_.size()];
  const Half* both = &halves_[2 * (line * max_pads_ + pad)];
  const double weight = both[0].weight + both[1].weight;
  return {{row.by_neighbour, row.by_own, row.by_neighbour},
          weight > 0 ? (both[0].excess + both[1].excess) / weight : 0,
          weight * row.precision};
}

}  // namespace driftline::calibration
