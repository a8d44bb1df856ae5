// Places and directions in space, on the host and in kernels.
#pragma once

#include <cmath>

#include "policies/anywhere.hpp"

namespace driftline {

template <class T>
struct Vector3 {
  T x, y, z;
};

using Vec = Vector3<float>;

DRIFTLINE_ANYWHERE Vec operator+(Vec a, Vec b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
DRIFTLINE_ANYWHERE Vec operator-(Vec a, Vec b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
DRIFTLINE_ANYWHERE Vec operator-(Vec a) { return {-a.x, -a.y, -a.z}; }
DRIFTLINE_ANYWHERE Vec operator*(float factor, Vec a) { return {factor * a.x, factor * a.y, factor * a.z}; }
DRIFTLINE_ANYWHERE float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
DRIFTLINE_ANYWHERE Vec cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
DRIFTLINE_ANYWHERE float length_of(Vec a) { return ::sqrtf(dot(a, a)); }
DRIFTLINE_ANYWHERE Vec unit(Vec a) { return (1 / length_of(a)) * a; }

/// The same vector in a frame whose z is the given axis, 0 for x to 2 for z, and back. Both frames are
/// right-handed.
DRIFTLINE_ANYWHERE Vec axis_to_z(Vec a, int axis) {
  return axis == 0 ? Vec{a.y, a.z, a.x} : axis == 1 ? Vec{a.z, a.x, a.y} : a;
}
DRIFTLINE_ANYWHERE Vec z_to_axis(Vec a, int axis) { return axis_to_z(a, axis == 2 ? 2 : 1 - axis); }

}  // namespace driftline
