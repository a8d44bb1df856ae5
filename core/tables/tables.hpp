// The tables of the event file (docs/event-file.md). Each is a set of columns, templated on the
// column type, so that one definition serves the host, the device and the file.
//
// `columns(visit, tables...)` calls `visit(name, tables.column...)` for every column. An optional column
// that a table lacks is empty.
#pragma once

#include <cstdint>
#include <string_view>

namespace driftline {

/// Cluster positions count in 1/64 of a pad or time bin, widths in 1/32, and digits in 1/4 ADC count.
inline constexpr int position_scale = 64, width_scale = 32, adc_scale = 4;
inline constexpr int max_adc = 4095;

/// Limits that follow from the types of the columns.
inline constexpr int64_t max_time_bins = (int64_t{1} << 26) - 1024;
inline constexpr int64_t max_digits = 4'000'000'000, max_clusters = 1'000'000'000;
inline constexpr float max_field = 1000;  ///< kG

inline constexpr int32_t no_particle = -1, no_collision = -1;

namespace cluster_flag {
inline constexpr uint8_t split_pad = 1, split_time = 2, edge = 4, single = 8;
}

/// Sorted by sector, time, row and pad.
template <template <class> class Column>
struct DigitTable {
  Column<uint64_t> sector_offsets;
  Column<uint32_t> time;
  Column<uint8_t> row;
  Column<uint16_t> pad, adc;
  Column<int32_t> particle, particle2;  ///< Optional truth.
  Column<uint8_t> share;                ///< Optional: the first's part of the two's charge, in 1/255.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("sector_offsets", t.sector_offsets...);
    visit("time", t.time...);
    visit("row", t.row...);
    visit("pad", t.pad...);
    visit("adc", t.adc...);
    visit("particle", t.particle...);
    visit("particle2", t.particle2...);
    visit("share", t.share...);
  }
};

/// Sorted by sector and row. It has `time` and `pad`, or `x`, `y` and `z`; the rest is optional.
template <template <class> class Column>
struct ClusterTable {
  Column<uint64_t> row_offsets;
  Column<uint32_t> time;
  Column<uint16_t> pad;
  Column<uint8_t> sigma_time, sigma_pad;
  Column<uint16_t> q_max, q_tot;
  Column<uint8_t> flags;
  Column<int32_t> particle, particle2;
  Column<float> x, y, z;
  Column<float> charge;   ///< Beside a position, in any unit.
  Column<uint32_t> line;  ///< Of the list that it came from.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("row_offsets", t.row_offsets...);
    visit("time", t.time...);
    visit("pad", t.pad...);
    visit("sigma_time", t.sigma_time...);
    visit("sigma_pad", t.sigma_pad...);
    visit("q_max", t.q_max...);
    visit("q_tot", t.q_tot...);
    visit("flags", t.flags...);
    visit("particle", t.particle...);
    visit("particle2", t.particle2...);
    visit("x", t.x...);
    visit("y", t.y...);
    visit("z", t.z...);
    visit("charge", t.charge...);
    visit("line", t.line...);
  }
};

inline constexpr int covariance_terms = 15;
inline bool is_covariance(std::string_view column) {
  return column.find("covariance") != std::string_view::npos;
}
inline bool is_of_rows(std::string_view column) {
  return column.substr(0, 4) == "ref_" || column == "n_rows";
}
inline bool is_label(std::string_view column) {
  return column == "particle" || column == "particle2" || column == "share";
}
/// Whether tracks have the column only if a calibration or a refit called for it.
inline bool is_on_request(std::string_view column) {
  return column.substr(0, 5) == "beam_" || column.substr(0, 6) == "outer_" || column == "mass";
}

template <template <class> class Column>
struct TrackTable {
  Column<float> alpha, x, y, z, sin_phi, tan_lambda, q_over_pt;
  Column<float> covariance;  ///< `covariance_terms` for each track.
  Column<double> time0;
  Column<float> chi2;
  Column<int32_t> ndf;
  Column<float> dedx;
  Column<float> dedx_max;  ///< Optional, as are the collision and the state at the beam line.
  Column<int32_t> collision;
  Column<float> beam_d0, beam_z, beam_phi, beam_tan_lambda, beam_q_over_pt, beam_covariance;
  Column<float> mass;  ///< That a refit assumed. It can also give the state at the last measurement.
  Column<float> outer_alpha, outer_x, outer_y, outer_z, outer_sin_phi, outer_tan_lambda, outer_q_over_pt;
  Column<float> outer_covariance;
  Column<uint64_t> cluster_offsets;
  Column<uint32_t> cluster_index;  ///< From the inside out.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("alpha", t.alpha...);
    visit("x", t.x...);
    visit("y", t.y...);
    visit("z", t.z...);
    visit("sin_phi", t.sin_phi...);
    visit("tan_lambda", t.tan_lambda...);
    visit("q_over_pt", t.q_over_pt...);
    visit("covariance", t.covariance...);
    visit("time0", t.time0...);
    visit("chi2", t.chi2...);
    visit("ndf", t.ndf...);
    visit("dedx", t.dedx...);
    visit("dedx_max", t.dedx_max...);
    visit("collision", t.collision...);
    visit("beam_d0", t.beam_d0...);
    visit("beam_z", t.beam_z...);
    visit("beam_phi", t.beam_phi...);
    visit("beam_tan_lambda", t.beam_tan_lambda...);
    visit("beam_q_over_pt", t.beam_q_over_pt...);
    visit("beam_covariance", t.beam_covariance...);
    visit("mass", t.mass...);
    visit("outer_alpha", t.outer_alpha...);
    visit("outer_x", t.outer_x...);
    visit("outer_y", t.outer_y...);
    visit("outer_z", t.outer_z...);
    visit("outer_sin_phi", t.outer_sin_phi...);
    visit("outer_tan_lambda", t.outer_tan_lambda...);
    visit("outer_q_over_pt", t.outer_q_over_pt...);
    visit("outer_covariance", t.outer_covariance...);
    visit("cluster_offsets", t.cluster_offsets...);
    visit("cluster_index", t.cluster_index...);
  }
};

