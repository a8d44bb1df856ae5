// Comparison of the free finder's tracks with the truth. docs/any-tpc.md gives the definitions.
#pragma once

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"
#include "validation/qa/score_sheet.hpp"

namespace driftline::validation {

/// pT and the angles are taken about the drift axis. Its residuals are those of the azimuth, the dip, the
/// vertex along the flight and, as a fraction, q/p.
class FreeQa : public ScoreSheet {
 public:
  explicit FreeQa(const Chamber& chamber);

  /// `truth` has labelled points or digits, and perhaps particles. `result` has points and tracks.
  void add(const Frame& truth, const Frame& result);

 private:
  Place place_along(Vec direction, double momentum) const;
  std::array<float, n_residuals> residuals_of(const HostParticles& truth, size_t particle,
                                              const Frame& result, size_t track) const;

  int axis_;
};

}  // namespace driftline::validation
