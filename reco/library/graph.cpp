// The short form of the library, on top of the engine.
#include <driftline/driftline.hpp>

#include "core/base/error.hpp"
#include "core/input/listed.hpp"
#include "core/input/validate.hpp"
#include "core/tables/cluster_place.hpp"
#include "core/tables/track_summary.hpp"
#include "io/files/text.hpp"
#include "policies/turn.hpp"
#include "reco/engine/engine.hpp"
#include "reco/library/states.hpp"

namespace driftline::api {
namespace {

/// A table for the engine, with copies of the columns' values.
NamedColumns copy_columns(std::initializer_list<std::pair<const char*, const Column*>> columns) {
  NamedColumns table;
  for (const auto& [name, column] : columns) {
    const auto values = std::make_shared<std::vector<double>>(column->size());
    for (size_t i = 0; i < values->size(); ++i) (*values)[i] = (*column)[i];
    table[name] = {{values->data(), ValueType::float64, static_cast<int64_t>(values->size())}, false, values};
  }
  return table;
}

NamedTables to_tables(const Digits& digits) {
  return {{"digits", copy_columns({{"sector", &digits.sector},
                                   {"row", &digits.row},
                                   {"pad", &digits.pad},
                                   {"time", &digits.time},
                                   {"adc", &digits.adc}})}};
}

float as_field(double bz) { return static_cast<float>(std::clamp(bz, -1e30, 1e30)); }

Track to_track(const driftline::Detector& detector, const HostClusters& clusters, const HostTracks& tracks,
               size_t i, double bz) {
  const TrackSummary summary = summarise_track(tracks, i, bz);
  Track track{static_cast<float>(summary.pt.value_or(0)),
              summary.charge,
              static_cast<float>(summary.eta),
              static_cast<float>(summary.phi),
              static_cast<float>(summary.d0),
              static_cast<float>(summary.z0),
              tracks.dedx[i],
              tracks.time0[i],
              tracks.chi2[i],
              tracks.ndf[i],
              tracks.alpha[i],
              tracks.x[i],
              {tracks.y[i], tracks.z[i], tracks.sin_phi[i], tracks.tan_lambda[i], tracks.q_over_pt[i]},
              {},
              {},
              {}};
  std::copy_n(&tracks.covariance[i * covariance_terms], covariance_terms, track.covariance.begin());
  for (uint64_t k = tracks.cluster_offsets[i]; k < tracks.cluster_offsets[i + 1]; ++k) {
    const uint32_t cluster = tracks.cluster_index[k];
    const ClusterPlace place =
        place_cluster(detector, clusters, sector_row_of(clusters, cluster), cluster, track.time0);
    track.points.push_back({static_cast<float>(place.global.real()), static_cast<float>(place.global.imag()),
                            static_cast<float>(place.z)});
    if (!clusters.line.empty()) track.hits.push_back(clusters.line[cluster]);
  }
  return track;
}

/// The points as the clusters of a triggered frame, numbered through all the tracks.
driftline::Frame to_frame(const driftline::Detector& detector, const std::vector<Track>& tracks) {
  HitList list;
  HostTracks table;
  table.cluster_offsets.push_back(0);
  uint32_t n_points = 0;
  for (const Track& track : tracks) {
    within(fmt::format("track {}", table.ndf.size()), [&] {
      for (const Point& point : track.points)
        list.add(detector, {n_points++, point.x, point.y, point.z, {}, {}, {}, {}});
    });
    table.cluster_offsets.push_back(n_points);
    const auto& [y, z, sin_phi, tan_lambda, q_over_pt] = track.state;
    for (const auto& [column, value] : {std::pair{&table.alpha, track.alpha},
                                        {&table.x, track.x},
                                        {&table.y, y},
                                        {&table.z, z},
                                        {&table.sin_phi, sin_phi},
                                        {&table.tan_lambda, tan_lambda},
                                        {&table.q_over_pt, q_over_pt},
                                        {&table.chi2, track.chi2},
                                        {&table.dedx, track.dedx}})
      column->push_back(value);
    table.covariance.insert(table.covariance.end(), track.covariance.begin(), track.covariance.end());
    table.time0.push_back(0);
    table.ndf.push_back(track.ndf);
  }
  driftline::Frame frame = list.frame(detector);
  table.cluster_index.resize(n_points);
  for (uint32_t cluster = 0; cluster < n_points; ++cluster)
    table.cluster_index[frame.clusters->line[cluster]] = cluster;
  frame.tracks = std::move(table);
  return frame;
}

}  // namespace

struct Graph::State {
  std::optional<driftline::Engine> engine;
  driftline::Frame result;

