#include "calibration/monitor/plots.hpp"

#include <algorithm>

#include "core/detector/outline.hpp"
#include "core/tables/track_summary.hpp"

namespace driftline::calibration {
namespace {

constexpr int n_map_bins = 100;
constexpr double degrees = 57.29577951;

/// The range of the detector's outline along x, y or z, and a little more.
PlotAxis span_of(const std::vector<float>& outline, size_t axis, int n_bins) {
  float low = INFINITY;
  float high = -INFINITY;
  for (size_t i = axis; i < outline.size(); i += 3) {
    low = std::fmin(low, outline[i]);
    high = std::fmax(high, outline[i]);
  }
  const float margin = 0.02F * (high - low);
  return {std::string(1, "xyz"[axis]) + " (cm)", {n_bins, low - margin, high + margin}};
}

/// Whole numbers from 0 to n - 1.
PlotAxis counted_axis(const std::string& label, int n) {
  return {label, {n, -0.5F, static_cast<float>(n) - 0.5F}};
}

}  // namespace

void Plot::fill(double at_x, double at_y, double value) {
  const auto place_x = static_cast<float>(x.logarithmic ? std::log10(at_x) : at_x);
  const auto place_y = static_cast<float>(y.logarithmic ? std::log10(at_y) : at_y);
  if (!x.bins.has(place_x) || !y.bins.has(place_y) || !std::isfinite(value)) return;
  counts.resize(static_cast<size_t>(x.bins.n) * y.bins.n);
  sums.resize(counts.size());
  const size_t bin = static_cast<size_t>(y.bins.bin(place_y)) * x.bins.n + x.bins.bin(place_x);
  counts[bin] += 1;
  sums[bin] += value;
}

Plots::Plots(const Detector& detector) : detector_(detector) {
  const std::vector<float> outline = outline_of(detector);
  const PlotAxis x = span_of(outline, 0, n_map_bins);
  const PlotAxis y = span_of(outline, 1, n_map_bins);
  const PlotAxis z = span_of(outline, 2, n_map_bins);
  const PlotAxis one{"", {1, -1, 1}};
  const auto add_plot = [&](const char* name, const char* title, const PlotAxis& across, const PlotAxis& up,
                            const char* mean_of = "") {
    Plot& added = plots_.emplace_back();
    added.name = name;
    added.title = title;
    added.x = across;
    added.y = up;
    added.mean_of = mean_of;
  };
  const char* charge = "log10 of the charge";
  if (detector.is_barrel()) {
    const PlotAxis rows = counted_axis("row, counted from 0", detector.n_rows());
    const PlotAxis sectors = counted_axis("sector, counted from 0", detector.n_sectors());
    const PlotAxis along = span_of(outline, 2, n_map_bins / 4);
    add_plot("occupancy_positive", "Clusters on the pads at z > 0", x, y);
    add_plot("occupancy_negative", "Clusters on the pads at z < 0", x, y);
    add_plot("charge_positive", "Their charge at z > 0", x, y, charge);
    add_plot("charge_negative", "Their charge at z < 0", x, y, charge);
    add_plot("occupancy_rows", "Clusters in each row", sectors, rows);
    add_plot("drift", "Hits of tracks along the drift", span_of(outline, 2, 4 * n_map_bins), one);
    add_plot("drift_charge", "Their charge along the drift", along, one, charge);
    add_plot("residual_y", "Residuals across the track", along, rows, "residual in y (mm)");
    add_plot("residual_z", "Residuals along the drift", along, rows, "residual in z (mm)");
    add_plot("residual_sectors", "Residuals across the track, by sector", sectors, rows,
             "residual in y (mm)");
    add_plot("pull_y", "Pulls of the residuals in y", {"residual over its error", {n_map_bins, -5, 5}}, one);
    add_plot("d0", "Distance from the beam line, above 0.5 GeV/c", {"d0 (cm)", {2 * n_map_bins, -10, 10}},
             one);
    add_plot("hits", "Clusters on a track", counted_axis("clusters", detector.n_rows() + 1), one);
  } else {
    add_plot("occupancy_xy", "Hits, seen along z", x, y);
    add_plot("occupancy_zx", "Hits, seen along y", z, x);
    add_plot("occupancy_zy", "Hits, seen along x", z, y);
    add_plot("charge_xy", "Their charge, seen along z", x, y, charge);
    add_plot("hits", "Hits on a track", {"hits", {n_map_bins / 2, 0.5, 4}, true}, one);
  }
  add_plot("chi2", "Quality of the fits", {"chi2 for each degree of freedom", {n_map_bins, -1.5, 1.5}, true},
           one);
  add_plot("directions", "Tracks", {"phi (degrees)", {72, -180, 180}}, {"eta", {50, -2.5, 2.5}});
  add_plot("dedx", "Loss of energy", {"momentum over charge (GeV/c)", {160, -2.5, 1.5}, true},
           {"dE/dx", {400, -1, 7}, true});
}

Plot& Plots::plot(const std::string& name) {
  return *std::find_if(plots_.begin(), plots_.end(), [&](const Plot& each) { return each.name == name; });
}

void Plots::add_track(double chi2, int ndf, size_t n_hits, double eta, double phi, double momentum,
                      double dedx) {
  plot("chi2").fill(chi2 / ndf);
  plot("hits").fill(static_cast<double>(n_hits));
  plot("directions").fill(std::remainder(phi * degrees, 360), eta);
  plot("dedx").fill(momentum, dedx);
}

void Plots::add_barrel(const HostClusters& clusters, const Frame& result) {
  const HostClusterPositions& places = *result.cluster_positions;
  const auto log_charge = [&](size_t i) {
    return !clusters.q_tot.empty()    ? std::log10(clusters.q_tot[i])
           : !clusters.charge.empty() ? std::log10(clusters.charge[i])
                                      : NAN;
  };
  std::vector<uint16_t> lines(places.x.size());
  Plot& in_rows = plot("occupancy_rows");
  for (int line = 0; line < detector_.n_sectors() * detector_.n_rows(); ++line) {
    const int sector = line / detector_.n_rows();
    const std::string side = detector_.side(sector) > 0 ? "positive" : "negative";
    Plot& occupancy = plot("occupancy_" + side);
    Plot& charge = plot("charge_" + side);
    for (size_t i = clusters.row_offsets[line]; i < clusters.row_offsets[line + 1]; ++i) {
      lines[i] = static_cast<uint16_t>(line);
      // Where the pads saw it, if that is known.
      const Planar place = clusters.pad.empty()
                               ? Planar(places.x[i], places.y[i])
                               : detector_.place_of(sector, line % detector_.n_rows(),
                                                    static_cast<double>(clusters.pad[i]) / position_scale) *
                                     std::polar(1.0, detector_.alpha(sector));
      occupancy.fill(place.real(), place.imag());
      charge.fill(place.real(), place.imag(), log_charge(i));
      in_rows.fill(sector, line % detector_.n_rows());
    }
  }

  constexpr double mm = 10;
  const HostResiduals& residuals = *result.residuals;
  const auto for_residuals = [&](const char* name, const auto& fill) {
    Plot& own = plot(name);
    for (size_t k = 0; k < residuals.cluster.size(); ++k) fill(own, k, residuals.cluster[k]);
  };
  const auto row_of = [&](size_t i) { return lines[i] % detector_.n_rows(); };
  const auto sector_of = [&](size_t i) { return lines[i] / detector_.n_rows(); };
  for_residuals("drift", [&](Plot& own, size_t /*k*/, size_t i) { own.fill(places.z[i]); });
  for_residuals("drift_charge",
                [&](Plot& own, size_t /*k*/, size_t i) { own.fill(places.z[i], 0, log_charge(i)); });
  for_residuals("residual_y", [&](Plot& own, size_t k, size_t i) {
    own.fill(places.z[i], row_of(i), mm * residuals.residual_y[k]);
  });
  for_residuals("residual_z", [&](Plot& own, size_t k, size_t i) {
    own.fill(places.z[i], row_of(i), mm * residuals.residual_z[k]);
  });
  for_residuals("residual_sectors", [&](Plot& own, size_t k, size_t i) {
    own.fill(sector_of(i), row_of(i), mm * residuals.residual_y[k]);
  });
  for_residuals("pull_y", [&](Plot& own, size_t k, size_t /*i*/) {
    own.fill(residuals.residual_y[k] / residuals.error_y[k]);
  });

  constexpr double stiff = 0.5;  // GeV/c
  const HostTracks& tracks = *result.tracks;
  for (size_t i = 0; i < tracks.x.size(); ++i) {
    const TrackSummary track = summarise_track(tracks, i, result.info.bz);
    add_track(tracks.chi2[i], tracks.ndf[i], tracks.cluster_offsets[i + 1] - tracks.cluster_offsets[i],
              track.eta, track.phi, track.pt.value_or(NAN) * std::cosh(track.eta), tracks.dedx[i]);
    if (track.pt.value_or(stiff) >= stiff) plot("d0").fill(track.d0);
  }
}

void Plots::add_modules(const HostPoints& points, const HostFreeTracks& tracks) {
  Plot& along_z = plot("occupancy_xy");
  Plot& along_y = plot("occupancy_zx");
  Plot& along_x = plot("occupancy_zy");
  Plot& charge = plot("charge_xy");
  for (size_t i = 0; i < points.x.size(); ++i) {
    along_z.fill(points.x[i], points.y[i]);
    along_y.fill(points.z[i], points.x[i]);
    along_x.fill(points.z[i], points.y[i]);
    if (!points.charge.empty()) charge.fill(points.x[i], points.y[i], std::log10(points.charge[i]));
  }
  for (size_t i = 0; i < tracks.length.size(); ++i) {
    add_track(tracks.chi2[i], tracks.ndf[i], tracks.point_offsets[i + 1] - tracks.point_offsets[i],
              std::atanh(tracks.dir_z[i]), std::atan2(tracks.dir_y[i], tracks.dir_x[i]),
              std::fabs(tracks.rigidity[i]), tracks.dedx[i]);
  }
}

void Plots::add(const Frame& input, const Frame& result) {
  if (detector_.is_barrel()) return add_barrel(*(result.clusters ? result : input).clusters, result);
  add_modules(*(result.points ? result : input).points, *result.free_tracks);
}

std::vector<Plot> Plots::filled() const {
  std::vector<Plot> all;
  std::copy_if(plots_.begin(), plots_.end(), std::back_inserter(all),
               [](const Plot& each) { return !each.counts.empty(); });
  return all;
}

}  // namespace driftline::calibration
