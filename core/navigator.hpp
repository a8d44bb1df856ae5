// Moves a track from row to row and from sector to sector, and compares it with hits. The tracker and the
// merger are both written in these terms.
#pragma once

#include "core/hits.hpp"
#include "core/medium.hpp"

namespace driftline {

/// What a track's inclination does to its clusters in a row.
struct Slopes {
  float y, z;          ///< dy/dx and dz/dx.
  float var_y, var_z;  ///< The added variance.
};

struct Match {
  HitIndex hit = no_hit;
  float score = 0;  ///< The log-likelihood that the track made the hit, against chance.
  RowPoint point{};
};

struct Reach {
  int row;  ///< Where the score was highest; -1 if it never rose.
  float score;
};

/// No hit further off than this is considered, however empty its surroundings.
inline constexpr float search_chi2 = 18;

/// The gas's effect is worked out anew at every eighth row.
inline constexpr int material_rows = 8;

inline constexpr float log_two_pi = 1.8379F;

struct Navigator {
  Geometry geometry;
  Hits hits;
  Medium medium;
  float max_sin;
  float angular;
  float log_found, log_missed;  ///< Of the chances that a live row has a hit or none.
  float give_up;

  /// Turns the pose into the frame of an adjacent sector.
  KOKKOS_FORCEINLINE_FUNCTION bool cross_edge(Pose& pose, int step) const {
    if (!rotate(pose.state, geometry.cos_sector, static_cast<float>(step) * geometry.sin_sector, max_sin))
      return false;
    pose.sector = geometry.neighbour(pose.sector, step);
    return true;
  }

  /// Moves to a row of the same sector.
  KOKKOS_FORCEINLINE_FUNCTION bool move_within(Pose& pose, const Material<float>& material, int row) const {
    return propagate(pose.state, geometry.rows[row].x, medium.bend, material, max_sin);
  }

  /// Moves to a row, in whichever sector the track meets it.
  KOKKOS_FORCEINLINE_FUNCTION bool move(Pose& pose, const Material<float>& material, int row) const {
    for (int attempt = 0; attempt < 2; ++attempt) {
      if (!move_within(pose, material, row)) return false;
      if (attempt == 1 || math::fabs(pose.state.y) <= pose.state.x * geometry.tan_half_sector) break;
      if (!cross_edge(pose, pose.state.y > 0 ? 1 : -1)) return false;
    }
    return true;
  }

  /// Turns the pose into the frame of any sector, on either side.
  KOKKOS_FUNCTION bool enter(Pose& pose, int sector) const {
    const float angle = geometry.alpha(sector) - geometry.alpha(pose.sector);
    if (angle != 0 && !rotate(pose.state, math::cos(angle), math::sin(angle), max_sin)) return false;
    pose.sector = sector;
    return true;
  }

  /// Moves to the row and sector of a hit.
  KOKKOS_FORCEINLINE_FUNCTION bool move_to_hit(Pose& pose, const Material<float>& material, int row,
                                               HitIndex hit) const {
    if (!hits.in_sector(hit, pose.sector) && !enter(pose, hits.sector_of(hit, geometry.n_sectors())))
      return false;
    return move_within(pose, material, row);
  }

  KOKKOS_FORCEINLINE_FUNCTION Slopes slopes(const TrackState& state, int row) const {
    const float secant = 1 / math::sqrt(math::max(1 - math::square(state.sin_phi), 1e-3F));
    const float y = state.sin_phi * secant;
    const float z = state.tan_lambda * secant;
    const float scale = angular * math::square(geometry.rows[row].pad_height);
    return {y, z, scale * y * y, scale * z * z};
  }

  /// A hit as a measurement of the track on the row's centre line.
  KOKKOS_FORCEINLINE_FUNCTION RowPoint measure(const Pose& pose, const Slopes& slopes, HitIndex index) const {
    const Hit hit = hits.hit[index];
    RowPoint point{hits.y(hit), geometry.z_of(pose.sector, hit.time, pose.origin),
                   math::square(static_cast<float>(hit.error_y) * hits.cm_per_error) + slopes.var_y,
                   math::square(static_cast<float>(hit.error_z) * hits.cm_per_error) + slopes.var_z};
    if (!hits.off_row.empty()) {
      point.y -= slopes.y * hits.off_row[index];
      point.z -= slopes.z * hits.off_row[index];
    }
    return point;
  }

