// The sums that tell a pad's gain from its neighbours'. A cluster's charge varies by half from one to the
// next, but that cancels among digits of one time bin. For three adjacent ones with the logarithms a, b and
// c, the bulge b - (a + c) / 2 depends only on the cluster's width, and on the three gains. So a pad whose
// mean bulge is larger than usual has a higher gain than the pads beside it.
//
// A triple counts less as its lowest digit nears the threshold. The sums then change smoothly with a gain,
// and their slope can be summed too. The digits are dealt into two halves, whose difference is the noise.
#include "calibration/digit_runs.hpp"
#include "calibration/steps.hpp"

namespace driftline::calibration {
namespace {

struct SumTriples {
  Geometry geometry;
  Digits digits;
  PadTable<uint16_t> inverse_gain;
  float lowest;  ///< A digit of this size has no weight.
  uint32_t half_time;
  TripleSums sums;  ///< The triples are of this frame alone, and its halves those in time.

  KOKKOS_FUNCTION void add(int sector, int64_t i) const {
    constexpr float ramp = 0.7F;  // In the logarithm: from no weight to all of it.
    const int64_t row = int64_t{sector} * geometry.n_rows + digits.row[i];
    float logs[3];
    for (int k = 0; k < 3; ++k) {
      const float factor = inverse_gain.empty()
                               ? Conditions::unit_factor
                               : inverse_gain.row(sector, digits.row[i])[digits.pad[i] - 1 + k];
      const float height =
          static_cast<float>(digits.adc[i - 1 + k]) * factor / (lowest * Conditions::unit_factor);
      if (height <= 1) return;
      logs[k] = math::rough_log(height);
    }
    const float bulge = logs[1] - (logs[0] + logs[2]) / 2;
    const float least = math::min(logs[1], math::min(logs[0], logs[2]));
    const float weight = math::min(least / ramp, 1.0F);
    const int64_t half = 2 * (row * geometry.max_pads + digits.pad[i]) + (digits.time[i] < half_time ? 0 : 1);
    sums.triples.add(half * n_triple_sums + triple_weight, weight);
    sums.triples.add(half * n_triple_sums + triple_bulge, weight * bulge);
    if (weight == 1) return;
    const int64_t on_ramp = 2 * row + (least == logs[1] ? 0 : 1);
    sums.ramps.add(on_ramp * n_triple_sums + triple_weight, 1 / ramp);
    sums.ramps.add(on_ramp * n_triple_sums + triple_bulge, bulge / ramp);
  }

  KOKKOS_FUNCTION void operator()(int64_t item) const {
    each_digit_of_run(geometry, digits, item, [&](int sector, int64_t i) {
      if (follows_neighbour(digits, i) && follows_neighbour(digits, i + 1)) add(sector, i);
    });
  }
};

/// Adds a frame's triples to the others. A slow electron gives one pad hundreds that are all alike, so a pad
/// counts for no more than a few times its row's mean. One thread takes a row.
struct AddFrame {
  Geometry geometry;
  int64_t frame;
  Accumulators own, all;

  KOKKOS_FUNCTION void operator()(int64_t row) const {
    constexpr float most_times = 2;
    constexpr float one_cluster = 3;
    const int n_halves = 2 * geometry.n_pads[row % geometry.n_rows];
    const int64_t first = 2 * row * geometry.max_pads;
    float sum = 0;
    for (int k = 0; k < n_halves; ++k) sum += own[(first + k) * n_triple_sums + triple_weight];
    const float most = most_times * sum / static_cast<float>(n_halves) + one_cluster;
    for (int k = 0; k < n_halves; ++k) {
      const float weight = own[(first + k) * n_triple_sums + triple_weight];
      if (weight == 0) continue;
      // Whole frames make the better halves, but there may be only one.
      const int64_t half = first + (frame == 0 ? k : k - k % 2 + frame % 2);
      for (const int which : {triple_weight, triple_bulge})
        all.add(half * n_triple_sums + which,
                own[(first + k) * n_triple_sums + which] * math::min(most / weight, 1.0F));
    }
  }
};

}  // namespace

void sum_triples(const Context& context, const Digits& digits, int64_t frame, const TripleSums& sums) {
  constexpr float margin = 1.25F;  // On the threshold, which a pad of low gain meets sooner.
  constexpr float least_threshold = 1;
  const float lowest = margin * adc_scale * std::max(context.settings.dedx.threshold, least_threshold);
  Arena scratch(context.pool);
  const Accumulators own{filled(context.exec, scratch, sums.triples.values.size(), atomic::Wide{0})};
  launch(context.exec, "calibration::sum_triples", count_runs(digits),
         SumTriples{context.geometry,
                    digits,
                    context.conditions.inverse_gain,
                    lowest,
                    static_cast<uint32_t>(context.frame.n_time_bins / 2),
                    {own, sums.ramps}});
  launch(context.exec, "calibration::add_frame", context.geometry.n_sector_rows(),
         AddFrame{context.geometry, frame, own, sums.triples});
}

}  // namespace driftline::calibration
