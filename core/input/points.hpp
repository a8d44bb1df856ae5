// The input of a TPC of modules: hits that belong to no row, and digits by channel.
#pragma once

#include <map>

#include "core/detector/calibration.hpp"
#include "core/input/listed.hpp"

namespace driftline {

struct ListedSample {
  uint32_t line;
  double channel, time, adc;
  std::optional<double> particle;
};

/// Both throw a `Stray`, or another Error for a value that cannot be. A hit's sector and row are passed over.
void add_point(const Detector& detector, const ListedHit& hit, HostPoints& points);
void add_sample(const Detector& detector, const ListedSample& sample, HostChannelDigits& digits);

/// The frames of what those have collected. An Error for a digit that is there twice calls its lines `lines`.
Frame frame_of_points(HostPoints points);
Frame frame_of_samples(const HostChannelDigits& digits, const char* lines);

/// Throws an Error that names the fault in such tables, or in their tracks.
void validate_points(const Frame& frame, const Detector& detector);

/// Adds up the validated digits of empty events.
class PedestalSums {
 public:
  void add(const HostChannelDigits& digits);
  Pedestals pedestals() const;

 private:
  struct Sums {
    double count = 0, sum = 0, squares = 0;
  };
  std::map<uint32_t, Sums> channels_;
};

}  // namespace driftline
