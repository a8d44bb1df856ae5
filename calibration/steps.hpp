// The kernels of a survey, and what they share.
#pragma once

#include "calibration/survey.hpp"
#include "core/track/observer.hpp"

namespace driftline::calibration {

/// Sums that threads add to in any order. They are whole numbers of a small unit, so the order does not
/// matter.
struct Accumulators {
  Span<atomic::Wide> values;

  static constexpr double steps = 0x1p20;

  KOKKOS_FUNCTION void add(int64_t i, float value) const {
    constexpr float most = 1e9F;  // It keeps a wild value, or a NaN, from spoiling the sum.
    if (!(math::fabs(value) < most)) return;
    atomic::fetch_add(values[i],
                      static_cast<atomic::Wide>(static_cast<int64_t>(value * static_cast<float>(steps))));
  }
  KOKKOS_FUNCTION float operator[](int64_t i) const {
    return static_cast<float>(static_cast<int64_t>(values[i])) / static_cast<float>(steps);
  }
  KOKKOS_FUNCTION void fill(const Binning& binning, float value) const {
    if (binning.has(value)) add(binning.bin(value), 1);
  }
  bool empty() const { return values.empty(); }

  /// Waits.
  std::vector<double> read(const Exec& exec) const {
    std::vector<atomic::Wide> whole;
    copy_to_host(exec, values, whole);
    exec.fence();
    std::vector<double> result(whole.size());
    for (size_t i = 0; i < whole.size(); ++i)
      result[i] = static_cast<double>(static_cast<int64_t>(whole[i])) / steps;
    return result;
  }
};

/// Each is as its namesake in `Sums`.
struct ChargeSums {
  Accumulators gains, rows, mip_dedx;
};

struct TripleSums {
  Accumulators triples, ramps;
};

/// `frame` counts from 0.
void sum_triples(const Context& context, const Digits& digits, int64_t frame, const TripleSums& sums);

void count_digits(const Context& context, const Digits& digits, const Accumulators& pads);

/// Clusters without a pad, charges and widths add nothing. Where `gains` is empty it is left out, and `rows`
/// too.
void sum_charges(const Context& context, const SeenTracks& seen, float mip_dedx, const ChargeSums& sums);

/// Returns how deep in the gas z = 0 seems, as a share of the drift, if the frame is triggered and has the
/// tracks to tell. Waits.
std::optional<float> sum_drift_ends(const Context& context, const SeenTracks& seen,
                                    const Accumulators& at_pads);

void sum_trends(const Context& context, const SeenTracks& seen, const Accumulators& trends);

/// Returns the number of tracks that it took. Waits.
int64_t sum_equations(const Context& context, const SeenTracks& seen, const SurveyPlan& plan,
                      Span<double> equations);

void sum_errors(const Context& context, const SeenTracks& seen, const Accumulators& errors);

/// How many of a track's first hits are left out. Space charge draws electrons away from the first rows, and
/// a track that is followed on into those takes a few hits by chance. They lie where the map so far expects
/// them, and would keep it from changing.
KOKKOS_INLINE_FUNCTION int doubtful_hits(const Geometry& geometry) {
  constexpr int rows_for_each = 25;
  return geometry.n_rows / rows_for_each;
}

inline bool has_shapes(const Clusters& clusters) {
  return !clusters.pad.empty() && !clusters.q_tot.empty() && !clusters.sigma_pad.empty() &&
         !clusters.sigma_time.empty() && !clusters.flags.empty();
}

}  // namespace driftline::calibration
