#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>

#include "core/input/validate.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

Frame two_pions() {
  validation::Simulation simulation;
  simulation.bz = 5;
  return validation::simulate(alice(), simulation, 0, {{0, 0, {{211, 2, 0.25, 0.3}, {-211, 2, 2.2, -0.3}}}});
}

}  // namespace

TEST_SUITE("validation") {
  TEST_CASE("simulated digits lie along the helix") {
    const Frame frame = two_pions();
    validate(frame, alice());
    CHECK(frame.particles->charge == HostColumn<int8_t>{1, -1});
    CHECK(frame.particles->n_rows[0] > 145);
    const std::vector<Crossing> expected = crossings({0.5, 0.25, std::sinh(0.3)}, 5);
    const HostDigits& digits = *frame.digits;
    int n_checked = 0;
    for (size_t i = 0; i < digits.sector_offsets[1]; ++i) {
      if (digits.particle[i] != 0) continue;
      const PadRow& pads = alice().rows[digits.row[i]];
      CHECK(std::fabs((digits.pad[i] - (pads.n_pads - 1) / 2.0) * pads.pad_width -
                      expected[digits.row[i]].y) < 2.5);
      CHECK(std::fabs(250 - digits.time[i] * 0.515 - expected[digits.row[i]].z) < 2.5);
      ++n_checked;
    }
    CHECK(n_checked > 500);
  }

  TEST_CASE("the seed decides the frame") {
    validation::Simulation simulation;
    simulation.particles = 3;
    const Frame first = validation::simulate(alice(), simulation, 0);
    CHECK(first_difference(*validation::simulate(alice(), simulation, 0).digits, *first.digits) == "");
    CHECK(first_difference(*validation::simulate(alice(), simulation, 1).digits, *first.digits) != "");
  }

  TEST_CASE("the comparison tells found, cloned and fake tracks apart") {
    const Frame truth = two_pions();
    Frame result = reconstruct(truth);
    HostTracks& tracks = *result.tracks;
    REQUIRE(tracks.x.size() == 2);
    const auto compare = [&] {
      validation::Qa qa(alice());
      qa.add(truth, result);
      return qa;
    };
    CHECK(compare().sum(true, 1, 3).found == 2);
    CHECK(compare().sum(true, 0, 1).findable == 0);
    CHECK(compare().fake_rate() == 0);
    CHECK(compare().sum(true, 0.2, 0.4, validation::by_eta).found == 1);
    CHECK(compare().sum(true, 120, 130, validation::by_phi).found == 1);
    const auto z_residual = [&] {
      return compare().sum(true, 0.2, 0.4, validation::by_eta).residuals[validation::of_z].at(0);
    };
    CHECK(std::fabs(z_residual()) < 0.2);
    for (float& z : tracks.z) z += 1;
    CHECK(std::fabs(z_residual() - 1) < 0.2);

    // The first track keeps half its clusters, and the second takes the rest on top of its own.
    const uint64_t length = tracks.cluster_offsets[1];
    tracks.cluster_offsets[1] = length / 2;
    CHECK(compare().sum(true, 1, 3).found == 1);
    CHECK(compare().fake_rate() == 0.5);

    tracks.cluster_offsets[2] = length;
    CHECK(compare().sum(true, 1, 3).clones == 1);
    CHECK(compare().sum(true, 1, 3).completeness < 0.55);
  }
}
