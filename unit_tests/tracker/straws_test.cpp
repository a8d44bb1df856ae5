// Track finding in straws, on the generated layout.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "io/config/detector_file.hpp"
#include "reco/graph/graph.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/straw_qa.hpp"
#include "validation/simulation/straw_simulation.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

const Detector& panda() {
  static const Detector detector = io::find_detector("panda-stt");
  return detector;
}

Settings in_mode(StrawMode mode) {
  Settings settings;
  settings.straws.mode = mode;
  return settings;
}

/// Collisions of three particles, at 20 MHz.
Frame straw_stream(int collisions, const Settings& settings = {}, double bz = 20) {
  validation::Simulation simulation;
  simulation.collisions = collisions;
  simulation.particles = 3;
  simulation.time_bins = 50 * collisions;
  simulation.bz = bz;
  return validation::simulate_straws(panda().tubes, settings.straws, simulation, 0);
}

const Frame& usual_stream() {
  static const Frame frame = straw_stream(120);
  return frame;
}

Frame lone_collision(const std::vector<validation::Primary>& primaries, int draw = 0) {
  validation::Simulation simulation;
  simulation.time_bins = 2000;
  simulation.noise = 0;
  simulation.bz = 20;
  return validation::simulate_straws(panda().tubes, Settings().straws, simulation, draw,
                                     {{1000, 0, primaries}});
}

Frame find_in(const Frame& input, const Settings& settings,
              policies::StrawStrategies strategies = {true, true}) {
  Graph graph(panda(), settings);
  policies::Tuning tuning(policies::built_for());
  tuning.straws = strategies;
  graph.change_tuning(tuning);
  Frame result;
  graph.run(input, {}, result);
  return result;
}

validation::StrawQa::Figures straw_figures(const Frame& truth, const Settings& settings) {
  validation::StrawQa qa(panda().tubes);
  qa.add(truth, find_in(truth, settings));
  return qa.figures();
}

/// By their bits, so that NaN equals NaN.
bool same_straw_tracks(const Frame& a, const Frame& b) {
  bool same = true;
  HostStrawTracks::columns(
      [&](const ColumnInfo& /*column*/, const auto& x, const auto& y) {
        same = same && !x.empty() && x.size() == y.size() &&
               std::memcmp(x.data(), y.data(), x.size() * sizeof x[0]) == 0;
      },
      *a.straw_tracks, *b.straw_tracks);
  return same;
}

}  // namespace

