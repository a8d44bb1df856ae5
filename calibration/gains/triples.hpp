// What the bulges of adjacent digits (sum_triples.cpp) say of the pads' gains.
#pragma once

#include <array>

#include "calibration/gains/half_sums.hpp"
#include "calibration/sums.hpp"

namespace driftline::calibration {

class Triples {
 public:
  /// Pads whose `gain` is 0 are left out.
  Triples(const Detector& detector, const std::vector<float>& gain, const Sums& sums);

  /// That of the pads' log gains, and its error. Both are 0 without digits.
  double variance() const { return all_.variance(); }
  double variance_error() const { return all_.variance_error(); }

  /// A pad's mean bulge less the usual one is `slopes` times the log gains of it and its neighbours.
  struct Equation {
    std::array<double, 3> slopes;
    double excess, weight;  ///< The second is the inverse of the first's variance.
  };
  /// `line` counts the rows through all sectors.
  Equation of(size_t line, size_t pad) const;

 private:
  struct Half {
    float weight, excess;  ///< Both are sums.
  };
  struct Row {
    double by_own = 0, by_neighbour = 0;
    double precision = 0;  ///< For each unit of weight.
  };

  /// Takes off what the pad's like in the other sectors has, and then what its row has.
  void take_usual_off(const Detector& detector, int row);
  Half& half(size_t line, size_t pad, size_t which) { return halves_[2 * (line * max_pads_ + pad) + which]; }

  size_t max_pads_;
  std::vector<Half> halves_;
  std::vector<Row> rows_;
  HalfSums all_;
};

}  // namespace driftline::calibration
