#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "io/dlz/dlz_file.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

Frame compress(const Frame& input, bool round = false, bool reject = false) {
  Frame output;
  Graph(alice(), {}).run(input, {false, false, false, true, round, reject}, output);
  return output;
}

HostClusters decompress(const Frame& input) {
  Frame output;
  Graph(alice(), {}).run(input, {true, false}, output);
  return *output.clusters;
}

using Values = std::array<uint32_t, 8>;

/// The clusters as they stand, each with its row.
std::vector<Values> listed(const HostClusters& c) {
  std::vector<Values> all;
  for (uint32_t row = 0; row + 1 < c.row_offsets.size(); ++row) {
    for (size_t i = c.row_offsets[row]; i < c.row_offsets[row + 1]; ++i) {
      all.push_back(
          {row, c.time[i], c.pad[i], c.q_max[i], c.q_tot[i], c.sigma_pad[i], c.sigma_time[i], c.flags[i]});
    }
  }
  return all;
}

/// Any values that a file may hold, in no order, and tracks that jump anywhere and repeat themselves.
Frame wild_frame(uint32_t seed, size_t n) {
  std::mt19937 engine(seed);
  std::vector<Crossing> places(n);
  for (Crossing& place : places)
    place = {static_cast<int>(engine() % 36), static_cast<int>(engine() % 4 * 50), 0, 0};
  Frame frame = frame_of(places, 5, true);
  HostClusters& c = *frame.clusters;
  const auto any = [&](uint32_t most) {
    return engine() % 8 == 0 ? most : engine() % 2 == 0 ? engine() % most : engine() % 70;
  };
  for (size_t i = 0; i < n; ++i) {
    c.time[i] = any(0xFFFFFFFF);
    c.pad[i] = any(66 * 64);
    c.q_max[i] = any(0xFFFF);
    c.q_tot[i] = any(0xFFFF);
    c.sigma_pad[i] = any(255);
    c.sigma_time[i] = any(255);
    c.flags[i] = any(255);
  }
  HostTracks& tracks = frame.tracks.emplace();
  tracks.cluster_offsets = {0};
  for (const size_t length : {size_t{0}, std::min<size_t>(n, 1), n / 2, n / 8}) {
    for (size_t i = 0; i < length; ++i) tracks.cluster_index.push_back(engine() % n);
    tracks.cluster_offsets.push_back(tracks.cluster_index.size());
    tracks.q_over_pt.push_back(1);
  }
  return frame;
}

Frame simulated_result() {
  validation::Simulation simulation;
  simulation.particles = 60;
  simulation.noise = 0.5;
  Frame result = reconstruct(validation::simulate(alice(), simulation, 0));
  result.clusters->particle.clear();
  result.clusters->particle2.clear();
  return result;
}

}  // namespace

