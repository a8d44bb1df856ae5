// The shapes that a distortion map is made of, on one side of the central electrode.
//
// A shift has three parts: outwards, round the beam, and away from the electrode. They are given where a
// cluster seems to be. Tracks alone cannot tell all shapes apart, so the shapes say what else is known:
//
//   - The pads and the electrode conduct. So the field across the drift is 0 at both, a sum of sin(n pi t) in
//     the share t of the drift, and the shift that it causes a sum of 1 - cos(n pi t), which is 0 at the
//     pads. The shift along the drift follows the potential, which is a sum of sin(n pi t) too.
//   - What differs from sector to sector is the gradient of a potential, turned by the Lorentz angle.
//
// Each shape is a product of splines, and there are four layers of them: the same at every azimuth, the same
// in every sector, and a fine and a coarse potential. A track meets only those of its own sector and the two
// next to it. So kernels number the shapes in that window, and the solver places each window in the whole
// ring.
#pragma once

#include <cmath>

#include "core/detector/detector.hpp"
#include "policies/anywhere.hpp"

namespace driftline::calibration {

/// The three quadratic B-splines that are not 0 at a place, which counts in intervals.
struct BSplines {
  int first;
  float value[3], slope[3];

  DRIFTLINE_ANYWHERE BSplines(float place, int n_intervals) {
    const auto last = static_cast<float>(n_intervals);
    place = place > 0 ? (place < last ? place : last) : 0;
    first = place < last ? static_cast<int>(place) : n_intervals - 1;
    const float t = place - static_cast<float>(first);
    value[0] = (1 - t) * (1 - t) / 2;
    value[1] = 0.5F + t - t * t;
    value[2] = t * t / 2;
    slope[0] = t - 1;
    slope[1] = 1 - 2 * t;
    slope[2] = t;
  }
};

/// What a shape adds at a place, before the factor of its mode along the drift.
struct ShapeTerm {
  int column, mode;
  float outwards, round, along;
};

/// Columns that run by mode, radius and azimuth.
struct Layer {
  int first, n_modes, n_radii, n_azimuths;

  DRIFTLINE_ANYWHERE constexpr int size() const { return n_modes * n_radii * n_azimuths; }
  DRIFTLINE_ANYWHERE constexpr int end() const { return first + size(); }
  DRIFTLINE_ANYWHERE constexpr int column(int mode, int radius, int azimuth = 0) const {
    return first + (mode * n_radii + radius) * n_azimuths + azimuth;
  }
};

struct MapBasis {
  float inner_wall, log_span;  ///< The radius, and the logarithm of the outer wall's over it.
  float sector_angle, drift_length;
  float omega_tau;  ///< The shift round the beam over that outwards, where the field is radial.

  // The numbers of splines leave about 0.15 mm of a space charge like ALICE's.
  static constexpr int n_modes = 5, n_along_modes = 4, window = 3, fine_steps = 3;
  DRIFTLINE_ANYWHERE static constexpr Layer outwards() { return {0, n_modes, 12, 1}; }
  DRIFTLINE_ANYWHERE static constexpr Layer round() { return {outwards().end(), n_modes, 12, 1}; }
  DRIFTLINE_ANYWHERE static constexpr Layer along() { return {round().end(), n_along_modes, 8, 1}; }
  /// In place of two modes it has the two directions, both with the first mode.
  DRIFTLINE_ANYWHERE static constexpr Layer periodic() { return {along().end(), 2, 6, 11}; }
  /// Not of the map: the beam line's x and y, the g/cm^2 that slow a track inside the first row, and a shift
  /// of all vertices in z, as they were found from these very tracks.
  DRIFTLINE_ANYWHERE static constexpr Layer beam() { return {periodic().end(), 4, 1, 1}; }
  DRIFTLINE_ANYWHERE static constexpr Layer fine() { return {beam().end(), 1, 10, fine_steps * window + 2}; }
  /// It has the second mode.
  DRIFTLINE_ANYWHERE static constexpr Layer coarse() { return {fine().end(), 1, 6, window + 2}; }
  /// The residuals follow the shapes, and zeros fill the last tile.
  DRIFTLINE_ANYWHERE static constexpr int residual() { return coarse().end(); }
  static constexpr int tile = 8, n_columns = 432;

