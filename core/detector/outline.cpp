#include "core/detector/outline.hpp"

#include <algorithm>
#include <cmath>

namespace driftline {
namespace {

class Lines {
 public:
  /// A closed one, in a plane of that z.
  void add_loop(const std::vector<Planar>& corners, double z) {
    for (const Planar corner : corners) add(corner, z);
    add(corners.front(), z);
    lift_pen();
  }

  void add_along_z(Planar place, double from, double to) {
    add(place, from);
    add(place, to);
    lift_pen();
  }

  void add_line(const std::vector<Vec>& places) {
    for (const Vec place : places) add({place.x, place.y}, place.z);
    lift_pen();
  }

  std::vector<float> points;

 private:
  void add(Planar place, double z) {
    for (const double value : {place.real(), place.imag(), z}) points.push_back(static_cast<float>(value));
  }
  void lift_pen() { add({NAN, NAN}, NAN); }
};

/// Each sector's pads on both end caps, and a line between their outer corners.
std::vector<float> outline_of_tpc(const Detector& detector) {
  const int steps = detector.circular ? 8 : 1;
  const double length = detector.drift_length;
  Lines lines;
  for (int sector = 0; sector < detector.sectors_per_side; ++sector) {
    const auto on_row = [&](int row, int step) {
      const double pad = static_cast<double>(step) / steps * detector.rows[row].n_pads - 0.5;
      return detector.place_of(sector, row, pad) * std::polar(1.0, detector.alpha(sector));
    };
    std::vector<Planar> corners;
    for (int step = 0; step <= steps; ++step) corners.push_back(on_row(0, step));
    for (int step = steps; step >= 0; --step) corners.push_back(on_row(detector.n_rows() - 1, step));
    for (const double z : {-length, length}) lines.add_loop(corners, z);
    lines.add_along_z(corners.back(), -length, length);
  }
  return lines.points;
}

/// The two cylinders between which the tubes lie.
std::vector<float> outline_of_straws(const Tubes& tubes) {
  constexpr int n_corners = 48;
  constexpr int corners_per_rib = 8;
  double inner = INFINITY;
  double outer = 0;
  double front = INFINITY;
  double back = -INFINITY;
  for (const Tube& tube : tubes) {
    inner = std::min(inner, std::hypot(tube.centre[0], tube.centre[1]));
    outer = std::max(outer, std::hypot(tube.centre[0], tube.centre[1]));
    front = std::min(front, tube.centre[2] - tube.half_length);
    back = std::max(back, tube.centre[2] + tube.half_length);
  }
  Lines lines;
  for (const double radius : {inner, outer}) {
    std::vector<Planar> circle(n_corners);
    for (int i = 0; i < n_corners; ++i) circle[i] = std::polar(radius, 2 * M_PI * i / n_corners);
    for (const double z : {front, back}) lines.add_loop(circle, z);
    for (int i = 0; i < n_corners; i += corners_per_rib) lines.add_along_z(circle[i], front, back);
  }
  return lines.points;
}

/// A module's corners in its plane. It is round if its ring is what bounds it.
std::vector<std::vector<Vec>> edges_of(const Module& module) {
  constexpr int n_round = 48;
  const auto circle = [](float radius) {
    std::vector<Vec> corners(n_round);
    for (int i = 0; i < n_round; ++i) {
      const std::complex<float> place = std::polar(radius, static_cast<float>(2 * M_PI * i / n_round));
      corners[i] = {place.real(), place.imag(), 0};
    }
    return corners;
  };
  const std::vector<Vec> rectangle{{module.low_u, module.low_v, 0},
                                   {module.high_u, module.low_v, 0},
                                   {module.high_u, module.high_v, 0},
                                   {module.low_u, module.high_v, 0}};
  if (std::any_of(rectangle.begin(), rectangle.end(),
                  [&](Vec corner) { return length_of(corner) <= 1.2F * module.outer_radius; }))
    return {rectangle};
  if (module.inner_radius > 0) return {circle(module.outer_radius), circle(module.inner_radius)};
  return {circle(module.outer_radius)};
}

/// Each module's pad plane and cathode, and lines between them.
std::vector<float> outline_of_modules(const std::vector<Module>& modules) {
  Lines lines;
  for (const Module& module : modules) {
    for (const std::vector<Vec>& corners : edges_of(module)) {
      const auto at = [&](size_t i, float drift) {
        return module.to_global(corners[i % corners.size()] + Vec{0, 0, drift});
      };
      for (const float drift : {0.0F, module.drift_length}) {
        std::vector<Vec> loop(corners.size() + 1);
        for (size_t i = 0; i < loop.size(); ++i) loop[i] = at(i, drift);
        lines.add_line(loop);
      }
      for (size_t i = 0; i < corners.size(); i += corners.size() / 4)
        lines.add_line({at(i, 0), at(i, module.drift_length)});
    }
  }
  return lines.points;
}

}  // namespace

std::vector<float> outline_of(const Detector& detector) {
  if (detector.chamber) return outline_of_modules(detector.chamber->modules);
  return detector.has_straws() ? outline_of_straws(detector.tubes) : outline_of_tpc(detector);
}

std::vector<float> wires_of(const Detector& detector) {
  std::vector<float> wires;
  for (const Tube& tube : detector.tubes) {
    const auto& [x, y, z] = tube.centre;
    const auto& [dx, dy, dz] = tube.direction;
    for (const double value : {static_cast<double>(tube.number), x, y, z, dx, dy, dz, tube.half_length})
      wires.push_back(static_cast<float>(value));
  }
  return wires;
}

}  // namespace driftline
