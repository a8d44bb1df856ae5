// The free finder on tracks whose truth is known exactly.
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "core/detector/gases.hpp"
#include "core/input/points.hpp"
#include "io/config/detector_file.hpp"
#include "reco/engine/event_batch.hpp"
#include "reco/graph/graph.hpp"
#include "unit_tests/support/fixtures.hpp"

namespace {

using namespace driftline;
using namespace driftline::testing;

/// A cube of 1 m round the origin.
Detector cube(const std::string& drift = "+z", const std::string& centre = "[0, 0, 50]") {
  return io::parse_detector(fmt::format(R"(name = "cube"
particles = ["pion", "proton", "alpha"]
drift = {{ length = 100, velocity = 5, sampling = 25 }}
gas = {{ name = "Ar", pressure = 5, diffusion_transverse = 0.015, diffusion_longitudinal = 0.015 }}
[[modules]]
centre = {}
drift = "{}"
grid = {{ columns = 250, rows = 250, pad_width = 0.4 }})",
                                        centre, drift),
                            "cube.toml");
}

struct Shot {
  Vec place, direction;
  double rigidity;
  const char* kind = "pion";
};

/// Points every 2 mm along particles that slow down in the cube, blurred by 1 mm. Adds each one's path to
/// `ranges`.
Frame points_of(const std::vector<Shot>& shots, float bz, std::vector<double>* ranges = nullptr) {
  constexpr double step = 0.02;
  const Detector detector = cube();
  const Gas& gas = detector.gas;
  std::mt19937 random(7);
  std::normal_distribution<double> blur(0, 0.1);
  HostPoints points;
  const Detector anywhere = point_cloud();
  for (size_t k = 0; k < shots.size(); ++k) {
    const Species species = species_named(shots[k].kind);
    Vec place = shots[k].place;
    Vec direction = unit(shots[k].direction);
    double energy = std::hypot(shots[k].rigidity * species.charge, species.mass);
    int n = 0;
    for (; energy > species.mass * 1.00005 && detector.chamber->modules[0].depth(place) > 0; ++n) {
      const double p = std::sqrt(energy * energy - species.mass * species.mass);
      const double loss = stopping_power(gas, species, p / species.mass);
      const auto angle =
          static_cast<float>(bend_per_kg * bz * species.charge / std::copysign(p, shots[k].rigidity) * step);
      direction = unit(direction + angle * cross({0, 0, 1}, direction));
      place = place + static_cast<float>(step) * direction;
      energy -= loss * step;
      if (n % 10 != 0) continue;
      const ListedHit hit{static_cast<uint32_t>(points.x.size()),
                          place.x + blur(random),
                          place.y + blur(random),
                          place.z + blur(random),
                          {},
                          {},
                          1e6 * loss,
                          k};
      add_point(anywhere, hit, points);
    }
    if (ranges != nullptr) ranges->push_back(n * step);
  }
  Frame frame = frame_of_points(points);
  frame.info.bz = bz;
  return frame;
}

HostFreeTracks free_tracks(const Frame& frame, const Detector& detector) {
  Graph graph(detector, settings_for(detector));
  Frame result;
  graph.run(frame, {}, result);
  return *result.free_tracks;
}

/// The track that has over 80 % of a particle's points.
size_t track_of(int particle, const Frame& frame, const HostFreeTracks& tracks) {
  const HostColumn<int32_t>& label = frame.points->particle;
  for (size_t i = 0; i < tracks.length.size(); ++i) {
    const auto n = std::count_if(tracks.point_index.data() + tracks.point_offsets[i],
                                 tracks.point_index.data() + tracks.point_offsets[i + 1],
                                 [&](uint32_t point) { return label[point] == particle; });
    if (5 * n > 4 * std::count(label.begin(), label.end(), particle)) return i;
  }
  FAIL("no track has particle ", particle);
  return 0;
}

Vec start_of(const HostFreeTracks& tracks, size_t i) {
  return {tracks.first_x[i], tracks.first_y[i], tracks.first_z[i]};
}
Vec heading_of(const HostFreeTracks& tracks, size_t i) {
  return {tracks.dir_x[i], tracks.dir_y[i], tracks.dir_z[i]};
}

constexpr Vec star_vertex{5, -8, -20};

/// A spiral that winds down to rest, a track along the drift, a stiff one and a proton that stops.
std::vector<Shot> star() {
  return {{star_vertex, {1, 0, 0.25F}, -0.07},
          {star_vertex, {0, 0, -1}, 0.5},
          {star_vertex, {-1, -0.4F, 0.1F}, 0.6},
          {star_vertex, {-0.3F, 1, -0.5F}, 0.15, "proton"}};
}

Frame moved(Frame frame, const std::function<Vec(Vec)>& move) {
  HostPoints& points = *frame.points;
  for (size_t i = 0; i < points.x.size(); ++i) {
    const Vec place = move({points.x[i], points.y[i], points.z[i]});
    points.x[i] = place.x;
    points.y[i] = place.y;
    points.z[i] = place.z;
  }
  return frame;
}

}  // namespace

