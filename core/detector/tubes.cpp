#include "core/detector/tubes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

#include "core/base/error.hpp"

namespace driftline {
namespace {

void check_tube(const Tube& tube) {
  const double radius = std::hypot(tube.centre[0], tube.centre[1]);
  if (!(radius >= 1 && radius <= 1000 && std::fabs(tube.centre[2]) <= 1000))
    throw Error("tube {} does not lie from 1 to 1000 cm from the beam line and the target", tube.number);
  if (!(tube.half_length > 0 && tube.half_length <= 1000))
    throw Error("tube {} has half_length {}, not from 0 to 1000 cm", tube.number, tube.half_length);
  const auto [dx, dy, dz] = tube.direction;
  if (!(dz > std::cos(15 * (M_PI / 180)) && std::fabs(std::hypot(dx, dy, dz) - 1) < 1e-3))
    throw Error("the direction of tube {} is not a unit vector within 15 degrees of the z axis", tube.number);
  if (tube.layer < 0 || tube.layer >= max_straw_layers)
    throw Error("tube {} is in layer {}, not from 0 to {}", tube.number, tube.layer, max_straw_layers - 1);
}

}  // namespace

bool Tube::skewed() const { return direction[2] < std::cos(0.3 * (M_PI / 180)); }

void check_tubes(const Tubes& tubes) {
  if (tubes.empty()) throw Error("it has no tubes");
  int before = 0;
  for (const Tube& tube : tubes) {
    if (tube.number < 1 || tube.number > max_tubes)
      throw Error("a tube has the number {}, not from 1 to {}", tube.number, max_tubes);
    if (tube.number <= before) throw Error("tube {} is given twice, or out of order", tube.number);
    before = tube.number;
    check_tube(tube);
  }
  const TubeOrder sorted(tubes);
  double radius_before = 0;
  int n_axial = 0;
  for (size_t layer = 0; layer + 1 < sorted.layer_starts.size(); ++layer) {
    const int begin = sorted.layer_starts[layer];
    const int end = sorted.layer_starts[layer + 1];
    if (begin == end) throw Error("layer {} has no tubes; layers count from 0 without gaps", layer);
    double radius = INFINITY;
    for (int i = begin; i < end; ++i) {
      const Tube& tube = tubes[sorted.order[i]];
      const Tube& next = tubes[sorted.order[i + 1 < end ? i + 1 : begin]];
      if (tube.skewed() != next.skewed()) throw Error("layer {} has both axial and skewed tubes", layer);
      const double apart = std::hypot(tube.centre[0] - next.centre[0], tube.centre[1] - next.centre[1],
                                      tube.skewed() ? tube.centre[2] - next.centre[2] : 0);
      if (end - begin > 1 && apart <= sorted.pitch / 4)
        throw Error("tubes {} and {} lie in one place", tube.number, next.number);
      radius = std::min(radius, std::hypot(tube.centre[0], tube.centre[1]));
    }
    if (radius < radius_before + sorted.pitch / 4)
      throw Error("layer {} does not lie outside layer {}; they count from the beam outwards", layer,
                  layer - 1);
    radius_before = radius;
    n_axial += tubes[sorted.order[begin]].skewed() ? 0 : 1;
  }
  if (n_axial < 3) throw Error("it has {} axial layers, and a circle needs 3", n_axial);
  if (sorted.pitch < 0.1 || sorted.pitch > 5)
    throw Error("its wires are {:g} apart, not from 0.1 to 5; are the lengths in cm?", sorted.pitch);
}

bool same_layout(const Tubes& a, const Tubes& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](const Tube& one, const Tube& other) {
    const double z = one.centre[2];
    return one.number == other.number && one.layer == other.layer &&
           std::hypot(one.centre[0] - other.at(0, z), one.centre[1] - other.at(1, z)) < 0.2;
  });
}

TubeOrder::TubeOrder(const Tubes& tubes) : order(tubes.size()) {
  for (const Tube& tube : tubes) middle_z += tube.centre[2] / static_cast<double>(tubes.size());
  std::vector<double> angles(tubes.size());
  std::transform(tubes.begin(), tubes.end(), angles.begin(), [&](const Tube& tube) {
    return M_PI + std::atan2(-tube.at(1, middle_z), -tube.at(0, middle_z));
  });
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::tie(tubes[a].layer, angles[a], a) < std::tie(tubes[b].layer, angles[b], b);
  });
  std::vector<double> steps;
  for (int i = 0; i < static_cast<int>(order.size()); ++i) {
    const Tube& tube = tubes[order[i]];
    azimuths.push_back(angles[order[i]]);
    if (static_cast<int>(layer_starts.size()) > tube.layer && !tube.skewed()) {
      const Tube& before = tubes[order[i - 1]];
      steps.push_back(std::hypot(tube.centre[0] - before.centre[0], tube.centre[1] - before.centre[1]));
    }
    layer_starts.resize(tube.layer + 1, i);
  }
  layer_starts.push_back(static_cast<int>(order.size()));
  std::sort(steps.begin(), steps.end());
  if (!steps.empty()) pitch = steps[steps.size() / 2];
}

}  // namespace driftline
