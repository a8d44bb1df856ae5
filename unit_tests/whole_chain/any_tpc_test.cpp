// From a simulation to scores with the free finder, in TPCs of modules and in a barrel.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "core/tables/track_summary.hpp"
#include "io/config/detector_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/free_qa.hpp"
#include "validation/simulation/modules/chamber_simulation.hpp"

namespace {

using namespace driftline;
using namespace driftline::testing;

validation::FreeQa::Figures free_figures(const Detector& detector, double min_pt, bool damaged = false) {
  validation::Simulation simulation;
  simulation.particles = 3;
  simulation.bz = detector.usual_bz.value_or(0);
  simulation.min_pt = min_pt;
  const validation::ChamberSimulation events(detector, simulation);
  validation::FreeQa qa(*detector.chamber);
  for (int i = 0; i < 4; ++i) {
    const Frame truth = events.event(i);
    Frame result = reconstruct(truth, settings_for(detector), detector);
    if (damaged) std::fill(result.free_tracks->point_index.begin(), result.free_tracks->point_index.end(), 0);
    qa.add(truth, result);
  }
  return qa.figures();
}

}  // namespace

TEST_SUITE("any_tpc") {
  TEST_CASE("every pad of a grid and of rings is found at its own centre, and none beyond them") {
    for (const char* name : {"t2k-hatpc", "ild"}) {
      const Chamber chamber = *io::built_in_detector(name).chamber;
      const validation::PadFinder pads(chamber);
      int missed = 0;
      for (const PadStrip& strip : chamber.strips) {
        for (const uint32_t pad : {0U, strip.n_pads / 3, strip.n_pads - 1}) {
          const Vec centre = strip.centre(static_cast<float>(pad));
          missed += pads.channel_at(strip.module, centre.x, centre.y) == strip.first_channel + pad ? 0 : 1;
        }
      }
      CHECK(missed == 0);
      CHECK(!pads.channel_at(0, 500, 20));
    }
  }

  TEST_CASE("simulated tracks are found from their digits, whichever the drift axis and the pads") {
    for (const auto& [name, min_pt] : {std::pair("spirit", 0.2), std::pair("ild", 2.5)}) {
      const std::string detector = name;
      CAPTURE(detector);
      const auto figures = free_figures(io::built_in_detector(detector), min_pt);
      CHECK(figures.findable >= 10);
      CHECK(figures.efficiency > 0.9);
      CHECK(figures.fake_rate < 0.1);
      CHECK(figures.widths[0] < 0.02);
      CHECK(figures.widths[3] < 0.15);
    }
    CHECK(free_figures(io::built_in_detector("spirit"), 0.2, true).efficiency == 0);
  }

  TEST_CASE("a suppressed pulse keeps its last sample, though a higher one comes later on its pad") {
    Frame frame;
    HostChannelDigits& digits = frame.channel_digits.emplace();
    digits.time.assign({30, 31, 32, 33, 50, 51, 52});
    digits.adc.assign({60, 400, 200, 30, 300, 500, 90});
    digits.channel.assign(digits.time.size(), 7);
    const Detector spirit = io::built_in_detector("spirit");
    const Frame result = reconstruct(frame, settings_for(spirit), spirit);
    REQUIRE(result.points->x.size() == 2);
    CHECK(result.points->n_digits[0] == 4);
  }

  TEST_CASE("qa refuses the result of other events") {
    const TemporaryFolder folder;
    for (const char* seed : {"1", "2"})
      REQUIRE(
          reco({"simulate", "--detector", "spirit", "--seed", seed, "-o", folder / seed + ".h5"}).status ==
          0);
    REQUIRE(reco({"run", folder / "1.h5", "-o", folder / "found.h5"}).status == 0);
    CHECK_HAS(reco({"qa", folder / "1.h5", folder / "found.h5"}).out, "100.00");
    CHECK_HAS(reco({"qa", folder / "2.h5", folder / "found.h5"}).err, "other events");
  }

  TEST_CASE("in a barrel the free finder gives the rows' tracks, and adds those that they cannot seed") {
    const testing::Helix usual{1.5, 0.3, 0.4};
    const testing::Helix steep{-2, 2, 0.6};
    Frame frame = frame_of(crossings(usual, -5) + crossings(steep, -5), -5);
    Settings settings;
    settings.tracker.link_slope_z = 0.5F;
    settings.tracker.link_widening = 1;
    const Frame by_rows = reconstruct(frame, settings);
    REQUIRE(by_rows.tracks->x.size() == 1);

    for (const Finder finder : {Finder::both, Finder::free}) {
      settings.tracker.finder = finder;
      const Frame result = reconstruct(frame, settings);
      REQUIRE(result.tracks->x.size() == 2);
      for (size_t i = 0; i < 2; ++i) {
        const TrackSummary track = summarise_track(*result.tracks, i, -5);
        const testing::Helix& truth = track.charge > 0 ? usual : steep;
        CHECK(track.pt.value_or(0) == doctest::Approx(1 / std::fabs(truth.q_over_pt)).epsilon(0.02));
        CHECK(track.phi == doctest::Approx(truth.phi).epsilon(0.01));
        CHECK(std::sinh(track.eta) == doctest::Approx(truth.tan_lambda).epsilon(0.01));
        CHECK(track_length(result, i) >= crossings(truth, -5).size() - 2);
        CHECK(result.tracks->length[i] > 160 * std::hypot(1, truth.tan_lambda));
        CHECK(result.tracks->length[i] < 185 * std::hypot(1, truth.tan_lambda));
      }
    }
  }

  TEST_CASE("a finder that cannot serve the input is refused") {
    const TemporaryFolder folder;
    const auto refusal = [&](std::vector<std::string> simulation, const char* finder) {
      simulation.insert(simulation.begin(), {"simulate", "--particles", "2", "-o", folder / "in.h5"});
      REQUIRE(reco(simulation).status == 0);
      return reco({"run", folder / "in.h5", "-o", folder / "out.h5", "--set",
                   std::string("tracker.finder=") + finder})
          .err;
    };
    CHECK_HAS(refusal({"--detector", "spirit"}, "rows"), "spirit is a TPC of modules");
    CHECK_HAS(refusal({"--time-bins", "100", "--noise", "0"}, "both"), "continuous frame");
  }
}