  explicit State(driftline::Setup setup) {
    const policies::Turn turn;
    engine.emplace(std::move(setup));
  }
  ~State() {
    const policies::Turn turn;
    engine.reset();
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  std::vector<Track> run(const driftline::Frame& input, double bz, const Wanted& wanted = {}) {
    engine->run(input, wanted, result);
    const HostClusters& clusters = *(input.clusters ? input : result).clusters;
    std::vector<Track> tracks(result.tracks->x.size());
    for (size_t i = 0; i < tracks.size(); ++i)
      tracks[i] = to_track(engine->setup().detector, clusters, *result.tracks, i, bz);
    return tracks;
  }

  std::vector<Track> run(NamedTables tables, double bz, std::optional<driftline::Readout> readout) {
    const policies::Turn turn;
    const auto ignore = [](const std::string& /*kind*/, const std::string& /*text*/) {};
    return run(engine->take(std::move(tables), {as_field(bz), readout}, ignore), bz);
  }
};

Graph::Graph(const Detector& detector) : Graph(detector, Settings(detector)) {}

Graph::Graph(const Detector& detector, const Settings& settings) {
  if (!Inside::of(detector).is_barrel())
    throw Error("{} is {}; a Graph serves barrels, and an Engine all", detector.name(),
                Inside::of(detector).kind());
  if (!Kokkos::is_initialized()) throw Error("Kokkos must be initialised before a graph is made");
  state_ = std::make_unique<State>(driftline::Setup{Inside::of(detector), Inside::of(settings)});
}

Graph::~Graph() = default;
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;

std::vector<Track> Graph::run(const Hits& hits, double bz) {
  return state_->run({{"hits", copy_columns({{"x", &hits.x},
                                             {"y", &hits.y},
                                             {"z", &hits.z},
                                             {"sector", &hits.sector},
                                             {"row", &hits.row},
                                             {"charge", &hits.charge}})}},
                     bz, driftline::Readout::triggered);
}

std::vector<Track> Graph::run(const Digits& digits, double bz) {
  return state_->run(to_tables(digits), bz, std::nullopt);
}

std::vector<Track> Graph::run(const Digits& digits, double bz, Readout readout) {
  return state_->run(
      to_tables(digits), bz,
      readout == Readout::continuous ? driftline::Readout::continuous : driftline::Readout::triggered);
}

std::vector<Track> Graph::refit(const std::vector<Track>& tracks, double bz, const Refit& how) {
  const policies::Turn turn;
  const driftline::Setup& setup = state_->engine->setup();
  driftline::Frame frame = to_frame(setup.detector, tracks);
  frame.info.bz = as_field(bz);
  assume_masses(how.mass.empty() ? setup.settings.merger.mass : parse_mass(io::lower_case(how.mass)),
                setup.settings, bz != 0, *frame.tracks);
  validate(frame, setup.detector);
  Wanted wanted;
  wanted.refit = driftline::Refit{how.outward, false};
  std::vector<Track> fitted = state_->run(frame, bz, wanted);
  const HostTracks& table = *state_->result.tracks;
  for (size_t i = 0; i < fitted.size(); ++i) {
    Track& track = fitted[i];
    track.time0 = tracks[i].time0;
    track.hits = tracks[i].hits;
    if (!how.outward || std::isnan(table.outer_x[i])) continue;
    track.alpha = table.outer_alpha[i];
    track.x = table.outer_x[i];
    track.state = {table.outer_y[i], table.outer_z[i], table.outer_sin_phi[i], table.outer_tan_lambda[i],
                   table.outer_q_over_pt[i]};
    std::copy_n(&table.outer_covariance[i * covariance_terms], covariance_terms, track.covariance.begin());
  }
  return fitted;
}

}  // namespace driftline::api
