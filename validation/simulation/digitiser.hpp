// From a particle's steps to digits: ionisation, diffusion, pad response, shaping, noise and threshold.
#pragma once

#include <optional>

#include "core/tables/frame.hpp"
#include "validation/simulation/transport.hpp"

namespace driftline::validation {

/// Where a point of the gas seems to be, in the frame of the sector that reads it out.
struct SectorPoint {
  int sector;
  Transverse local;
  double drift;  ///< cm
};

class Digitiser {
 public:
  Digitiser(const TrueDetector& detector, int64_t n_time_bins);

  /// Adds a particle's signal. Returns the number of rows in which that alone passes the threshold.
  int add(const std::vector<Step>& steps, double collision_time, int32_t particle, Random& random);

  /// Adds the signal of a highly ionising fragment, which saturates a few pads and dies away slowly.
  void add_saturated(const Particle& at, double collision_time, Random& random);

  /// The particle where it first seems to cross the centre line of a row, if it does.
  std::optional<Particle> first_crossing(const std::vector<Step>& steps) const;

  /// Sums the signals, adds noise and keeps what passes the threshold.
  HostDigits read_out(double noise, Random& random);

 private:
  struct Deposit {
    uint64_t cell;  ///< Rises in the order of a sector's digits.
    float adc;
    int32_t particle;
  };

  SectorPoint locate(const Particle& particle) const;
  int row_at(Transverse local) const;
  double bin_at(double collision_time, double drift) const;
  void drift(const SectorPoint& from, double time, double electrons, Random& random);
  void add_noise_cells(std::vector<Deposit>& deposits, double noise, Random& random) const;

  const TrueDetector& truth_;
  const Detector& detector_;
  int64_t n_time_bins_;
  std::vector<std::vector<Deposit>> own_, all_;  ///< By sector: the present particle's, and everyone's.
};

}  // namespace driftline::validation
