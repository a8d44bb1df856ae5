// Pads that were each measured twice, in two halves of the data. The halves share only the gains. So the mean
// of their product tells the spread of those, and their difference tells the noise.
#pragma once

#include <cmath>

namespace driftline::calibration {

class HalfSums {
 public:
  /// Each half has a weight and a weighted sum. The variance of their ratio follows that of the log gains by
  /// `sensitivity`.
  void add(double weight_a, double sum_a, double weight_b, double sum_b, double sensitivity) {
    if (weight_a == 0 || weight_b == 0) return;
    noise_ += std::pow((sum_a * weight_b - sum_b * weight_a) / (weight_a + weight_b), 2);
    weight_ += weight_a * weight_b / (weight_a + weight_b);
    products_ += sum_a * sum_b;
    squares_ += std::pow(sum_a * sum_b, 2);
    for_unit_variance_ += weight_a * weight_b * sensitivity;
  }

  /// Of the log gains, with its error. Both are 0 without data.
  double variance() const { return for_unit_variance_ > 0 ? products_ / for_unit_variance_ : 0; }
  double variance_error() const {
    return for_unit_variance_ > 0 ? std::sqrt(squares_) / for_unit_variance_ : 0;
  }

  /// The inverse of a mean's variance, for each unit of weight.
  double precision() const { return noise_ > 0 ? weight_ / noise_ : 0; }

 private:
  double noise_ = 0, weight_ = 0, products_ = 0, squares_ = 0, for_unit_variance_ = 0;
};

}  // namespace driftline::calibration