/// TRD tracklets, sorted by time. Places are in the sector's frame.
template <template <class> class Column>
struct TrdTrackletTable {
  Column<double> time;  ///< Of the collision that triggered the readout, in the TPC's time bins.
  Column<uint8_t> sector, layer;
  Column<float> x, y, z;     ///< z is the middle of the pad row, and y is as if the track had passed there.
  Column<float> slope;       ///< dy/dx
  Column<int32_t> particle;  ///< Optional truth.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("time", t.time...);
    visit("sector", t.sector...);
    visit("layer", t.layer...);
    visit("x", t.x...);
    visit("y", t.y...);
    visit("z", t.z...);
    visit("slope", t.slope...);
    visit("particle", t.particle...);
  }
};

/// A row for each tracklet of a track, sorted by track and layer.
template <template <class> class Column>
struct TrdMatchTable {
  Column<uint32_t> track, tracklet;
  /// The tracklet less what the TPC and the layers before it predicted.
  Column<float> residual_y, residual_z, residual_slope, chi2;

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("track", t.track...);
    visit("tracklet", t.tracklet...);
    visit("residual_y", t.residual_y...);
    visit("residual_z", t.residual_z...);
    visit("residual_slope", t.residual_slope...);
    visit("chi2", t.chi2...);
  }
};

template <template <class> class Column>
struct ParticleTable {
  Column<int32_t> pdg;
  Column<int8_t> charge;
  Column<uint8_t> primary;
  Column<int32_t> collision;
  Column<float> vx, vy, vz, px, py, pz, ref_x, ref_y, ref_z, ref_px, ref_py, ref_pz;
  Column<uint16_t> n_rows;
  Column<uint8_t> n_layers;  ///< In straws, in place of the rows and the reference point.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("pdg", t.pdg...);
    visit("charge", t.charge...);
    visit("primary", t.primary...);
    visit("collision", t.collision...);
    visit("vx", t.vx...);
    visit("vy", t.vy...);
    visit("vz", t.vz...);
    visit("px", t.px...);
    visit("py", t.py...);
    visit("pz", t.pz...);
    visit("ref_x", t.ref_x...);
    visit("ref_y", t.ref_y...);
    visit("ref_z", t.ref_z...);
    visit("ref_px", t.ref_px...);
    visit("ref_py", t.ref_py...);
    visit("ref_pz", t.ref_pz...);
    visit("n_rows", t.n_rows...);
    visit("n_layers", t.n_layers...);
  }
};

template <template <class> class Column>
struct CollisionTable {
  Column<double> time;
  Column<float> x, y, z;

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("time", t.time...);
    visit("x", t.x...);
    visit("y", t.y...);
    visit("z", t.z...);
  }
};

/// Straw times are in ns. Beyond these a double would no longer tell ticks apart, and memory would follow the
/// frame's length.
inline constexpr double max_straw_time = 1e14, max_straw_span = 1e11;

/// Sorted by time.
template <template <class> class Column>
struct StrawHitTable {
  Column<uint16_t> tube;  ///< Its number.
  Column<double> time;
  Column<int32_t> particle;  ///< Optional truth.

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("tube", t.tube...);
    visit("time", t.time...);
    visit("particle", t.particle...);
  }
};

/// At the beam line. What was not measured is NaN.
template <template <class> class Column>
struct StrawTrackTable {
  Column<float> q_over_pt, phi, tan_lambda;
  Column<double> time0;
  Column<uint64_t> hit_offsets;
  Column<uint32_t> hit_index;

  template <class Visit, class... Tables>
  static void columns(Visit&& visit, Tables&... t) {
    visit("q_over_pt", t.q_over_pt...);
    visit("phi", t.phi...);
    visit("tan_lambda", t.tan_lambda...);
    visit("time0", t.time0...);
    visit("hit_offsets", t.hit_offsets...);
    visit("hit_index", t.hit_index...);
  }
};

/// What holds for a whole frame.
struct FrameInfo {
  float bz = 0;  ///< kG
  bool continuous = false;
  int64_t n_time_bins = 0;
};

}  // namespace driftline
