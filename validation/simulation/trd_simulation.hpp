// The tracklets that particles leave in the TRD.
#pragma once

#include "core/tables/frame.hpp"
#include "validation/simulation/transport.hpp"

namespace driftline::validation {

class TrdSimulation {
 public:
  /// It has its own random numbers, so the TPC's digits are the same with and without it.
  TrdSimulation(const TrueDetector& detector, double bz, Random random)
      : truth_(detector), bz_(bz), random_(random) {}

  /// Starts a collision. The chambers miss one that comes while they are read out. Times must not fall.
  void trigger(double time);

  /// Takes a particle on from where it has left the TPC.
  void add(Particle particle, int32_t label);

  const HostTrdTracklets& tracklets() const { return tracklets_; }

 private:
  void measure(int sector, int layer, double y, double z, double slope, int32_t label);

  const TrueDetector& truth_;
  double bz_;
  Random random_;
  double trigger_ = -INFINITY;
  bool live_ = false;
  HostTrdTracklets tracklets_;
};

}  // namespace driftline::validation
