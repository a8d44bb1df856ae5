// A cluster's residual is taken against a parabola through its neighbours on the track. Over so few rows the
// parabola also takes up the field, the scattering and any smooth distortion.
#include "calibration/errors/error_fit.hpp"

#include <algorithm>

#include "core/base/error.hpp"
#include "core/detector/calibration.hpp"
#include "core/tables/cluster_place.hpp"
#include "core/track/cluster_errors.hpp"

namespace driftline::calibration {
namespace {

/// The parabola goes through this many clusters on either side, within twice as many rows.
constexpr int reach = 7;

constexpr size_t most_residuals = 2'000'000, least_residuals = 2000;

/// A coefficient is fitted only if this many residuals depend on it.
constexpr size_t least_support = 200;

struct Coefficient {
  using Member = float ErrorSettings::*;
  Member value;
  bool squared;  ///< Whether the variance has its square.
};
constexpr Coefficient coefficients[ErrorFit::n_terms] = {
    {&ErrorSettings::floor, true},       {&ErrorSettings::counting_y, false},
    {&ErrorSettings::counting_z, false}, {&ErrorSettings::wide_y, false},
    {&ErrorSettings::wide_z, false},     {&ErrorSettings::split_y, false},
    {&ErrorSettings::split_z, false},    {&ErrorSettings::edge, true},
    {&ErrorSettings::dead, true},        {&ErrorSettings::angular, false}};
constexpr size_t angular_term = ErrorFit::n_terms - 1;

ErrorFit::Terms linear(const ErrorSettings& errors) {
  ErrorFit::Terms values{};
  for (size_t k = 0; k < values.size(); ++k) {
    const float value = errors.*coefficients[k].value;
    values[k] = coefficients[k].squared ? value * value : value;
  }
  return values;
}

double dot(const ErrorFit::Terms& a, const ErrorFit::Terms& b) {
  double sum = 0;
  for (size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace

struct ErrorFit::Point {
  int sector, row;
  std::array<double, 2> place;  ///< y and z, up to signs and offsets.
  std::array<Terms, 2> terms;   ///< In cm^2, without the angular one.
};

ErrorFit::ErrorFit(const Detector& detector, const ErrorSettings& start, const std::vector<float>& gain)
    : detector_(detector), start_(start), gain_(gain) {}

bool ErrorFit::is_full() const { return residuals_.size() >= most_residuals; }

ErrorFit::Point ErrorFit::point_of(const HostClusters& clusters, uint32_t index) const {
  const int line = sector_row_of(clusters, index);
  const PadRow& row = detector_.rows[line % detector_.n_rows()];
  const float pad = static_cast<float>(clusters.pad[index]) / position_scale;
  const int nearest = nearest_pad(clusters.pad[index], row.n_pads);
  const bool beside_dead =
      !gain_.empty() && pad_state(&gain_[static_cast<size_t>(line) * detector_.max_pads()], row.n_pads,
                                  nearest) != PadState::live;
  const ClusterShape shape{static_cast<float>(clusters.sigma_pad[index]) / width_scale,
                           static_cast<float>(clusters.sigma_time[index]) / width_scale,
                           static_cast<float>(clusters.q_tot[index]),
                           nearness_to_edge(pad, row.n_pads),
                           clusters.flags[index],
                           beside_dead};
  Point point{line / detector_.n_rows(),
              line % detector_.n_rows(),
              {(unbiased_pad(pad, row.n_pads) - row.n_pads / 2.0) * row.pad_width,
               static_cast<double>(clusters.time[index]) / position_scale * detector_.cm_per_time_bin},
              {}};
  for (size_t k = 0; k < angular_term; ++k) {
    ErrorSettings unit;
    for (size_t other = 0; other < n_terms; ++other) unit.*coefficients[other].value = other == k ? 1 : 0;
    const Variances variances = cluster_variances(unit, shape);
    point.terms[0][k] = variances.pad * math::square(row.pad_width);
    point.terms[1][k] = variances.time * math::square(detector_.cm_per_time_bin);
  }
  return point;
}

void ErrorFit::add_stretch(const Point* points, int axis) {
  const Point& middle = points[reach];
  const auto x = [&](int i) {
    return double{detector_.rows[points[i].row].x - detector_.rows[middle.row].x};
  };
  const double slope = (points[2 * reach].place[axis] - points[0].place[axis]) / (x(2 * reach) - x(0));
  const auto terms_of = [&](const Point& point) {
    Terms terms = point.terms[axis];
    terms[angular_term] = static_cast<float>(math::square(detector_.rows[point.row].pad_height * slope));
    return terms;
  };
  const Terms start = linear(start_);
  std::array<double, 5> s{};  // The weighted sums of the powers of x,
  std::array<double, 3> t{};  // and of those times the place.
  for (int i = 0; i <= 2 * reach; ++i) {
    if (i == reach) continue;
    double term = 1 / dot(start, terms_of(points[i]));
    for (size_t power = 0; power < s.size(); ++power, term *= x(i)) {
      s[power] += term;
      if (power < t.size()) t[power] += term * (points[i].place[axis] - middle.place[axis]);
    }
  }
  const std::array<double, 3> minors{s[2] * s[4] - s[3] * s[3], s[2] * s[3] - s[1] * s[4],
                                     s[1] * s[3] - s[2] * s[2]};
  const double determinant = s[0] * minors[0] + s[1] * minors[1] + s[2] * minors[2];
  const double miss = (t[0] * minors[0] + t[1] * minors[1] + t[2] * minors[2]) / determinant;
  const Terms own = terms_of(middle);
  residuals_.push_back(
      {static_cast<float>(miss * miss), static_cast<float>(minors[0] / determinant / dot(start, own)), own});
}

void ErrorFit::add(const HostClusters& clusters, const HostTracks& tracks) {
  if (tracks.x.empty()) return;
  if (clusters.pad.empty() || clusters.time.empty() || clusters.q_tot.empty() || clusters.sigma_pad.empty() ||
      clusters.sigma_time.empty() || clusters.flags.empty())
    throw Error("the error model needs clusters with a pad, a time, a charge, widths and flags");
  std::vector<Point> points;
  // Every track of a stride, so that a large frame is sampled all over.
  const size_t stride = 2 * tracks.cluster_index.size() / most_residuals + 1;
  for (size_t track = 0; track < tracks.x.size() && !is_full(); track += stride) {
    points.resize(tracks.cluster_offsets[track + 1] - tracks.cluster_offsets[track]);
    for (size_t k = 0; k < points.size(); ++k)
      points[k] = point_of(clusters, tracks.cluster_index[tracks.cluster_offsets[track] + k]);
    for (size_t first = 0; first + 2 * reach < points.size(); ++first) {
      const Point& last = points[first + 2 * reach];
      const Point& start = points[first];
      const bool one_sector =
          std::all_of(&start, &last + 1, [&](const Point& p) { return p.sector == last.sector; });
      const double dx = detector_.rows[last.row].x - detector_.rows[start.row].x;
      // A parabola is no circle where the track is steep.
      if (!one_sector || last.row - start.row > 4 * reach ||
          std::fabs(last.place[0] - start.place[0]) > 0.8 * dx)
        continue;
      for (const int axis : {0, 1}) add_stretch(&start, axis);
    }
  }
}

ErrorSettings ErrorFit::solve() const {
  if (residuals_.size() < least_residuals) {
    throw Error("its tracks give {} residuals, and a fit needs {}", residuals_.size(), least_residuals);
  }
  Terms values = linear(start_);
  // A start at 0 would stay there.
  const Terms defaults = linear(ErrorSettings{});
  for (size_t k = 0; k < n_terms; ++k) values[k] = std::max(values[k], 0.01F * defaults[k]);

  // Each step multiplies a coefficient by the ratio of the two halves of the likelihood's derivative. That
  // keeps it positive, and never lowers the likelihood.
  std::array<size_t, n_terms> support{};
  for (int step = 0; step < 60; ++step) {
    std::array<double, n_terms> seen{};
    std::array<double, n_terms> expected{};
    support = {};
    for (const Residual& residual : residuals_) {
      const double variance = dot(values, residual.terms);
      const double pull2 = residual.square / (variance * (1 + residual.of_track));
      for (size_t k = 0; k < n_terms; ++k) {
        seen[k] += residual.terms[k] / variance * pull2;
        expected[k] += residual.terms[k] / variance;
        support[k] += residual.terms[k] > 0 ? 1 : 0;
      }
    }
    for (size_t k = 0; k < n_terms; ++k) {
      if (support[k] >= least_support) values[k] *= static_cast<float>(seen[k] / expected[k]);
    }
  }

  ErrorSettings fitted = start_;
  for (size_t k = 0; k < n_terms; ++k) {
    if (support[k] >= least_support)
      fitted.*coefficients[k].value = coefficients[k].squared ? std::sqrt(values[k]) : values[k];
  }
  return fitted;
}

}  // namespace driftline::calibration
