#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

HostClusters clusters_of(const std::vector<Digit>& digits, int64_t n_time_bins = 500) {
  return *reconstruct(frame_of(digits, n_time_bins)).clusters;
}

/// Digits of one row and time bin, from `first_pad` on. A 0 is no digit.
std::vector<Digit> along_pads(const std::vector<double>& charges, int first_pad = 20) {
  std::vector<Digit> digits;
  for (size_t i = 0; i < charges.size(); ++i) {
    if (charges[i] > 0)
      digits.push_back({3, 10, first_pad + static_cast<int>(i), 100, charges[i], static_cast<int>(i)});
  }
  return digits;
}

}  // namespace

TEST_SUITE("clusterer") {
  TEST_CASE("a lone cluster has the moments of its digits, and the label of its peak") {
    const HostClusters c = clusters_of(
        {{21, 5, 30, 100, 40, 7}, {21, 5, 31, 100, 20, 8}, {21, 5, 30, 99, 10}, {21, 5, 30, 101, 10}});
    REQUIRE(c.time.size() == 1);
    CHECK(c.row_offsets[21 * 152 + 5] == 0);
    CHECK(c.row_offsets[21 * 152 + 6] == 1);
    CHECK(c.pad[0] == 30.25 * 64);
    CHECK(c.time[0] == 100 * 64);
    CHECK(c.sigma_pad[0] == std::lround(std::sqrt(3.0 / 16) * 32));
    CHECK(c.sigma_time[0] == 16);
    CHECK(c.q_max[0] == 40);
    CHECK(c.q_tot[0] == 80);
    CHECK(c.flags[0] == 0);
    CHECK(c.particle[0] == 7);
  }

  TEST_CASE("faint digits make no cluster") {
    CHECK(clusters_of(along_pads({3.75, 3.5})).time.empty());
    CHECK(clusters_of(along_pads({5})).time.empty());
    CHECK(clusters_of(along_pads({5.25})).flags == HostColumn<uint8_t>{cluster_flag::single});
  }

  TEST_CASE("a flat top gives one cluster") {
    CHECK(clusters_of(along_pads({10, 50, 50, 10})).pad == HostColumn<uint16_t>{21 * 64 + 32});
  }

  TEST_CASE("a second peak needs a valley") {
    CHECK(clusters_of(along_pads({100, 55, 60})).time.size() == 1);
    const HostClusters c = clusters_of(along_pads({120, 30, 60}));
    REQUIRE(c.time.size() == 2);
    // The digit between goes 20 : 10, by height, and each peak has a small claim on the other.
    CHECK(c.q_tot == HostColumn<uint16_t>{143, 67});
    CHECK((c.flags[0] & c.flags[1] & cluster_flag::split_pad) != 0);
    CHECK(((c.flags[0] | c.flags[1]) & cluster_flag::split_time) == 0);
  }

  TEST_CASE("a digit two pads off counts only if the one between has charge") {
    CHECK(clusters_of(along_pads({50, 20, 3.5})).q_tot == HostColumn<uint16_t>{74});
    CHECK(clusters_of(along_pads({50, 0, 3.5})).q_tot == HostColumn<uint16_t>{50});
  }

  TEST_CASE("clusters on the last pads are flagged") {
    CHECK((clusters_of(along_pads({10, 50}, 0)).flags[0] & cluster_flag::edge) != 0);
    CHECK((clusters_of(along_pads({50}, alice().rows[10].n_pads - 1)).flags[0] & cluster_flag::edge) != 0);
    CHECK((clusters_of(along_pads({50, 10}, 1)).flags[0] & cluster_flag::edge) == 0);
  }

  TEST_CASE("a noisy pad holds no peak, unless it saw a real particle") {
    std::vector<Digit> often(300);
    std::vector<Digit> run(250);
    for (int i = 0; i < 300; ++i) often[i] = {0, 0, 9, i * 5 / 3, 10.0 + i % 7 * 5};
    for (int i = 0; i < 250; ++i) run[i] = {0, 0, 9, 1000 + i, 10.0 + i % 7 * 5};
    CHECK(clusters_of(often, 500).time.empty());
    CHECK_FALSE(clusters_of(often, 5000).time.empty());
    CHECK(clusters_of(run, 5000).time.empty());
    run[3].adc = 800;
    CHECK_FALSE(clusters_of(run, 5000).time.empty());
  }

  TEST_CASE("clusters do not depend on where the tiles are cut") {
    std::mt19937 engine(3);
    std::vector<Digit> digits;
    for (int cell = 0; cell < 40 * 120; ++cell) {
      if (engine() % 3 == 0)
        digits.push_back(
            {35, 151, 98 + cell % 40, cell / 40, 3.25 + static_cast<double>(engine() % 400) / 4});
    }
    const HostClusters first = clusters_of(digits);
    REQUIRE(first.time.size() > 200);
    for (const int shift : {1, 13, 47, 1 << 18}) {
      std::vector<Digit> later = digits;
      for (Digit& digit : later) digit.time += shift;
      HostClusters c = clusters_of(later, shift + 500);
      for (uint32_t& time : c.time) time -= shift * 64;
      CHECK(first_difference(c, first) == "");
    }
  }

  TEST_CASE("the densest pattern of the highest peaks loses none") {
    std::vector<Digit> digits(69 * 60);
    for (int cell = 0; cell < 69 * 60; ++cell) digits[cell] = {1, 151, cell % 69 * 2, cell / 69 * 2, 1023.75};
    const HostClusters c = clusters_of(digits);
    CHECK(c.time.size() == digits.size());
    CHECK(std::count(c.q_tot.begin(), c.q_tot.end(), 1024) == digits.size());
  }

  TEST_CASE("a frame without digits has no clusters") {
    const HostClusters c = clusters_of({});
    CHECK(c.row_offsets.size() == 36 * 152 + 1);
    CHECK(c.row_offsets.back() == 0);
    CHECK(clusters_of({}, 0).time.empty());
  }
}
