// Valid frames that no collision would make. Each must end, with every cluster in the result and sound
// tracks.
#include <doctest/doctest.h>

#include <algorithm>
#include <set>

#include "reco/graph/graph.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

struct Endured {
  Frame result;
  int64_t kalman_steps = 0;
  size_t peak_bytes = 0;

  size_t attached() const {
    return std::set(result.tracks->cluster_index.begin(), result.tracks->cluster_index.end()).size();
  }
};

/// It goes through compression too, and all its clusters must come back.
Endured endure(const Frame& input) {
  Graph graph(alice(), {});
  graph.count_kalman_steps();
  Wanted wanted;
  wanted.compressed = true;
  Endured outcome;
  for (const StageTime& stage : graph.run(input, wanted, outcome.result))
    outcome.kalman_steps += stage.kalman_steps;
  outcome.peak_bytes = graph.peak_bytes();
  const HostTracks& tracks = *outcome.result.tracks;
  for (const HostColumn<float>* column :
       {&tracks.y, &tracks.z, &tracks.q_over_pt, &tracks.covariance, &tracks.dedx})
    CHECK(std::all_of(column->begin(), column->end(), [](float value) { return std::isfinite(value); }));
  Frame packed;
  packed.info = input.info;
  packed.compressed = outcome.result.compressed;
  Frame unpacked;
  graph.run(packed, {true, false}, unpacked);
  CHECK(unpacked.clusters->row_offsets == (input.clusters ? input : outcome.result).clusters->row_offsets);
  return outcome;
}

/// Clusters in every row of a sector, n by n, in lines that point at the beam.
Frame lattice(int n, double pitch) {
  std::vector<Crossing> all;
  for (int row = 0; row < alice().n_rows(); ++row) {
    for (int across = 0; across < n; ++across) {
      for (int along = 0; along < n; ++along)
        all.push_back({4, row, pitch * (across - n / 2.0), 50 + pitch * along});
    }
  }
  return frame_of(all, 5);
}

}  // namespace

TEST_SUITE("hard_input") {
  TEST_CASE("all tracks in one sector") {
    constexpr int n = 200;
    std::vector<Crossing> all;
    for (int i = 0; i < n; ++i)
      all = std::move(all) + crossings({0.05 * (i % 7 - 3), 0.08 + 0.02 * (i % 10), 0.05 + 0.004 * i}, 5);
    const Endured outcome = endure(frame_of(all, 5));
    CHECK(outcome.result.tracks->x.size() == n);
    CHECK(outcome.attached() > all.size() * 99 / 100);
  }

  TEST_CASE("a checkerboard of digits, and the densest peaks that there can be") {
    for (const bool checkerboard : {true, false}) {
      std::vector<Digit> digits;
      for (int row = 0; row < 20; ++row) {
        for (int cell = 0; cell < 60 * 60; ++cell) {
          const int pad = cell % 60;
          const int time = cell / 60;
          if (checkerboard ? (pad + time) % 2 == 0 : pad % 2 + time % 2 == 0)
            digits.push_back({0, row, pad, 20 + time, 50});
        }
      }
      const HostClusters clusters = *endure(frame_of(digits)).result.clusters;
      // Equal charges that touch at their corners are a plateau, which has its peaks along its last pad.
      CHECK(clusters.time.size() == (checkerboard ? size_t{20} * 30 : digits.size()));
    }
  }

  TEST_CASE("a lattice of clusters, in which everything lines up, costs no more than its size") {
    const Endured small = endure(lattice(6, 0.8));
    const Endured large = endure(lattice(18, 0.8));
    CHECK(large.kalman_steps < 18 * small.kalman_steps);
    CHECK(large.kalman_steps < int64_t{40} * 18 * 18 * alice().n_rows());
    CHECK(large.peak_bytes < 60'000'000);
  }

  TEST_CASE("a heap of clusters in one place") {
    CHECK(endure(lattice(10, 0)).kalman_steps < int64_t{100} * 10 * 10 * alice().n_rows());
  }

  TEST_CASE("a track along a row is no track, and does not harm one that crosses it") {
    std::vector<Crossing> all = crossings({0.5, 0.1, 0.3}, 5);
    const Crossing crossed = all.at(100);
    for (int i = -40; i < 40; ++i) all.push_back({crossed.sector, crossed.row, 0.6 * i, crossed.z});
    const Endured outcome = endure(frame_of(all, 5));
    REQUIRE(outcome.result.tracks->x.size() == 1);
    CHECK(track_length(outcome.result, 0) == all.size() - 80);
  }

  TEST_CASE("a slow looper through the central electrode") {
    for (const bool continuous : {false, true}) {
      const Endured outcome =
          endure(frame_of(crossings({8, 0.3, -0.01, 11, continuous ? 100.0 : 0.0}, 5, 12), 5, continuous));
      const HostTracks& tracks = *outcome.result.tracks;
      REQUIRE(!tracks.x.empty());
      CHECK(tracks.x.size() <= 3);
      for (const float q_over_pt : tracks.q_over_pt)
        CHECK(std::fabs(q_over_pt) == doctest::Approx(8).epsilon(0.02).scale(0));
    }
  }

  TEST_CASE("a collision gives the same tracks however late it is, and empty time takes next to no memory") {
    validation::Simulation simulation;
    simulation.particles = 20;
    simulation.noise = 0;
    const Frame early = validation::simulate(alice(), simulation, 0);
    std::optional<HostTracks> first;
    for (const uint32_t start : {0U, 1U << 18, 60'000'000U}) {
      Frame frame = early;
      frame.info = {-5, true, early.info.n_time_bins + start};
      for (uint32_t& time : frame.digits->time) time += start;
      const Endured outcome = endure(frame);
      const HostTracks& tracks = *outcome.result.tracks;
      if (!first) first = tracks;
      REQUIRE(tracks.cluster_index == first->cluster_index);
      for (size_t i = 0; i < tracks.x.size(); ++i) {
        CHECK(std::fabs(tracks.q_over_pt[i] - first->q_over_pt[i]) <
              1e-4 * (1 + std::fabs(first->q_over_pt[i])));
        CHECK(std::fabs(tracks.time0[i] - start - first->time0[i]) < 0.05);
      }
      CHECK(outcome.peak_bytes < 40'000'000);  // Less than a byte for each time bin.
    }
  }
}
