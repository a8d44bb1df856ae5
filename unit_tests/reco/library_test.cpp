// The public interface, used only as a stranger's program can.
#include <doctest/doctest.h>

#include <driftline/driftline.hpp>

#include "io/config/detector_file.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline::testing;
namespace api = driftline::api;

namespace {

/// A straight track through the middle of STAR's outer rows, listed from the outside in.
struct Line {
  static constexpr int n = 32;
  std::vector<double> x, y, z;
  Line() : x(n), y(n, 1), z(n) {
    for (int i = 0; i < n; ++i) {
      x[i] = 189.195 - 2 * i;
      z[i] = x[i] / 2;
    }
  }
};

Kokkos::View<const float*> on_device(const std::vector<double>& values) {
  const Kokkos::View<float*> view("values", values.size());
  const auto host = Kokkos::create_mirror_view(view);
  for (size_t i = 0; i < values.size(); ++i) host(i) = static_cast<float>(values[i]);
  Kokkos::deep_copy(view, host);
  return view;
}

}  // namespace

TEST_SUITE("library") {
  TEST_CASE("vectors and device Views give the same track, whose hits are the input's") {
    const Line line;
    api::Graph graph(api::Detector("star-tpc"));
    const std::vector<api::Track> tracks = graph.run(api::Hits{line.x, line.y, line.z, {}, {}, {}}, 0);
    REQUIRE(tracks.size() == 1);
    CHECK(tracks[0].hits.size() == Line::n);
    CHECK(tracks[0].hits.front() == Line::n - 1);
    CHECK(tracks[0].points.front().x == doctest::Approx(127.195));
    CHECK(tracks[0].d0 == doctest::Approx(1).epsilon(0.01).scale(0));
    CHECK(tracks[0].pt == 0);
    const api::Hits views{on_device(line.x), on_device(line.y), on_device(line.z), {}, {}, {}};
    CHECK(graph.run(views, 0).at(0).state == tracks[0].state);
    CHECK(graph.run(api::Hits{}, 5).empty());
  }

  TEST_CASE("the readout can be given in the call or in the description") {
    std::vector<int> sector;
    std::vector<int> row;
    std::vector<int> pad;
    std::vector<int> time;
    std::vector<int> adc;
    // A stiff track from z = 40 cm, as bells of 3 x 3 digits.
    const driftline::Detector mpd = driftline::io::built_in_detector("mpd");
    for (int cell = 0; cell < 9 * mpd.n_rows(); ++cell) {
      const driftline::PadRow& own = mpd.rows[cell / 9];
      sector.push_back(0);
      row.push_back(cell / 9);
      pad.push_back(own.n_pads / 2 + cell % 3);
      time.push_back(static_cast<int>(std::lround((mpd.drift_length - 40 - 0.55 * own.x / 1.2) / 0.55)) +
                     cell / 3 % 3 - 1);
      adc.push_back((cell % 3 == 1 ? 8 : 4) * (cell / 3 % 3 == 1 ? 8 : 4));
    }
    const api::Digits digits{sector, row, pad, time, adc};
    api::Graph graph(api::Detector("mpd"));
    CHECK(std::fabs(graph.run(digits, 0).at(0).z0 - 40) < 1);
    CHECK(std::fabs(graph.run(digits, 0, api::Readout::continuous).at(0).z0) < 1);
    api::Graph streaming(
        api::Detector::from_toml("readout = \"continuous\"\n" + driftline::io::built_in_description("mpd")));
    CHECK(std::fabs(streaming.run(digits, 0).at(0).z0) < 1);
    CHECK(std::fabs(streaming.run(digits, 0, api::Readout::triggered).at(0).z0 - 40) < 1);
  }

  TEST_CASE("a refit follows points that were moved, to either end") {
    const Line line;
    api::Graph graph(api::Detector("star-tpc"));
    std::vector<api::Track> tracks = graph.run(api::Hits{line.x, line.y, line.z, {}, {}, {}}, 0);
    for (api::Point& point : tracks.at(0).points) point.y += 0.5F;
    const api::Track inward = graph.refit(tracks, 0).at(0);
    CHECK(inward.d0 == doctest::Approx(1.5).epsilon(0.01).scale(0));
    CHECK(inward.hits == tracks[0].hits);
    CHECK(graph.refit({inward}, 0).at(0).covariance[5] / inward.covariance[5] == doctest::Approx(1));
    CHECK(graph.refit(tracks, 0, {"proton", false}).at(0).covariance[5] > inward.covariance[5]);
    CHECK(graph.refit(tracks, 0, {"", true}).at(0).x == doctest::Approx(189.195));
    CHECK(graph.refit({}, 5).empty());
    tracks[0].points[3].x = NAN;
    CHECK_HAS(error_of([&] { graph.refit(tracks, 0); }), "track 0: the position");
  }

  TEST_CASE("graphs and settings do not affect one another") {
    const Line line;
    const api::Detector detector("star-tpc");
    const api::Settings usual(detector);
    api::Settings strict = usual;
    strict.set("merger.min_clusters", 40);
    api::Graph first(detector, usual);
    api::Graph second(detector, strict);
    const api::Hits hits{line.x, line.y, line.z, {}, {}, {}};
    CHECK(second.run(hits, 5).empty());
    CHECK(first.run(hits, 5).size() == 1);
  }

  TEST_CASE("digits give the tracks that the command finds") {
    driftline::validation::Simulation simulation;
    simulation.particles = 5;
    const driftline::Frame frame = driftline::validation::simulate(alice(), simulation, 0);
    const driftline::HostDigits& table = *frame.digits;
    std::vector<int> sector;
    for (int i = 0; i < alice().n_sectors(); ++i) sector.resize(table.sector_offsets[i + 1], i);
    const std::vector<int> row(table.row.begin(), table.row.end());
    const std::vector<int> pad(table.pad.begin(), table.pad.end());
    const std::vector<int> time(table.time.begin(), table.time.end());
    std::vector<float> adc(table.adc.begin(), table.adc.end());
    for (float& value : adc) value /= driftline::adc_scale;

    const std::vector<api::Track> tracks =
        api::Graph(api::Detector("alice-run3")).run(api::Digits{sector, row, pad, time, adc}, -5);
    const driftline::Frame expected = reconstruct(frame);
    REQUIRE(tracks.size() >= 4);
    REQUIRE(tracks.size() == expected.tracks->x.size());
    for (size_t i = 0; i < tracks.size(); ++i) {
      CHECK(tracks[i].state[4] == expected.tracks->q_over_pt[i]);
      CHECK(std::fabs(tracks[i].points.front().z - tracks[i].state[1]) < 1);
    }
  }

  TEST_CASE("bad input throws, and the graph goes on working") {
    Line line;
    api::Graph graph(api::Detector("star-tpc"));
    const api::Hits hits{line.x, line.y, line.z, {}, {}, {}};
    CHECK_HAS(error_of([&] {
                graph.run(api::Hits{line.x, line.y, {}, {}, {}, {}}, 5);
              }),
              "the column z has 0 entries");
    CHECK_HAS(error_of([&] { graph.run(hits, NAN); }), "bz is");
    line.x[3] = 5;
    CHECK_HAS(error_of([&] { graph.run(hits, 5); }), "hit 3: (5, 1,");
    line.x[3] = 183.195;
    CHECK(graph.run(hits, 5).size() == 1);
    CHECK_THROWS_AS(api::Detector::from_toml("name = 3"), std::runtime_error);
  }
}
