// Turning, mirroring or delaying an event does the same to its tracks.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "unit_tests/support/fixtures.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

struct Symmetry {
  int turn;
  bool flip_y, flip_z;
  int delay;

  /// It moves clusters, not digits: ties between equal digits go to the later pad.
  Frame of(const Frame& frame) const {
    const int n = alice().sectors_per_side;
    const HostClusters& from = *frame.clusters;
    Frame moved;
    moved.info = {flip_y ? -frame.info.bz : frame.info.bz, true, frame.info.n_time_bins + delay};
    HostClusters& to = moved.clusters.emplace();
    to.row_offsets.push_back(0);
    for (int key = 0; key < 2 * n * alice().n_rows(); ++key) {
      const int sector = key / alice().n_rows();
      const int row = key % alice().n_rows();
      const int unturned = (sector + n - turn) % n;
      const int source =
          (((sector >= n) != flip_z ? n : 0) + (flip_y ? n - 1 - unturned : unturned)) * alice().n_rows() +
          row;
      for (uint64_t i = from.row_offsets[source]; i < from.row_offsets[source + 1]; ++i) {
        HostClusters::columns(
            [&](const ColumnInfo& column, const auto& a, auto& b) {
              if (column.has_rows() && !a.empty()) b.push_back(a[i]);
            },
            from, to);
        to.time.back() += delay * position_scale;
        if (flip_y != flip_z)
          to.pad.back() =
              static_cast<uint16_t>((alice().rows[row].n_pads - 1) * position_scale - to.pad.back());
      }
      to.row_offsets.push_back(to.time.size());
    }
    return moved;
  }

  /// Whether track j is what track i becomes.
  bool maps(const HostTracks& a, size_t i, const HostTracks& b, size_t j) const {
    const float y_sign = flip_y ? -1 : 1;
    const float z_sign = flip_z ? -1 : 1;
    const double turned = y_sign * a.alpha[i] + turn * alice().sector_angle() - b.alpha[j];
    return std::fabs(std::remainder(turned, 2 * M_PI)) < 1e-4 && a.ndf[i] == b.ndf[j] &&
           std::fabs(y_sign * a.y[i] - b.y[j]) < 0.005 && std::fabs(z_sign * a.z[i] - b.z[j]) < 0.05 &&
           std::fabs(z_sign * a.tan_lambda[i] - b.tan_lambda[j]) < 1e-4 &&
           std::fabs(a.q_over_pt[i] - b.q_over_pt[j]) < 1e-3 &&
           std::fabs(a.time0[i] + delay - b.time0[j]) < 0.1;
  }
};

}  // namespace

TEST_SUITE("symmetry") {
  TEST_CASE("turned by whole sectors, mirrored in y or z, and delayed") {
    for (uint32_t seed = 1; seed <= 2; ++seed) {
      validation::Simulation simulation;
      simulation.particles = 20;
      simulation.min_pt = 0.2;
      simulation.time_bins = 100;
      simulation.seed = seed;
      const Frame found = reconstruct(validation::simulate(alice(), simulation, 0));
      const HostTracks& tracks = *found.tracks;
      REQUIRE(tracks.x.size() >= 18);
      validation::Random random(seed, 0);
      const auto below = [&](int n) { return 1 + static_cast<int>(random.flat() * (n - 1)); };
      for (const Symmetry symmetry : {Symmetry{below(18), false, false, 0},
                                      {0, true, false, 0},
                                      {0, false, true, 0},
                                      {0, false, false, below(1'000'000)},
                                      {below(18), true, true, below(1000)}}) {
        INFO("seed ", seed, ", turn ", symmetry.turn, ", flips ", symmetry.flip_y, symmetry.flip_z,
             ", delay ", symmetry.delay);
        const HostTracks moved = *reconstruct(symmetry.of(found)).tracks;
        std::vector<size_t> rows(moved.x.size());
        std::iota(rows.begin(), rows.end(), 0);
        CHECK(rows.size() == tracks.x.size());
        for (size_t i = 0; i < tracks.x.size(); ++i)
          CHECK(std::any_of(rows.begin(), rows.end(),
                            [&](size_t j) { return symmetry.maps(tracks, i, moved, j); }));
      }
    }
  }
}
