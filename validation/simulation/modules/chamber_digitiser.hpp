// From ionisation to the digits of a TPC of modules.
#pragma once

#include <map>

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"
#include "validation/simulation/modules/pad_finder.hpp"
#include "validation/simulation/random.hpp"

namespace driftline::validation {

class ChamberDigitiser {
 public:
  ChamberDigitiser(const Detector& detector, const PadFinder& pads) : detector_(detector), pads_(pads) {}

  /// So many electrons, freed evenly between two places.
  void add(Vec from, Vec to, double electrons, int32_t particle, Random& random);

  /// The samples that pass the threshold, with noise. Each is labelled with the particle that gave it most.
  HostChannelDigits read_out(Random& random) const;

 private:
  /// What has reached a channel in a time bin. Particles come one after the other.
  struct Sample {
    double total = 0, of_latest = 0, of_largest = 0;
    int32_t latest = no_particle, largest = no_particle;
  };

  void add_pulse(uint32_t channel, double bin, double charge, int32_t particle);

  const Detector& detector_;
  const PadFinder& pads_;
  std::map<std::pair<uint32_t, uint32_t>, Sample> samples_;
};

}  // namespace driftline::validation
