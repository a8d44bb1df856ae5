#pragma once

#include <random>

namespace driftline::validation {

class Random {
 public:
  Random(uint32_t seed, uint32_t stream) {
    std::seed_seq seeds{seed, stream};
    engine_.seed(seeds);
  }

  /// Above 0 and below 1.
  double flat() { return (static_cast<double>(engine_() >> 12) + 0.5) * 0x1p-52; }
  double gauss() { return gauss_(engine_); }
  double exponential() { return -std::log(flat()); }

 private:
  std::mt19937_64 engine_;
  std::normal_distribution<double> gauss_;
};

}  // namespace driftline::validation