TEST_SUITE("straws") {
  TEST_CASE("the generated layout has PANDA's dimensions") {
    const Tubes& tubes = panda().tubes;
    CHECK_NOTHROW(check_tubes(tubes));
    CHECK(tubes.size() == doctest::Approx(4542).epsilon(0.03).scale(0));
    const TubeOrder order(tubes);
    CHECK(order.layer_starts.size() == 27);
    CHECK(order.pitch == doctest::Approx(1.01));
    CHECK(std::all_of(tubes.begin(), tubes.end(), [](const Tube& tube) {
      return std::fabs(tube.centre[0]) > 2.58 && tube.skewed() == (tube.layer >= 8 && tube.layer < 16);
    }));
  }

  TEST_CASE("a particle gives one track with its charge, direction and time, wherever it heads") {
    int n_checked = 0;
    for (int degrees = -175; degrees < 180; degrees += 35) {
      INFO(degrees);
      const double phi = degrees * M_PI / 180;
      const int charge = degrees % 2 == 0 ? 1 : -1;
      const Frame input = lone_collision({{211 * charge, 0.5, phi, 0.6}});
      if (input.particles->n_layers[0] < 20) continue;  // Through the gap of the target pipe.
      const HostStrawTracks tracks = *find_in(input, {}).straw_tracks;
      REQUIRE(tracks.phi.size() == 1);
      CHECK(tracks.q_over_pt[0] * charge == doctest::Approx(2).epsilon(0.06).scale(0));
      CHECK(std::fabs(tracks.phi[0] - phi) < 0.025);
      CHECK(std::fabs(tracks.tan_lambda[0] - std::sinh(0.6)) < 0.07);
      CHECK(std::fabs(tracks.time0[0] - 1000) < 8);
      CHECK(tracks.hit_index.size() + 2 >= input.straw_hits->tube.size());
      ++n_checked;
    }
    CHECK(n_checked >= 6);
  }

  TEST_CASE("triplet mode gives a track for each pair of pivots, with axial hits and no time") {
    Frame input;  // A tube misses now and then.
    for (int draw = 0; !input.particles || input.particles->n_layers[0] < 26; ++draw) {
      REQUIRE(draw < 20);
      input = lone_collision({{211, 0.4, 0.3, 0.8}}, draw);
    }
    const HostStrawTracks tracks = *find_in(input, in_mode(StrawMode::triplet)).straw_tracks;
    REQUIRE(tracks.phi.size() >= 3);
    const size_t nearest =
        std::min_element(tracks.phi.begin(), tracks.phi.end(),
                         [](float a, float b) { return std::fabs(a - 0.3) < std::fabs(b - 0.3); }) -
        tracks.phi.begin();
    CHECK(tracks.q_over_pt[nearest] == doctest::Approx(2.5).epsilon(0.15).scale(0));
    CHECK(std::fabs(tracks.tan_lambda[nearest] - std::sinh(0.8)) < 0.25);
    CHECK(std::isnan(tracks.time0[nearest]));
    for (const uint32_t hit : tracks.hit_index)
      CHECK(!panda().tubes[input.straw_hits->tube[hit] - 1].skewed());
  }

  TEST_CASE("a particle that curls gives one track") {
    const Frame input = lone_collision({{211, 0.15, 3.5, 0.05}});
    CHECK(input.straw_hits->tube.size() > 60);
    CHECK(find_in(input, {}).straw_tracks->phi.size() == 1);
  }

  TEST_CASE("a stream at 20 MHz is reconstructed in both modes") {
    const auto drift = straw_figures(usual_stream(), {});
    CHECK(drift.findable > 150);
    CHECK(drift.efficiency > 0.93);
    CHECK(drift.fake_rate < 0.025);
    CHECK(drift.clone_rate < 0.02);
    CHECK(drift.widths[1] < 0.025);
    CHECK(drift.widths[2] < 1.7);
    CHECK(drift.widths[3] < 0.025);
    CHECK(straw_figures(usual_stream(), in_mode(StrawMode::triplet)).efficiency > 0.74);
  }

  TEST_CASE("the drift curve and the field may be others") {
    Settings settings;
    settings.set("straws.drift_times", std::vector<double>{0, 40, 130});
    settings.set("straws.drift_distances", std::vector<double>{0, 0.2, 0.5});
    const Frame input = straw_stream(50, settings, -10);
    const auto figures = straw_figures(input, settings);
    CHECK(figures.efficiency > 0.9);
    CHECK(figures.widths[3] < 0.05);
    CHECK(straw_figures(input, {}).efficiency < figures.efficiency - 0.2);
    const auto straight = straw_figures(straw_stream(30, {}, 0), {});
    CHECK(straight.efficiency > 0.85);
    CHECK(std::isnan(straight.widths[3]));
  }

  TEST_CASE("no track depends on the bunch length, the strategies or when the stream starts") {
    for (const StrawMode mode : {StrawMode::drift, StrawMode::triplet}) {
      Settings settings = in_mode(mode);
      const Frame usual = find_in(usual_stream(), settings);
      for (const float length : {200.0F, 1e7F}) {
        settings.straws.bunch_length = length;
        CHECK(same_straw_tracks(find_in(usual_stream(), settings), usual));
      }
      settings = in_mode(mode);
      if (mode == StrawMode::triplet)
        CHECK(same_straw_tracks(find_in(usual_stream(), settings, {false, false}), usual));

      // The ticks wrap round in the middle of this one.
      Frame late = usual_stream();
      for (double& time : late.straw_hits->time) time += std::ldexp(1, 36) - 3000;
      const Frame shifted = find_in(late, settings);
      CHECK(shifted.straw_tracks->hit_index == usual.straw_tracks->hit_index);
      CHECK(shifted.straw_tracks->phi == usual.straw_tracks->phi);
    }
  }

  TEST_CASE("a start on the first hits while the rest arrive changes no track") {
    for (const int collisions : {1, 120}) {
      const Frame input = straw_stream(collisions);
      policies::Tuning tuning(policies::built_for());
      tuning.group_bytes = 100;
      Graph graph(panda(), {});
      graph.change_tuning(tuning);
      Frame result;
      graph.run(input, {}, result);
      CHECK(same_straw_tracks(result, find_in(input, {})));
    }
  }

  TEST_CASE("a stream that is empty, or long and thin, costs what its hits cost") {
    for (const StrawMode mode : {StrawMode::drift, StrawMode::triplet}) {
      Frame input;
      input.info.bz = 20;
      HostStrawHits& hits = input.straw_hits.emplace();
      CHECK(find_in(input, in_mode(mode)).straw_tracks->hit_offsets == HostColumn<uint64_t>{0});
      for (int i = 0; i < 20000; ++i) {
        hits.tube.push_back(static_cast<uint16_t>(1 + i * 7 % 4000));
        hits.time.push_back(1e5 * i);
      }
      Graph graph(panda(), in_mode(mode));
      Frame result;
      graph.run(input, {}, result);
      CHECK(result.straw_tracks->phi.empty());
      CHECK(graph.peak_bytes() < 20e6);
    }
  }
}
