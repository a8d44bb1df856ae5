// From simulated digits to tracks.
#include <doctest/doctest.h>

#include "io/config/detector_file.hpp"
#include "reco/graph/graph.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

void check_physics(const Detector& detector, const validation::Simulation& simulation) {
  const Frame truth = validation::simulate(detector, simulation, 0);
  const Frame result = reconstruct(truth, {}, detector);
  validation::Qa qa(detector);
  qa.add(truth, result);
  INFO(qa.report());
  const validation::Efficiency all = qa.sum(true, 0.2, 100);
  REQUIRE(all.findable > 60);
  CHECK(all.efficiency() > 0.96);
  CHECK(all.clone_rate() < 0.03);
  CHECK(all.completeness / all.found > 0.9);
  CHECK(qa.fake_rate() < 0.03);
  if (simulation.bz != 0) CHECK(all.pt_width() < 0.012);
  for (size_t track = 0; track < result.tracks->x.size(); ++track) {
    for (const int diagonal : {0, 2, 5, 9, 14})
      CHECK(result.tracks->covariance[track * covariance_terms + diagonal] > 0);
  }
}

validation::Simulation small() {
  validation::Simulation simulation;
  simulation.particles = 120;
  return simulation;
}

}  // namespace

TEST_SUITE("chain") {
  TEST_CASE("a triggered frame") { check_physics(alice(), small()); }

  TEST_CASE("a continuous frame with the field reversed") {
    validation::Simulation simulation = small();
    simulation.collisions = 3;
    simulation.particles = 50;
    simulation.time_bins = 300;
    simulation.bz = 5;
    check_physics(alice(), simulation);
  }

  TEST_CASE("the Run 1 detector with no field") {
    validation::Simulation simulation = small();
    simulation.bz = 0;
    check_physics(io::find_detector("alice-run1"), simulation);
  }

  TEST_CASE("the graph runs only the stages needed, repeats itself, and allocates only once") {
    const Frame truth = validation::simulate(alice(), small(), 1);
    Graph graph(alice(), {});
    Frame whole;
    graph.run(truth, {}, whole);
    const int allocations = graph.allocations();

    Frame clusters;
    for (const StageTime& stage : graph.run(truth, {true, false}, clusters)) CHECK(stage.name != "tracker");
    CHECK_FALSE(clusters.tracks);
    CHECK(first_difference(*clusters.clusters, *whole.clusters) == "");

    Frame again;
    graph.run(truth, {}, again);
    CHECK(first_difference(*again.tracks, *whole.tracks) == "");
    CHECK(graph.allocations() == allocations);

    // The truth labels play no part.
    clusters.clusters->particle.clear();
    clusters.clusters->particle2.clear();
    Frame tracks;
    for (const StageTime& stage : graph.run(clusters, {}, tracks)) CHECK(stage.name != "clusters");
    CHECK(first_difference(*tracks.tracks, *whole.tracks) == "");

    CHECK_HAS(error_of([&] { graph.run(Frame{}, {}, tracks); }), "neither digits nor clusters");
  }
}
