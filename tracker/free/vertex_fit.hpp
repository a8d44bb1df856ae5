// The point nearest to the ends of some tracks, by weighted least squares. Near that point each track is a
// line, which fixes the two directions across it. A target counts as one more measurement.
#pragma once

#include "tracker/free/moments.hpp"
#include "tracker/free/steps.hpp"

namespace driftline::tracker::free {

/// A chamber's, with z along the drift.
struct KnownTarget {
  bool exists;
  Vec position, weight;

  explicit KnownTarget(const Chamber& chamber) : exists(chamber.target.has_value()), position{}, weight{} {
    if (!chamber.target) return;
    position = axis_to_z(chamber.target->position, chamber.axis);
    const Vec size = axis_to_z(chamber.target->size, chamber.axis);
    weight = {1 / (size.x * size.x), 1 / (size.y * size.y), 1 / (size.z * size.z)};
  }

  KOKKOS_FUNCTION float chi2(Vec place) const {
    const Vec off = place - position;
    return off.x * off.x * weight.x + off.y * off.y * weight.y + off.z * off.z * weight.z;
  }
};

/// Where an end passes nearest a point.
struct Approach {
  float path;
  Road road;
  Road::Offset miss;
  float chi2;

  /// `slack` is added to the end's variances, as a fraction of those of the hits.
  KOKKOS_FUNCTION Approach(const End& end, Vec point, const Scales& scales, float slack)
      : path(end.helix.path_to(point)),
        road(road_of(end, path, scales, slack)),
        miss(road.offset_of(point)),
        chi2(road.chi2(miss)) {}

 private:
  KOKKOS_FUNCTION static Road road_of(const End& end, float path, const Scales& scales, float slack) {
    const Helix there = end.helix.at(path);
    const Pair error = end.variances_at(path);
    const Pair width = scales.variances(there);
    return {there,
            Across(there.direction),
            {error.level + slack * width.level, error.steep + slack * width.steep}};
  }
};

/// One round of the fit, which starts from a guess.
class VertexFit {
 public:
  /// Tracks that are parallel leave it free along them. There it stays within about `leash` of the guess.
  KOKKOS_FUNCTION VertexFit(Vec guess, float leash) : guess_(guess) {
    const float weight = 1 / (leash * leash);
    matrix_ = {weight, weight, weight, 0, 0, 0};
  }

  KOKKOS_FUNCTION void add(const KnownTarget& target) {
    const Vec& weight = target.weight;
    const Vec off = target.position - guess_;
    matrix_.add({weight.x, weight.y, weight.z, 0, 0, 0});
    pull_ = pull_ + Vec{weight.x * off.x, weight.y * off.y, weight.z * off.z};
  }

  KOKKOS_FUNCTION void add(const Approach& track, float weight) {
    const Road& road = track.road;
    matrix_.add_outer(road.across.level, weight * road.weight.level);
    matrix_.add_outer(road.across.steep, weight * road.weight.steep);
    pull_ = pull_ - (weight * road.weight.level * track.miss.level) * road.across.level -
            (weight * road.weight.steep * track.miss.steep) * road.across.steep;
  }

  /// By Cramer's rule, in doubles, since the weights may differ by many orders.
  KOKKOS_FUNCTION Vec solve() const {
    const double xx = matrix_.xx;
    const double yy = matrix_.yy;
    const double zz = matrix_.zz;
    const double xy = matrix_.xy;
    const double xz = matrix_.xz;
    const double yz = matrix_.yz;
    const double minors[3][3] = {{yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy},
                                 {xz * yz - xy * zz, xx * zz - xz * xz, xy * xz - xx * yz},
                                 {xy * yz - xz * yy, xy * xz - xx * yz, xx * yy - xy * xy}};
    const double determinant = xx * minors[0][0] + xy * minors[0][1] + xz * minors[0][2];
    if (!(determinant > 0)) return guess_;
    const auto shift = [&](const double(&row)[3]) {
      return static_cast<float>((row[0] * pull_.x + row[1] * pull_.y + row[2] * pull_.z) / determinant);
    };
    return guess_ + Vec{shift(minors[0]), shift(minors[1]), shift(minors[2])};
  }

 private:
  Vec guess_, pull_{};
  Symmetric matrix_{};
};

}  // namespace driftline::tracker::free
