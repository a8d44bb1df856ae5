// The tracker's steps, and the merging, each on its own.
#include <doctest/doctest.h>

#include <algorithm>

#include "merger/merger.hpp"
#include "tracker/rows/steps.hpp"
#include "tracker/tracker.hpp"
#include "unit_tests/support/device.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

struct Stages : Device {
  Frame frame;
  Hits hits;
  Span<uint8_t> claimed;

  explicit Stages(const std::vector<Crossing>& all)
      : Device({5, false, 500}),
        frame(frame_of(all, 5)),
        hits(tracker::make_hits(context, upload(context.exec, *frame.clusters, arena), arena)),
        claimed(filled(context.exec, arena, hits.size() + Hits::spare, uint8_t{0})) {}

  tracker::Seeds seeds(int first_row, int stride, int n_rows) {
    const tracker::Band band{first_row, stride, n_rows, 0, context.geometry.n_sectors()};
    return tracker::find_seeds(context, hits, claimed, band, {hits.size(), arena}, arena);
  }
};

const Helix central{0.3, 0.2, 0.4};  // It stays in sector 0.

}  // namespace

TEST_SUITE("tracker_steps") {
  TEST_CASE("hits are sorted by time within a row, however many share a cell") {
    std::vector<Crossing> all(200);
    for (int i = 0; i < 200; ++i) all[i] = {20, 7, 1.5, -10 - 0.1 * (i * 37 % 200)};
    all.push_back({20, 8, -2, -100});
    const Stages stages(all);
    const std::vector<Hit> hits = stages.fetch(stages.hits.hit);
    const std::vector<uint32_t> cluster = stages.fetch(stages.hits.cluster);
    CHECK(std::is_sorted(hits.begin(), hits.end() - 1, [](Hit a, Hit b) { return a.time < b.time; }));
    for (size_t i = 0; i < hits.size(); ++i) CHECK(hits[i].time == stages.frame.clusters->time[cluster[i]]);
    CHECK(hits.back().y * stages.hits.cm_per_y == doctest::Approx(-2).epsilon(0.002).scale(0));
    const std::vector<uint8_t> occupancy = stages.fetch(stages.hits.occupancy);
    CHECK(occupancy[100] > Hits::occupancy_steps * (-4 - Hits::least_log_density));
  }

  TEST_CASE("a track gives one seed in a band, and a gap makes that two") {
    Stages whole(crossings(central, 5));
    const std::vector<tracker::Seed> seeds = whole.fetch(whole.seeds(100, 2, 15).seeds);
    REQUIRE(seeds.size() == 1);
    CHECK(seeds[0].row == 100);
    CHECK(seeds[0].sector == 0);
    Stages broken(without_rows(crossings(central, 5), 114, 114));
    CHECK(broken.seeds(100, 2, 15).seeds.size() == 2);
  }

  TEST_CASE("hits that zigzag give no seed") {
    std::vector<Crossing> all(30);
    for (int row = 0; row < 30; ++row) all[row] = {0, row, row % 2 * 0.8, 50};
    CHECK(Stages(all).seeds(0, 1, 30).seeds.empty());
  }

  TEST_CASE("a seed is followed to both ends, and its hits seed no more") {
    Stages stages(crossings(central, 5));
    const std::vector<Tracklet> tracklets = stages.fetch(tracker::follow_seeds(
        stages.context, stages.hits, stages.seeds(60, 2, 5), stages.claimed, stages.arena));
    REQUIRE(tracklets.size() == 1);
    CHECK(tracklets[0].n_hits == 152);
    CHECK(tracklets[0].inner.state.q_over_pt == doctest::Approx(0.3).epsilon(0.005).scale(0));
    CHECK(stages.seeds(1, 2, 76).seeds.empty());
  }

  TEST_CASE("of two tracklets with the same hits, one is selected") {
    Stages stages(crossings(central, 5));
    const tracker::Seeds seeds = stages.seeds(60, 2, 5);
    const auto tracklets =
        tracker::follow_seeds(stages.context, stages.hits, seeds, stages.claimed, stages.arena);
    CHECK(tracker::select_tracklets(
              stages.context, stages.hits.size(),
              concatenate<Tracklet>(stages.context.exec, {tracklets, tracklets}, stages.arena), stages.arena)
              .size() == 1);
  }

  TEST_CASE("the follower crosses a sector edge by itself") {
    const std::vector<Crossing> all = crossings({2, 0.2, 0.3}, 5);
    REQUIRE(all.front().sector != all.back().sector);
    Stages stages(all);
    const std::vector<Tracklet> tracks =
        stages.fetch(tracker::find_tracklets(stages.context, stages.hits, {}, stages.arena));
    REQUIRE(tracks.size() == 1);
    CHECK(tracks[0].n_hits == all.size());
  }

  TEST_CASE("the sides give the same tracklets in the same order, whether or not they are taken apart") {
    std::vector<Crossing> all;
    // Tracks that end early are found in later rounds.
    for (int i = 0; i < 12; ++i) {
      const Helix helix{0.3, 0.5 * i, i % 2 == 0 ? 0.4 : -0.4};
      all = all + without_rows(crossings(helix, 5), 151 - i % 3 * 55, 151);
    }
    Stages stages(all);
    const auto outline = [&](const tracker::Workers& workers) {
      std::vector<std::tuple<int, int, float>> found;
      for (const Tracklet& tracklet :
           stages.fetch(tracker::find_tracklets(stages.context, stages.hits, workers, stages.arena)))
        found.emplace_back(tracklet.inner.sector, tracklet.n_hits, tracklet.score);
      return found;
    };
    const auto whole = outline({});
    REQUIRE(whole.size() == 12);
    CHECK(whole == outline({[&](const tracker::Workers::Work& work) {
            for (const int side : {1, 0}) work(side, stages.context, stages.arena);
          }}));
  }

  TEST_CASE("pieces join across a long gap only if they are one helix") {
    const std::vector<Crossing> inner = without_rows(crossings(central, 5), 50, 151);
    for (const double z : {0.0, 3.0}) {
      Helix other = central;
      other.z = z;
      Stages stages(inner + without_rows(crossings(other, 5), 0, 80));
      const auto pieces = tracker::find_tracklets(stages.context, stages.hits, {}, stages.arena);
      REQUIRE(pieces.size() == 2);
      CHECK(merger::merge_tracks(stages.context, stages.hits, pieces, stages.arena).size() ==
            (z == 0 ? 1 : 2));
    }
  }
}