TEST_SUITE("compression") {
  TEST_CASE("our clusters come back exactly, and tracks make them smaller") {
    Frame result = simulated_result();
    const Frame with_tracks = compress(result);
    CHECK(first_difference(decompress(with_tracks), *result.clusters) == "");
    result.tracks.reset();
    const Frame without = compress(result);
    CHECK(first_difference(decompress(without), *result.clusters) == "");
    CHECK(with_tracks.compressed->words.size() * 10 < without.compressed->words.size() * 9);
    CHECK(with_tracks.compressed->words.size() * 16 < result.clusters->time.size() * 40);
  }

  TEST_CASE("any clusters come back, sorted") {
    for (const size_t n : {0, 1, 1023, 1024, 1025, 5000}) {
      INFO(n, " clusters");
      const Frame frame = wild_frame(n, n);
      std::vector<Values> expected = listed(*frame.clusters);
      std::sort(expected.begin(), expected.end());
      CHECK(listed(decompress(compress(frame))) == expected);
    }
  }

  TEST_CASE("rounding keeps 4 bits of charges and 3 of widths, and all of the rest") {
    Frame frame = frame_of(std::vector<Crossing>{{0, 0, 1, 30}, {0, 0, 1, 20}, {0, 0, 1, 10}}, 5);
    HostClusters& c = *frame.clusters;
    c.q_max = {15, 17, 1023};
    c.q_tot = {100, 99, 65535};
    c.sigma_pad = {7, 9, 255};
    c.sigma_time = {0, 21, 22};
    const HostClusters rounded = decompress(compress(frame, true));
    c.q_max = {15, 18, 1024};
    c.q_tot = {104, 96, 61440};
    c.sigma_pad = {7, 10, 224};
    c.sigma_time = {0, 20, 24};
    CHECK(first_difference(rounded, c) == "");
  }

  TEST_CASE("rejection drops later legs and soft tracks, and nothing else") {
    const Helix looper{7, 0.5, 0.15};
    const std::vector<Crossing> kept =
        crossings(looper, 5) + crossings({1, 3, 0.5}, 5) + std::vector<Crossing>{{30, 40, 0, -100}};
    const std::vector<Crossing> all =
        crossings(looper, 5, 3) + crossings({1, 3, 0.5}, 5) + std::vector<Crossing>{{30, 40, 0, -100}};
    const Frame compressed = compress(frame_of(all, 5), false, true);
    const std::vector<Values> left = listed(decompress(compressed));
    std::vector<Values> wanted = listed(*frame_of(kept, 5).clusters);
    std::sort(wanted.begin(), wanted.end());
    CHECK(std::includes(left.begin(), left.end(), wanted.begin(), wanted.end()));
    CHECK(compressed.compressed->n_rejected == all.size() - left.size());
    // Where a leg turns it runs along the rows, and is on no track.
    CHECK(compressed.compressed->n_rejected > (all.size() - kept.size()) * 8 / 10);

    // A good track of the input protects its clusters, whatever the reconstruction makes of them.
    Frame input = frame_of(all, 5);
    HostTracks& tracks = input.tracks.emplace();
    tracks.cluster_index.resize(all.size());
    std::iota(tracks.cluster_index.begin(), tracks.cluster_index.end(), 0);
    tracks.cluster_offsets = {0, all.size()};
    tracks.q_over_pt = {19};
    CHECK(compress(input, false, true).compressed->n_rejected == 0);
    tracks.q_over_pt = {-21};
    CHECK(compress(input, false, true).compressed->n_rejected > compressed.compressed->n_rejected);
  }

  TEST_CASE("clusters that cannot be coded are refused") {
    Frame frame = wild_frame(1, 10);
    frame.clusters->q_max.clear();
    CHECK_HAS(error_of([&] { compress(frame); }), "needs the column clusters/q_max");
    frame.clusters->x.assign(10, 0);
    CHECK_HAS(error_of([&] { compress(frame); }), "x, y and z");
  }

  TEST_CASE("damaged words are noticed, even with no checksum") {
    Frame frame = compress(wild_frame(2, 500));
    frame.compressed->words[1] ^= 1;
    CHECK_HAS(error_of([&] { decompress(frame); }), "do not decode");
  }

  TEST_CASE("a flipped bit or a cut anywhere in a file is refused") {
    const TemporaryFolder folder;
    const Frame frame = compress(wild_frame(3, 20));
    io::DlzWriter writer(folder / "a.dlz", alice(), "");
    writer.write("first", frame);
    writer.write("second", frame);
    writer.commit();
    const auto refusal = [&](const std::string& bytes) {
      return error_of([&] {
        const auto source = io::open_source(folder.write("b.dlz", bytes));
        for (const char* name : {"first", "second"}) source->read(name, {false, true}, alice());
      });
    };
    const std::string whole = folder.read("a.dlz");
    CHECK(refusal(whole) == "");
    for (size_t i = 0; i < whole.size(); i += i < 40 || i + 60 > whole.size() ? 1 : 37) {
      std::string flipped = whole;
      flipped[i] = static_cast<char>(flipped[i] ^ 1 << i % 8);
      CHECK_HAS(refusal(flipped), "b.dlz");
      CHECK_HAS(refusal(whole.substr(0, i)), "b.dlz");
    }
  }

  TEST_CASE("run, compress, decompress and the second pass agree") {
    const TemporaryFolder folder;
    const auto succeeds = [&](const std::vector<std::string>& arguments) {
      return reco(arguments).status == 0;
    };
    const auto second_frame = [&](const char* name) {
      return io::EventReader(folder / name).read("000001", {false, true, true}, alice());
    };
    REQUIRE(
        succeeds({"simulate", "-o", folder / "in.h5", "--particles", "10", "--frames", "2", "--bz", "2"}));
    CHECK_HAS(reco({"run", folder / "in.h5", "-o", folder / "out.h5", "--compressed", folder / "a.dlz"}).out,
              "bits each");
    REQUIRE(succeeds({"compress", folder / "out.h5", "-o", folder / "b.dlz"}));
    REQUIRE(succeeds({"decompress", folder / "b.dlz", "-o", folder / "back.h5"}));
    REQUIRE(succeeds({"run", folder / "a.dlz", "-o", folder / "again.h5"}));
    CHECK(first_difference(*second_frame("back.h5").clusters, *second_frame("out.h5").clusters) == "");
    CHECK(first_difference(*second_frame("again.h5").tracks, *second_frame("out.h5").tracks) == "");
    CHECK(second_frame("back.h5").info.bz == 2);
    CHECK_HAS(reco({"info", folder / "a.dlz"}).out, "frames: 2");
    CHECK_HAS(reco({"compress", folder / "in.h5", "-o", folder / "c.dlz", "--round", "--reject"}).out,
              "clusters rejected");
    CHECK_HAS(reco({"bench", folder / "in.h5", "--compress", "--repeat", "1", "--json"}).out, "\"compress\"");
    CHECK_HAS(reco({"decompress", folder / "in.h5", "-o", folder / "x.h5"}).err, "does not start as a .dlz");
    CHECK_HAS(reco({"run", folder / "in.h5", "-o", folder / "x.h5", "--round"}).err, "requires --compressed");
  }
}