TEST_SUITE("free") {
  TEST_CASE("tracks in any direction get their vertex, rigidity, range and species") {
    std::vector<double> ranges;
    const std::vector<Shot> shots = star();
    const Frame frame = points_of(shots, 20, &ranges);
    const HostFreeTracks tracks = free_tracks(frame, cube());
    REQUIRE(tracks.length.size() == shots.size());
    for (int k = 0; k < 4; ++k) {
      INFO("particle ", k);
      const size_t i = track_of(k, frame, tracks);
      CHECK(length_of(Vec{tracks.vertex_x[i], tracks.vertex_y[i], tracks.vertex_z[i]} - star_vertex) < 0.1);
      CHECK(length_of(heading_of(tracks, i) - unit(shots[k].direction)) < 0.03);
      CHECK(std::fabs(tracks.length[i] - ranges[k]) < 0.5 + 0.002 * ranges[k]);
      if (k != 1) CHECK(std::fabs(tracks.rigidity[i] / shots[k].rigidity - 1) < 0.05);
      CHECK(std::isfinite(tracks.range_energy[i]) == (k == 0 || k == 3));
    }
    const size_t proton = track_of(3, frame, tracks);
    CHECK(tracks.mass[proton] == species_named("proton").mass);
    CHECK(std::fabs(tracks.range_energy[proton] / (std::hypot(0.15, 0.93827) - 0.93827) - 1) < 0.03);
    CHECK(tracks.charge[track_of(0, frame, tracks)] == -1);
  }

  TEST_CASE("a lone particle flies towards its Bragg peak, with or without a description") {
    const Frame frame = points_of({{{10, 10, 10}, {-1, 0.2F, -0.7F}, 0.15, "proton"}}, 0);
    for (const Detector& detector : {cube(), point_cloud()}) {
      const HostFreeTracks tracks = free_tracks(frame, detector);
      REQUIRE(tracks.length.size() == 1);
      CHECK(length_of(start_of(tracks, 0) - Vec{10, 10, 10}) < 0.5);
      CHECK(std::isnan(tracks.rigidity[0]));
    }
  }

  TEST_CASE("turning and shifting a cloud turns and shifts its tracks") {
    const Frame frame = points_of(star(), 20);
    const auto turn = [](Vec a) { return Vec{0.8F * a.x - 0.6F * a.y, 0.6F * a.x + 0.8F * a.y, a.z}; };
    const auto move = [&](Vec a) { return turn(a) + Vec{31, -17, 120}; };
    const HostFreeTracks before = free_tracks(frame, point_cloud());
    const HostFreeTracks after = free_tracks(moved(frame, move), point_cloud());
    REQUIRE(before.length.size() == 4);
    REQUIRE(after.length.size() == 4);
    for (size_t i = 0; i < 4; ++i) {
      CHECK(length_of(move(start_of(before, i)) - start_of(after, i)) < 0.02);
      CHECK(length_of(turn(heading_of(before, i)) - heading_of(after, i)) < 0.003);
    }
  }

  TEST_CASE("the drift and the field may lie along any axis") {
    const Frame frame = points_of(star(), 20);
    const HostFreeTracks along_z = free_tracks(frame, cube());
    for (const int axis : {0, 1}) {
      const HostFreeTracks tracks =
          free_tracks(moved(frame, [&](Vec a) { return z_to_axis(a, axis); }),
                      axis == 0 ? cube("+x", "[50, 0, 0]") : cube("+y", "[0, 50, 0]"));
      const size_t i = track_of(0, frame, tracks);
      const size_t j = track_of(0, frame, along_z);
      CHECK(std::fabs(tracks.rigidity[i] / along_z.rigidity[j] - 1) < 0.003);
      CHECK(length_of(axis_to_z(heading_of(tracks, i), axis) - heading_of(along_z, j)) < 0.003);
    }
  }

  TEST_CASE("an event has the same tracks in a batch as alone") {
    const std::vector<Frame> events{points_of(star(), 20), points_of({}, 5),
                                    points_of({star()[0], star()[2]}, -15)};
    Frame batch;
    for (const Frame& event : events) {
      REQUIRE(fits_batch(batch, event));
      add_to_batch(event, batch);
    }
    for (const Detector& detector : {cube(), point_cloud()}) {
      Graph graph(detector, settings_for(detector));
      Frame together;
      graph.run(batch, {}, together);
      for (size_t k = 0; k < events.size(); ++k) {
        Frame part;
        take_from_batch(together, k, part);
        const HostFreeTracks alone = free_tracks(events[k], detector);
        CHECK(part.free_tracks->point_offsets == alone.point_offsets);
        CHECK(part.free_tracks->point_index == alone.point_index);
        CHECK(part.free_tracks->covariance == alone.covariance);
      }
    }
  }

  TEST_CASE("a solid block gives a point cloud no tracks, and a heap in one place gives none at all") {
    for (const double pitch : {0.4, 0.0}) {
      HostPoints points;
      for (int i = 0; i < 8000; ++i) {
        const int cell[3] = {i % 20, i / 20 % 20, i / 400};
        add_point(point_cloud(), {0, pitch * cell[0], pitch * cell[1], pitch * cell[2], {}, {}, {}, {}},
                  points);
      }
      CHECK(free_tracks(frame_of_points(points), point_cloud()).length.empty());
      // A description's narrow tracks peel a block from its edges, but none takes another's point.
      HostColumn<uint32_t> taken = free_tracks(frame_of_points(points), cube()).point_index;
      std::sort(taken.begin(), taken.end());
      CHECK(std::adjacent_find(taken.begin(), taken.end()) == taken.end());
      CHECK((pitch > 0 || taken.empty()));
    }
  }
}