  /// The factors of a mode, at that share of the drift.
  DRIFTLINE_ANYWHERE static float across_drift(int mode, float t) {
    return (1 - ::cosf(turns(mode) * t)) / 2;
  }
  DRIFTLINE_ANYWHERE static float along_drift(int mode, float t) { return ::sinf(turns(mode) * t); }

  /// Calls `visit(ShapeTerm)` for the shapes that are not 0 at a place. `azimuth` is from the middle of its
  /// sector, which lies `step` sectors (-1, 0 or 1) from the middle of the window.
  template <class Visit>
  DRIFTLINE_ANYWHERE void each_term(float radius, float azimuth, int step, const Visit& visit) const {
    const float level = ::logf(radius / inner_wall) / log_span;
    const float across = azimuth / sector_angle + 0.5F;
    const BSplines by_radius = splines(level, outwards().n_radii);
    const BSplines for_along = splines(level, along().n_radii);
    const BSplines for_periodic = splines(level, periodic().n_radii);
    // Straight pieces, as the gap between two sectors makes a corner.
    const auto n_pieces = static_cast<float>(periodic().n_azimuths - 1);
    const float place = across > 0 ? across * n_pieces : 0;
    const int piece = place < n_pieces ? static_cast<int>(place) : periodic().n_azimuths - 2;
    const float part = place - static_cast<float>(piece);
    for (int k = 0; k < 3; ++k) {
      for (int mode = 0; mode < n_modes; ++mode) {
        visit(ShapeTerm{outwards().column(mode, by_radius.first + k), mode, by_radius.value[k], 0, 0});
        visit(ShapeTerm{round().column(mode, by_radius.first + k), mode, 0, by_radius.value[k], 0});
      }
      for (int mode = 0; mode < n_along_modes; ++mode)
        visit(ShapeTerm{along().column(mode, for_along.first + k), mode, 0, 0, for_along.value[k]});
      for (int next = 0; next < 2; ++next) {
        const float value = for_periodic.value[k] * (next == 1 ? part : 1 - part);
        visit(ShapeTerm{periodic().column(0, for_periodic.first + k, piece + next), 0, value, 0, 0});
        visit(ShapeTerm{periodic().column(1, for_periodic.first + k, piece + next), 0, 0, value, 0});
      }
    }
    const float in_window = (across + static_cast<float>(step + 1)) / window;
    gradients(fine(), 0, radius, level, in_window, visit);
    gradients(coarse(), 1, radius, level, in_window, visit);
  }

 private:
  DRIFTLINE_ANYWHERE static float turns(int mode) { return 3.14159265F * static_cast<float>(mode + 1); }

  /// n of them, at a share of their range.
  DRIFTLINE_ANYWHERE static BSplines splines(float share, int n) {
    return {share * static_cast<float>(n - 2), n - 2};
  }

  /// A potential's unit is such that its shifts at the inner wall are about 1 cm.
  template <class Visit>
  DRIFTLINE_ANYWHERE void gradients(Layer layer, int mode, float radius, float level, float in_window,
                                    const Visit& visit) const {
    const BSplines by_radius = splines(level, layer.n_radii);
    const BSplines by_azimuth = splines(in_window, layer.n_azimuths);
    const float scale = inner_wall / radius;
    const float aspect = log_span / static_cast<float>(layer.n_radii - 2) *
                         static_cast<float>(layer.n_azimuths - 2) / (window * sector_angle);
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        const float radial = scale * by_radius.slope[i] * by_azimuth.value[j];
        const float tangential = scale * aspect * by_radius.value[i] * by_azimuth.slope[j];
        visit(ShapeTerm{layer.column(0, by_radius.first + i, by_azimuth.first + j), mode,
                        radial - omega_tau * tangential, tangential + omega_tau * radial, 0});
      }
    }
  }
};
static_assert(MapBasis::residual() < MapBasis::n_columns && MapBasis::n_columns % MapBasis::tile == 0);

/// A description has no walls. They are taken to lie two pads beyond the rows.
inline MapBasis make_basis(const Detector& detector, float omega_tau) {
  const PadRow& first = detector.rows.front();
  const PadRow& last = detector.rows.back();
  const float inner = std::fmax(first.x - 2 * first.pad_height, first.x / 2);
  const auto corner = static_cast<float>(std::abs(detector.place_of(0, detector.n_rows() - 1, 0)));
  return {inner, std::log((corner + 2 * last.pad_height) / inner),
          static_cast<float>(detector.sector_angle()), detector.drift_length, omega_tau};
}

}  // namespace driftline::calibration
