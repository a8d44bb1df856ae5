// The public interface, in terms of the stage graph.
#include <driftline/driftline.hpp>

#include "core/base/error.hpp"
#include "core/input/listed.hpp"
#include "core/input/readout.hpp"
#include "core/input/validate.hpp"
#include "core/tables/cluster_place.hpp"
#include "core/tables/track_summary.hpp"
#include "io/config/detector_file.hpp"
#include "io/config/settings_file.hpp"
#include "io/files/text.hpp"
#include "reco/graph/graph.hpp"

namespace driftline::api {
namespace {

void check_length(const char* name, const Column& column, size_t n, bool optional) {
  if (column.size() != n && !(optional && column.size() == 0))
    throw Error("the column {} has {} entries, but {} are expected", name, column.size(), n);
  if (n > UINT32_MAX) throw Error("an event has at most {} entries", UINT32_MAX);
}

std::optional<double> entry(const Column& column, size_t i) {
  return column.size() == 0 ? std::nullopt : std::optional<double>(column[i]);
}

/// Calls `add(i)` for each entry, and names the one that it refuses.
template <class Add>
void each_entry(const char* kind, size_t n, const Add& add) {
  uint32_t i = 0;
  try {
    for (; i < n; ++i) add(i);
  } catch (const Error& error) {
    throw Error("{} {}: {}", kind, i, error.what());
  }
}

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

Frame to_frame(const driftline::Detector& detector, const Digits& digits) {
  const size_t n = digits.sector.size();
  check_length("row", digits.row, n, false);
  check_length("pad", digits.pad, n, false);
  check_length("time", digits.time, n, false);
  check_length("adc", digits.adc, n, false);
  DigitList list;
  each_entry("digit", n, [&](uint32_t i) {
    list.add(detector, {i, digits.sector[i], digits.row[i], digits.pad[i], digits.time[i], digits.adc[i],
                        std::nullopt});
  });
  return list.frame(detector, "digits");
}

/// The points as the clusters of a triggered frame, numbered through all the tracks.
Frame to_frame(const driftline::Detector& detector, const std::vector<Track>& tracks) {
  HitList list;
  HostTracks table;
  table.cluster_offsets.push_back(0);
  uint32_t n_points = 0;
  each_entry("track", tracks.size(), [&](uint32_t i) {
    const Track& track = tracks[i];
    for (const Point& point : track.points)
      list.add(detector, {n_points++, point.x, point.y, point.z, {}, {}, {}, {}});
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
  });
  Frame frame = list.frame(detector);
  table.cluster_index.resize(n_points);
  for (uint32_t cluster = 0; cluster < n_points; ++cluster)
    table.cluster_index[frame.clusters->line[cluster]] = cluster;
  frame.tracks = std::move(table);
  return frame;
}

}  // namespace

struct Detector::State {
  driftline::Detector detector;
};

Detector::Detector(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Detector::Detector(const std::string& name_or_path)
    : state_(std::make_shared<State>(State{io::find_detector(name_or_path)})) {
  if (state_->detector.has_straws())
    throw Error("{} is a straw tracker, and the library serves TPCs", name_or_path);
}

Detector Detector::from_toml(const std::string& description) {
  return Detector(std::make_shared<State>(State{io::parse_detector(description, "the description")}));
}

const std::string& Detector::name() const { return state_->detector.name; }

// Copies share a state, so a change makes a new one.
struct Settings::State {
  driftline::Settings settings;
};

Settings::Settings(const Detector& detector)
    : state_(std::make_shared<State>(State{settings_for(detector.state_->detector)})) {}

void Settings::set(const std::string& key, double value) {
  const auto changed = std::make_shared<State>(*state_);
  changed->settings.set(key, value);
  state_ = changed;
}

void Settings::load(const std::string& path) {
  const auto changed = std::make_shared<State>(*state_);
  io::apply_settings_file(path, changed->settings);
  state_ = changed;
}

std::string Settings::to_toml() const { return state_->settings.to_toml(false); }

struct Graph::State {
  driftline::Settings settings;
  driftline::Graph graph;
  Frame result;

  State(const driftline::Detector& detector, const driftline::Settings& given)
      : settings(given), graph(detector, given) {}

  std::vector<Track> run(Frame input, double bz, const Wanted& wanted = {}) {
    input.info.bz = static_cast<float>(std::clamp(bz, -1e30, 1e30));
    validate(input, graph.detector());
    graph.run(input, wanted, result);
    const HostClusters& clusters = *(input.clusters ? input : result).clusters;
    std::vector<Track> tracks(result.tracks->x.size());
    for (size_t i = 0; i < tracks.size(); ++i)
      tracks[i] = to_track(graph.detector(), clusters, *result.tracks, i, bz);
    return tracks;
  }
};

Graph::Graph(const Detector& detector) : Graph(detector, Settings(detector)) {}

Graph::Graph(const Detector& detector, const Settings& settings) {
  if (!Kokkos::is_initialized()) throw Error("Kokkos must be initialised before a graph is made");
  state_ = std::make_unique<State>(detector.state_->detector, settings.state_->settings);
}

Graph::~Graph() = default;
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;

std::vector<Track> Graph::run(const Hits& hits, double bz) {
  const size_t n = hits.x.size();
  check_length("y", hits.y, n, false);
  check_length("z", hits.z, n, false);
  check_length("sector", hits.sector, n, true);
  check_length("row", hits.row, n, true);
  check_length("charge", hits.charge, n, true);
  const driftline::Detector& detector = state_->graph.detector();
  HitList list;
  each_entry("hit", n, [&](uint32_t i) {
    list.add(detector, {i, hits.x[i], hits.y[i], hits.z[i], entry(hits.sector, i), entry(hits.row, i),
                        entry(hits.charge, i), std::nullopt});
  });
  return state_->run(list.frame(detector), bz);
}

std::vector<Track> Graph::run(const Digits& digits, double bz) {
  const driftline::Detector& detector = state_->graph.detector();
  Frame frame = to_frame(detector, digits);
  const ReadoutGuess guess =
      detector.readout ? ReadoutGuess{detector.readout, ""} : guess_readout(*frame.digits, detector, {});
  if (!guess.readout) throw Error("{}, which leaves its readout open; say which it is", guess.reason);
  frame.info.continuous = guess.readout == driftline::Readout::continuous;
  return state_->run(std::move(frame), bz);
}

std::vector<Track> Graph::run(const Digits& digits, double bz, Readout readout) {
  Frame frame = to_frame(state_->graph.detector(), digits);
  frame.info.continuous = readout == Readout::continuous;
  return state_->run(std::move(frame), bz);
}

std::vector<Track> Graph::refit(const std::vector<Track>& tracks, double bz, const Refit& how) {
  const driftline::Settings& settings = state_->settings;
  Frame frame = to_frame(state_->graph.detector(), tracks);
  assume_masses(how.mass.empty() ? settings.merger.mass : parse_mass(io::lower_case(how.mass)), settings,
                bz != 0, *frame.tracks);
  Wanted wanted;
  wanted.refit = driftline::Refit{how.outward, false};
  std::vector<Track> fitted = state_->run(std::move(frame), bz, wanted);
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
