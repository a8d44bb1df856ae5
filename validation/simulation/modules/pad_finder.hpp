// Which pad of a chamber lies at a place.
#pragma once

#include "core/detector/chamber.hpp"

namespace driftline::validation {

class PadFinder {
 public:
  explicit PadFinder(const Chamber& chamber);

  /// The channel of the pad whose centre is nearest a place in a module's plane. None between pads that lie
  /// apart. A table does not give its pads' shapes, so they reach a little beyond their width and height.
  std::optional<uint32_t> channel_at(size_t module, double u, double v) const;

 private:
  struct Plane {
    std::vector<PadStrip> strips;  ///< By rising level.
    double tallest = 0;
  };
  std::vector<Plane> planes_;
};

}  // namespace driftline::validation
