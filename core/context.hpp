#pragma once

#include "core/geometry.hpp"
#include "core/settings.hpp"

namespace driftline {

/// What every stage is given besides its tables.
struct Context {
  Exec exec;
  Pool& pool;  ///< For working space.
  const Detector& detector;
  Geometry geometry;
  Settings settings;
  FrameInfo frame;
};

}  // namespace driftline
