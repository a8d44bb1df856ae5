// A coarse model of a track's last fit: the same filter, over a few of its hits, each of which stands for its
// neighbours. It moves no parameter, and only follows the errors, with all fifteen terms. That tells two
// things that the fit itself does not keep:
//
//   - how the errors of the bending plane go with those along the drift;
//   - how the parameters would change if the track lay 1 cm further from the central electrode. Its hits
//     would then have been distorted otherwise, and the model passes that difference through the filter.
#pragma once

#include "core/track/beam.hpp"
#include "core/track/full_covariance.hpp"
#include "core/track/walk.hpp"

namespace driftline::merger {

struct FitModel {
  Navigator navigator;
  float resolution_y, resolution_z;

  /// Correlations need few, and each costs as much as eight rows of a fit in lanes.
  static constexpr int n_samples = 6;

  /// For the end that a fit in this direction stops at. The matrix has the terms of `fitted`. Its `change` is
  /// for that 1 cm, as a mean over `reach` cm to either side.
  KOKKOS_FUNCTION FullCovariance operator()(const WorkingTrack& track, Direction direction,
                                            const Covariance<float>& fitted, float reach) const {
    const bool inwards = direction == Direction::inwards;
    const LocalState& end = inwards ? track.inner : track.outer;
    LocalState local = with_origin(navigator.geometry, inwards ? track.outer : track.inner, end.origin);
    const Material<float> material = navigator.medium.material(local.state);
    reset_covariance(local.state);
    FullCovariance full = FullCovariance::of(local.state.cov);
    const float share = static_cast<float>(n_samples) / static_cast<float>(track.n_hits);
    const auto n_rows = static_cast<int>(track.path.hits.size());
    int n_taken = 0;
    for (int sample = 0; sample < n_samples; ++sample) {
      // The middle of its stretch.
      int k = n_rows * (2 * (inwards ? n_samples - 1 - sample : sample) + 1) / (2 * n_samples);
      while (k > 0 && track.path.hits[k] == no_hit) --k;
      const HitIndex hit = track.path.hits[k];
      const int row = track.path.first_row + k;
      if (hit == no_hit || !enter(local, full, sector_of(hit, local.sector)) ||
          !move(local, full, material, x_of(hit, row) + local.off_row))
        continue;
      Point<float> measured = distortion_per_cm(local, row, hit, reach);
      measured.var_y = share * math::square(resolution_y);
      measured.var_z = share * math::square(resolution_z);
      full.follow_update(local.state.cov, measured);
      kalman_update(local.state, {local.state.y, local.state.z, measured.var_y, measured.var_z});
      ++n_taken;
    }
    if (enter(local, full, end.sector)) move(local, full, material, end.state.x);
    constexpr int least_samples = 3;  // A helix takes three points.
    const FullCovariance result = full.with_planes(fitted);
    float size = 0;
    for (int k = 0; k < parameter::count; ++k) size += result.terms[k][k] + math::fabs(result.change[k]);
    return n_taken >= least_samples && size < unbounded ? result : FullCovariance::of(fitted);
  }

 private:
  KOKKOS_FUNCTION int sector_of(HitIndex hit, int likely) const {
    const Range own = navigator.hits.sectors[likely];
    return hit >= own.begin && hit < own.end ? likely : navigator.hits.sector_of(hit);
  }

  KOKKOS_FUNCTION float x_of(HitIndex hit, int row) const {
    const Geometry& geometry = navigator.geometry;
    const float level = geometry.rows[row].x;
    return geometry.circular ? geometry.x_at(level, navigator.hits.y(navigator.hits.hit[hit])) : level;
  }

  KOKKOS_FUNCTION bool enter(LocalState& local, FullCovariance& full, int sector) const {
    if (sector == local.sector) return true;
    const Geometry& geometry = navigator.geometry;
    const Rotation by =
        geometry.rotations[geometry.turn(sector) - geometry.turn(local.sector) + geometry.sectors_per_side];
    const TrackState before = local.state;
    if (!rotate(local.state, by.cos, by.sin, navigator.max_sin)) return false;
    full.follow_turn(before, local.state, by.sin, navigator.medium.bend);
    local.sector = sector;
    return true;
  }

  KOKKOS_FUNCTION bool move(LocalState& local, FullCovariance& full, const Material<float>& material,
                            float x) const {
    const TrackState before = local.state;
    if (!propagate(local.state, x, navigator.medium.bend, material, navigator.max_sin)) return false;
    full.follow_step(before, local.state, navigator.medium.bend, material);
    return true;
  }

  /// How far a hit would move across the track, in the y and z of its row.
  KOKKOS_FUNCTION Point<float> distortion_per_cm(const LocalState& local, int row, HitIndex hit,
                                                 float reach) const {
    if (navigator.distortion.map.empty() || reach == 0) return {};
    const Geometry& geometry = navigator.geometry;
    const float z = geometry.z_of(local.sector, navigator.hits.hit[hit].time, local.origin);
    const float depth =
        math::max(math::min(geometry.side(local.sector) * z, geometry.drift_length - reach), reach);
    const auto shift_at = [&](float at) {
      const Vector3<Floats> shift =
          navigator.distortion.at(local.sector, row, geometry.rows[row], local.state.y, at);
      return Vec{lane(shift.x, 0), lane(shift.y, 0), lane(shift.z, 0)};
    };
    const Vec before = shift_at(depth - reach);
    const Vec after = shift_at(depth + reach);
    const Vec slope = (0.5F / reach) * (after - before);
    const float secant = 1 / local.state.cos_phi();
    return {slope.y - slope.x * local.state.sin_phi * secant,
            slope.z - slope.x * local.state.tan_lambda * secant, 0, 0};
  }
};

inline FitModel make_fit_model(const Context& context, const Navigator& navigator) {
  return {navigator, context.detector.resolution_y, context.detector.resolution_z};
}

}  // namespace driftline::merger