  /// The score of finding no hit: no mark against a track that passes beside the pads.
  KOKKOS_FORCEINLINE_FUNCTION float miss_score(const RowPoint& expected, int row) const {
    const Row& pads = geometry.rows[row];
    const bool live = math::fabs(expected.y) + pads.pad_width + math::sqrt(expected.var_y) < pads.half_width;
    return live ? log_missed : 0.05F * log_missed;
  }

  /// The likeliest hit near an expected position, or `no_hit` if none is within `max_chi2`.
  KOKKOS_FORCEINLINE_FUNCTION Match search(const Pose& pose, int row, const RowPoint& expected,
                                           float max_chi2) const {
    const Slopes inclination = slopes(pose.state, row);
    const float poor = math::square(64 * hits.cm_per_error);  // The variance of a poor cluster.
    const float reach_y = math::sqrt(max_chi2 * (expected.var_y + inclination.var_y + poor));
    const Ticks reach_time =
        geometry.ticks(math::sqrt(max_chi2 * (expected.var_z + inclination.var_z + poor)));
    const Ticks time = geometry.time_of(pose.sector, expected.z, pose.origin);
    const Range window = hits.in_window(pose.sector, row, time - reach_time, time + reach_time);

    Match best;
    float least_cost = 1e30F;
    for (HitIndex hit = window.begin; hit < window.end; ++hit) {
      if (math::fabs(hits.y(hits.hit[hit]) - expected.y) > reach_y) continue;
      if (hits.hit[hit].time < time - reach_time || hits.hit[hit].time > time + reach_time) continue;
      const RowPoint point = measure(pose, inclination, hit);
      const float chi2 = chi2_between(point, expected);
      const float cost =
          chi2 + math::rough_log((point.var_y + expected.var_y) * (point.var_z + expected.var_z));
      if (!(chi2 < max_chi2 && cost < least_cost)) continue;
      least_cost = cost;
      best.hit = hit;
      best.point = point;
    }
    if (best.hit != no_hit) {
      best.score = log_found - 0.5F * least_cost - log_two_pi - hits.log_density(best.hit);
    }
    return best;
  }

  /// Takes the likeliest hit of each row until the score has fallen too far. Leaves the pose where the
  /// score was highest, which cuts off what was picked up by chance past the track's end.
  KOKKOS_FORCEINLINE_FUNCTION Reach follow(Pose& best, int first_row, int step, const Path& path) const {
    Pose pose = best;
    Reach reach{-1, 0};
    float score = 0;
    Material<float> material = medium.material(pose.state);
    for (int row = first_row; row >= 0 && row < geometry.n_rows; row += step) {
      if (row % material_rows == 0) material = medium.material(pose.state);
      if (!move(pose, material, row)) break;
      const RowPoint expected = position(pose.state);
      const Match match = search(pose, row, expected, search_chi2);
      const float miss = miss_score(expected, row);
      if (match.hit != no_hit && match.score > miss) {
        filter(pose.state, match.point);
        path[row] = match.hit;
        score += match.score;
        if (score > reach.score) {
          reach = {row, score};
          best = pose;
        }
      } else {
        path[row] = no_hit;
        score += miss;
      }
      if (!(score > reach.score - give_up)) break;
    }
    return reach;
  }

  /// Filters a path's hits from one end to the other, outwards (step 1) or inwards (step -1). A hit that
  /// the track cannot reach is passed over. Returns the number of hits used.
  KOKKOS_FORCEINLINE_FUNCTION int refit(Pose& pose, const Path& path, int step) const {
    const Material<float> material = medium.material(pose.state);
    int n_used = 0;
    for (int i = 0; i < path.hits.size(); ++i) {
      const int row = step > 0 ? path.first_row + i : path.last_row() - i;
      if (path[row] == no_hit || !move_to_hit(pose, material, row, path[row])) continue;
      if (n_used++ == 0) forget(pose.state);
      filter(pose.state, measure(pose, slopes(pose.state, row), path[row]));
    }
    return n_used;
  }

  /// The Kalman update, kept from turning the track past the steepest angle that can be followed.
  KOKKOS_FORCEINLINE_FUNCTION float filter(TrackState& state, const RowPoint& point) const {
    const float chi2 = update(state, point);
    state.sin_phi = math::clamp(state.sin_phi, -0.9999F * max_sin, 0.9999F * max_sin);
    return chi2;
  }
};

inline Navigator make_navigator(const Context& context, const Hits& hits, float max_sin) {
  const float efficiency = context.settings.tracker.hit_efficiency;
  return {context.geometry,
          hits,
          make_medium(context),
          max_sin,
          context.settings.errors.angular,
          std::log(efficiency),
          std::log(1 - efficiency),
          context.settings.tracker.give_up};
}

}  // namespace driftline
