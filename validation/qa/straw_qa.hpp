// Comparison of straw tracks with the truth. docs/straws.md gives the definitions.
#pragma once

#include "core/detector/tubes.hpp"
#include "core/tables/frame.hpp"
#include "validation/qa/score_sheet.hpp"

namespace driftline::validation {

/// Its residuals are those of phi, tan(lambda), time0 and, as a fraction, q/pT.
class StrawQa : public ScoreSheet {
 public:
  explicit StrawQa(const Tubes& tubes);

  /// `truth` has labelled hits, particles and collisions, and `result` has tracks.
  void add(const Frame& truth, const Frame& result);

 private:
  std::vector<uint8_t> layer_of_number_;
  int min_layers_;
};

}  // namespace driftline::validation
