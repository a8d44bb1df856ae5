// Comparison of TRD matches with the truth. docs/trd.md gives the definitions.
#pragma once

#include <vector>

#include "core/tables/frame.hpp"

namespace driftline::validation {

class TrdQa {
 public:
  /// `owners` has the particle of each track that is judged, and `no_particle` for the others.
  void add(const Frame& truth, const Frame& result, const std::vector<int32_t>& owners);

  bool empty() const { return entries_.empty(); }

  struct Figures {
    int matchable = 0;  ///< Tracks whose particle has four tracklets or more.
    int found = 0;      ///< Those of them that are matched.
    int matched = 0, wrong = 0, impure = 0;
  };
  /// For true pT above `low`, up to `high`.
  Figures sum(double low, double high) const;

 private:
  struct Entry {
    double pt;
    int own, right, taken;  ///< Tracklets: its particle's, those of them that it has, and all that it has.
  };
  std::vector<Entry> entries_;
};

}  // namespace driftline::validation
