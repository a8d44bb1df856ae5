// Events in a TPC of modules. Of the reconstruction it shares only the description.
#pragma once

#include "validation/simulation/modules/pad_finder.hpp"
#include "validation/simulation/simulate.hpp"

namespace driftline::validation {

/// What a particle from a target outside the gas needs to cross the modules without turning far. Otherwise 0.
double rigidity_to_cross(const Chamber& chamber, double bz);

class ChamberSimulation {
 public:
  /// It refers to the detector. Of `simulation` it takes the numbers of collisions and particles, the field,
  /// the seed, and `min_pt` and `mean_pt` as the spectrum of p/q. Throws an Error if there are no pads.
  ChamberSimulation(const Detector& detector, const Simulation& simulation);

  /// Digits by channel, particles and collisions of the event with this number. The particles are cosmic rays
  /// if the description says which way is down. Otherwise they leave its target, or any point in the gas,
  /// evenly in all directions. From outside the gas, each is aimed at a point in it.
  Frame event(int number) const;

 private:
  struct Ray {
    Vec place, direction;
    float aimed_over = 0;  ///< The distance to a point that it is to pass, in spite of the field.
  };

  bool is_in_gas(Vec place) const;
  Vec draw_place(Random& random) const;
  Vec draw_vertex(Random& random) const;
  Ray draw_ray(Vec vertex, Random& random) const;

  const Detector& detector_;
  const Chamber& chamber_;
  Simulation simulation_;
  PadFinder pads_;
  Vec centre_{};  ///< Of a ball that holds the gas and the target.
  float radius_ = 0;
};

}  // namespace driftline::validation
