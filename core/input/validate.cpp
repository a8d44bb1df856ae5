#include "core/input/validate.hpp"

#include <cmath>
#include <map>

#include "core/input/points.hpp"
#include "core/input/shapes.hpp"

namespace driftline {

void check_offsets(const char* name, const HostColumn<uint64_t>& offsets, size_t groups, size_t n,
                   const std::string& of) {
  if (offsets.size() != groups + 1) {
    throw Error("{} has {} entries, but {} are expected{}", name, offsets.size(), groups + 1, of);
  }
  if (offsets.front() != 0 || offsets.back() != n) {
    throw Error("{} runs from {} to {}, not from 0 to {}", name, offsets.front(), offsets.back(), n);
  }
  for (size_t i = 0; i < groups; ++i) {
    if (offsets[i + 1] < offsets[i]) throw Error("{} falls at entry {}", name, i + 1);
  }
}

namespace {

void check_digits(const HostDigits& digits, const FrameInfo& info, const Detector& detector) {
  check_lengths("digits", digits, digits.time.size());
  check_offsets("digits/sector_offsets", digits.sector_offsets, detector.n_sectors(), digits.time.size(),
                " for the sectors of " + detector.name);
  for (int sector = 0; sector < detector.n_sectors(); ++sector) {
    int64_t previous = -1;
    for (uint64_t i = digits.sector_offsets[sector]; i < digits.sector_offsets[sector + 1]; ++i) {
      const int64_t time = digits.time[i];
      const int row = digits.row[i];
      const int pad = digits.pad[i];
      const auto fault = [&](const std::string& what) {
        return Error("digit {} (sector {}, row {}, pad {}, time bin {}) {}", i, sector, row, pad, time, what);
      };
      if (row >= detector.n_rows()) throw fault(fmt::format("is past the last row of {}", detector.name));
      if (pad >= detector.rows[row].n_pads) throw fault("is past the last pad of its row");
      if (time >= info.n_time_bins) throw fault(fmt::format("is past the frame's {} bins", info.n_time_bins));
      if (digits.adc[i] > max_adc) throw fault(fmt::format("has adc {}, above {}", digits.adc[i], max_adc));
      const int64_t key = time << 24 | row << 16 | pad;
      if (key == previous) throw fault("is given twice");
      if (key < previous) throw fault("is out of order: digits are sorted by sector, time, row and pad");
      previous = key;
    }
  }
}

/// Calls `check(sector, row, i)` for every cluster.
template <class Check>
void each_cluster(const HostClusters& clusters, const Detector& detector, Check check) {
  for (int key = 0; key < detector.n_sectors() * detector.n_rows(); ++key) {
    for (uint64_t i = clusters.row_offsets[key]; i < clusters.row_offsets[key + 1]; ++i) {
      check(key / detector.n_rows(), key % detector.n_rows(), i);
    }
  }
}

void check_positions(const HostClusters& clusters, const Detector& detector) {
  each_cluster(clusters, detector, [&](int sector, int row, uint64_t i) {
    if (!detector.barrel().holds(sector, row, clusters.x[i], clusters.y[i], clusters.z[i])) {
      throw Error("cluster {} at ({}, {}, {}) cm does not lie in sector {}, row {} of {}", i, clusters.x[i],
                  clusters.y[i], clusters.z[i], sector, row, detector.name);
    }
  });
}

size_t check_clusters(const HostClusters& clusters, const Detector& detector) {
  const size_t n = check_cluster_lengths(clusters);
  check_offsets("clusters/row_offsets", clusters.row_offsets,
                static_cast<size_t>(detector.n_sectors()) * detector.n_rows(), n,
                " for the rows of " + detector.name);
  if (!clusters.x.empty()) {
    check_positions(clusters, detector);
    return n;
  }
  each_cluster(clusters, detector, [&](int sector, int row, uint64_t i) {
    if (clusters.pad[i] > detector.rows[row].n_pads * position_scale) {
      throw Error("cluster {} (sector {}, row {}) is at pad {}, past the last of its row", i, sector, row,
                  clusters.pad[i] / position_scale);
    }
  });
  return n;
}

void check_tracks(const HostTracks& tracks, size_t n_clusters) {
  for (const auto* column :
       {&tracks.beam_d0, &tracks.beam_z, &tracks.beam_tan_lambda, &tracks.beam_q_over_pt}) {
    if (column->empty() != tracks.beam_phi.empty())
      throw Error(
          "tracks must have all of beam_d0, beam_z, beam_phi, beam_tan_lambda and beam_q_over_pt, or none");
  }
  check_offsets("tracks/cluster_offsets", tracks.cluster_offsets, tracks.x.size(),
                tracks.cluster_index.size());
  for (const uint32_t index : tracks.cluster_index) {
    if (index >= n_clusters)
      throw Error("tracks/cluster_index holds {}, past the {} clusters", index, n_clusters);
  }
}

void check_tracklets(const HostTrdTracklets& tracklets, const Detector& detector) {
  const Trd& trd = detector.trd;
  if (trd.n_layers == 0 && !tracklets.time.empty())
    throw Error("it has trd_tracklets, and the description of {} has no [trd]", detector.name);
  std::vector<double> triggers;
  std::map<int, int> in_layer;
  for (size_t i = 0; i < tracklets.time.size(); ++i) {
    const double time = tracklets.time[i];
    const int sector = tracklets.sector[i];
    const int layer = tracklets.layer[i];
    const auto fault = [&](const std::string& what) {
      return Error("TRD tracklet {} (sector {}, layer {}, time {}) {}", i, sector, layer, time, what);
    };
    if (sector >= detector.sectors_per_side || layer >= trd.n_layers)
      throw fault(
          fmt::format("is past the {} sectors or {} layers", detector.sectors_per_side, trd.n_layers));
    if (!(std::fabs(time) <= max_time_bins))
      throw fault(fmt::format("is not within +-{} bins", max_time_bins));
    const Trd::Layer& own = trd.layers[layer];
    if (!(std::fabs(tracklets.x[i] - own.x) < own.x / 20 && std::fabs(tracklets.y[i]) < own.width &&
          std::fabs(tracklets.z[i]) < own.length * static_cast<float>(trd.n_stacks) &&
          std::fabs(tracklets.slope[i]) < 100)) {
      throw fault(
          fmt::format("at ({}, {}, {}) cm with the slope {} is not in its layer, in its sector's frame",
                      tracklets.x[i], tracklets.y[i], tracklets.z[i], tracklets.slope[i]));
    }
    if (i > 0 && time < triggers.back()) throw fault("is out of order: tracklets are sorted by time");
    if (i == 0 || time > triggers.back()) {
      if (triggers.size() >= Trd::max_triggers_in_drift &&
          (time - triggers[triggers.size() - Trd::max_triggers_in_drift]) * detector.cm_per_time_bin <
              detector.drift_length) {
        throw fault(
            fmt::format("makes over {} triggers in one drift time; a trigger's tracklets share one time",
                        Trd::max_triggers_in_drift));
      }
      triggers.push_back(time);
      in_layer.clear();
    }
    if (++in_layer[sector * Trd::max_layers + layer] > Trd::max_in_layer)
      throw fault(fmt::format("makes over {} in one trigger, sector and layer", Trd::max_in_layer));
  }
}

void check_matches(const HostTrdMatches& matches, size_t n_tracks,
                   const std::optional<HostTrdTracklets>& tracklets) {
  const size_t n_tracklets = tracklets ? tracklets->time.size() : 0;
  const auto key = [&](size_t i) {
    return std::pair(matches.track[i], tracklets->layer[matches.tracklet[i]]);
  };
  for (size_t i = 0; i < matches.track.size(); ++i) {
    if (matches.track[i] >= n_tracks || matches.tracklet[i] >= n_tracklets)
      throw Error("TRD match {} is past the {} tracks or {} tracklets", i, n_tracks, n_tracklets);
    if (i > 0 && key(i) <= key(i - 1))
      throw Error("TRD match {} is out of order: matches are sorted by track and layer", i);
  }
}

void check_straw_hits(const HostStrawHits& hits, const Tubes& tubes) {
  std::vector<bool> known(max_tubes + 1);
  for (const Tube& tube : tubes) known[tube.number] = true;
  std::vector<std::array<double, max_burst>> recent(max_tubes + 1,
                                                    {-INFINITY, -INFINITY, -INFINITY, -INFINITY});
  for (size_t i = 0; i < hits.tube.size(); ++i) {
    const double time = hits.time[i];
    const auto fault = [&](const std::string& what) {
      return Error("straw hit {} (tube {}, {} ns) {}", i, hits.tube[i], time, what);
    };
    if (!known[hits.tube[i]]) {
      throw fault(fmt::format("is of an unknown tube; the layout has {}, numbered from {} to {}",
                              tubes.size(), tubes.front().number, tubes.back().number));
    }
    if (!(std::fabs(time) <= max_straw_time))
      throw fault(fmt::format("is not within +-{:g} ns", max_straw_time));
    if (i > 0 && time < hits.time[i - 1])
      throw fault(fmt::format("follows one at {} ns; straw hits must be sorted by time", hits.time[i - 1]));
    if (time - hits.time[0] > max_straw_span)
      throw fault(fmt::format("is over {:g} ns after the frame's first", max_straw_span));
    std::array<double, max_burst>& own = recent[hits.tube[i]];
    if (time - own[0] < burst_time)
      throw fault(fmt::format("comes after {} others of its tube within {} ns; are the times in ns?",
                              max_burst, burst_time));
    own = {own[1], own[2], own[3], time};
  }
}

void check_straw_tracks(const HostStrawTracks& tracks, const std::optional<HostStrawHits>& hits) {
  check_offsets("straw_tracks/hit_offsets", tracks.hit_offsets, tracks.phi.size(), tracks.hit_index.size());
  for (const uint32_t index : tracks.hit_index) {
    if (hits && index >= hits->tube.size())
      throw Error("straw_tracks/hit_index holds {}, past the {} hits", index, hits->tube.size());
  }
}

}  // namespace

void validate(const Frame& frame, const Detector& detector) {
  if (!(std::fabs(frame.info.bz) <= max_field)) {
    throw Error("bz is {}, but must be within +-{} kG", frame.info.bz, max_field);
  }
  const bool straws = detector.has_straws();
  if (!detector.is_barrel() && (frame.pages || frame.compressed || frame.digits || frame.clusters))
    throw Error("it is of {}, and {} is not", straws ? "a TPC" : "a barrel", detector.name);
  if (!straws && (frame.straw_hits || frame.straw_tracks))
    throw Error("it is of a straw tracker, and {} is not", detector.name);
  if (!detector.chamber && (frame.points || frame.channel_digits || frame.free_tracks))
    throw Error("it is of a TPC of modules, and {} is not", detector.name);
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        if (!table || info.kind == TableKind::digits || info.kind == TableKind::clusters) return;
        const bool follows = info.kind == TableKind::per_cluster && frame.clusters;
        check_lengths(info.name, *table, follows ? count_rows(*frame.clusters) : count_rows(*table), straws);
      },
      frame);
  validate_points(frame, detector);
  if (frame.straw_hits) check_straw_hits(*frame.straw_hits, detector.tubes);
  if (frame.straw_tracks) check_straw_tracks(*frame.straw_tracks, frame.straw_hits);
  if (!straws && (frame.info.n_time_bins < 0 || frame.info.n_time_bins > max_time_bins)) {
    throw Error("n_time_bins is {}, but must be from 0 to {}", frame.info.n_time_bins, max_time_bins);
  }
  if (frame.digits) check_digits(*frame.digits, frame.info, detector);
  const size_t n_clusters = frame.clusters ? check_clusters(*frame.clusters, detector) : 0;
  if (frame.tracks) check_tracks(*frame.tracks, n_clusters);
  if (frame.trd_tracklets) check_tracklets(*frame.trd_tracklets, detector);
  if (frame.trd_matches)
    check_matches(*frame.trd_matches, frame.tracks ? frame.tracks->x.size() : 0, frame.trd_tracklets);
}

}  // namespace driftline
