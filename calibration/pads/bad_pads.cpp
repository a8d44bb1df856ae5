// Dead and hot pads. What a pad should have counted is the median of its like in the other sectors of its
// side, which a dead stack does not move. A pad is dead if it has next to none of that. It is hot if it has
// far more lone digits than that or than the pads beside it, and more digits in all: a pad between two dead
// ones has only lone digits too.
#include <algorithm>

#include <fmt/format.h>
#include "calibration/solvers.hpp"

namespace driftline::calibration {
namespace {

/// A cluster puts some four digits on a pad, so a live pad that expects these hardly ever has none.
constexpr double least_expected = 60;
constexpr double dead_share = 0.01;

// A hot pad has so many times the usual lone digits, and so many more, and so many times all the usual
// digits.
constexpr double lone_factor = 4, lone_excess = 60, all_factor = 1.3;
constexpr int pad_reach = 5;  ///< Pads to either side.

class PadJudge {
 public:
  PadJudge(const Detector& detector, const Sums& sums) : detector_(detector), sums_(sums) {}

  size_t number(int sector, int row, int pad) const {
    return (static_cast<size_t>(sector) * detector_.n_rows() + row) * max_pads_ + pad;
  }
  /// Lone digits count by the quarter of the frames that has fewest. A slow electron can stay on one pad for
  /// a whole drift, but only noise goes on all the time.
  double count(int sector, int row, int pad, PadSum sum) const {
    const double* own = &sums_.pads[number(sector, row, pad) * n_pad_sums + sum];
    return sum == all_digits ? *own : n_periods * *std::min_element(own, own + n_periods);
  }

  double in_other_sectors(int first_sector, int row, int pad, PadSum sum) {
    values_.clear();
    for (int turn = 0; turn < detector_.sectors_per_side; ++turn)
      values_.push_back(count(first_sector + turn, row, pad, sum));
    return median_of(values_);
  }

  double beside(int sector, int row, int pad, PadSum sum) {
    values_.clear();
    for (int other = std::max(pad - pad_reach, 0);
         other < std::min(pad + pad_reach + 1, detector_.rows[row].n_pads); ++other)
      values_.push_back(count(sector, row, other, sum));
    return median_of(values_);
  }

  bool is_hot(int sector, int row, int pad, double usual_all, double usual_lone) {
    const double lone = count(sector, row, pad, lone_digits) - lone_excess;
    return lone > lone_factor * usual_lone && lone > lone_factor * beside(sector, row, pad, lone_digits) &&
           count(sector, row, pad, all_digits) >
               all_factor * std::min(usual_all, beside(sector, row, pad, all_digits));
  }

 private:
  const Detector& detector_;
  const Sums& sums_;
  size_t max_pads_ = detector_.max_pads();
  std::vector<double> values_;
};

/// Given, for each row of each sector, whether it has next to nothing.
void find_dead_stack(const Detector& detector, const std::vector<bool>& is_silent, BadPads& bad) {
  for (int sector = 0; sector < detector.n_sectors(); ++sector) {
    int run = 0;
    for (int row = 0; row < detector.n_rows(); ++row) {
      run = is_silent[sector * detector.n_rows() + row] ? run + 1 : 0;
      if (run <= bad.stack_rows) continue;
      bad.stack_sector = sector;
      bad.stack_first_row = row - run + 1;
      bad.stack_rows = run;
    }
  }
}

}  // namespace

BadPads find_bad_pads(const Detector& detector, const Calibration& known, const Sums& sums) {
  BadPads bad;
  if (sums.pads.empty()) return bad;
  PadJudge judge(detector, sums);
  const CalibrationGrid known_gain = gains_of(known, detector);
  // For each row of each sector, over the pads that were taken to be live.
  std::vector<double> seen(static_cast<size_t>(detector.n_sectors()) * detector.n_rows());
  std::vector<double> expected(seen.size());
  for (const int first_sector : {0, detector.sectors_per_side}) {
    for (int row = 0; row < detector.n_rows(); ++row) {
      for (int pad = 0; pad < detector.rows[row].n_pads; ++pad) {
        const double usual = judge.in_other_sectors(first_sector, row, pad, all_digits);
        const double usual_lone = judge.in_other_sectors(first_sector, row, pad, lone_digits);
        for (int sector = first_sector; sector < first_sector + detector.sectors_per_side; ++sector) {
          const size_t number = judge.number(sector, row, pad);
          ++bad.n_pads;
          if (known_gain.values[number] == 0) continue;
          const double count = judge.count(sector, row, pad, all_digits);
          seen[sector * detector.n_rows() + row] += std::min(count, usual);
          expected[sector * detector.n_rows() + row] += usual;
          bad.n_unsure += usual < least_expected ? 1 : 0;
          if (usual >= least_expected && count < dead_share * usual) bad.dead.push_back(number);
          if (judge.is_hot(sector, row, pad, usual, usual_lone)) bad.hot.push_back(number);
        }
      }
    }
  }
  constexpr double silent_share = 0.05;  // It leaves room for a hot pad or two.
  constexpr double least_in_row = 10 * least_expected;
  std::vector<bool> is_silent(seen.size());
  for (size_t i = 0; i < seen.size(); ++i)
    is_silent[i] = expected[i] > least_in_row && seen[i] < silent_share * expected[i];
  find_dead_stack(detector, is_silent, bad);
  return bad;
}

std::vector<Verdict> mark_bad_pads(const Detector& detector, const BadPads& bad, Calibration& calibration) {
  if (bad.n_pads == 0)
    return {{"dead and hot pads", "they need digits, and the input has none", Verdict::no_data}};
  const auto max_pads = static_cast<size_t>(detector.max_pads());
  if (!bad.dead.empty() && !calibration.gain) calibration.gain = gains_of({}, detector);
  for (const size_t number : bad.dead) calibration.gain->values[number] = 0;
  if (!bad.hot.empty() && !calibration.hot_pads) calibration.hot_pads = {{0, 3}, {}};
  for (const size_t number : bad.hot) {
    const size_t line = number / max_pads;
    for (const size_t index : {line / detector.rows.size(), line % detector.rows.size(), number % max_pads})
      calibration.hot_pads->values.push_back(static_cast<float>(index));
    ++calibration.hot_pads->shape[0];
  }
  return judge_bad_pads(bad.n_pads, bad.n_unsure, bad.dead.size(), bad.hot.size());
}

std::vector<Verdict> judge_bad_pads(size_t n_pads, size_t n_unsure, size_t n_dead, size_t n_hot) {
  std::string text = fmt::format("{} of {}", n_dead, n_pads);
  if (n_unsure > 0) text += fmt::format("; {} have too few digits to tell", n_unsure);
  const Verdict::Kind without = 2 * n_unsure > n_pads ? Verdict::no_data : Verdict::no_need;
  return {
      {"dead pads", text, n_dead == 0 ? without : Verdict::found},
      {"hot pads", fmt::format("{} of {}", n_hot, n_pads), n_hot == 0 ? Verdict::no_need : Verdict::found}};
}

}  // namespace driftline::calibration
