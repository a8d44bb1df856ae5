// Makes the hits of a few helices in Kokkos Views, and has Driftline find their tracks.
#include <cmath>
#include <cstdio>
#include <driftline/driftline.hpp>
#include <exception>

namespace {

constexpr int n_particles = 8, n_rows = 32;
constexpr float bz = 5;  // kG

struct MakeHits {
  Kokkos::View<float*> x, y, z;

  /// Where particle i / n_rows crosses the radius of one of STAR's outer rows.
  KOKKOS_FUNCTION void operator()(int i) const {
    const int particle = i / n_rows;
    const float pt = 0.5F + 0.25F * static_cast<float>(particle);
    const float curvature = 2.9979e-4F * bz / pt;
    const float row_x = 127.195F + 2 * static_cast<float>(i % n_rows);
    // It heads along the middle of its sector at x = 160 cm.
    const float start = std::asin(160 * curvature);
    const float now = std::asin((160 - row_x) * curvature);
    const float row_y = (std::cos(now) - std::cos(start)) / curvature;
    const float sector = 0.5235988F * static_cast<float>(particle);
    x(i) = row_x * std::cos(sector) - row_y * std::sin(sector);
    y(i) = row_x * std::sin(sector) + row_y * std::cos(sector);
    z(i) = 0.4F * (start - now) / curvature;
  }
};

int find_tracks() {
  constexpr int n = n_particles * n_rows;
  const MakeHits made{Kokkos::View<float*>("x", n), Kokkos::View<float*>("y", n),
                      Kokkos::View<float*>("z", n)};
  Kokkos::parallel_for("make_hits", n, made);

  const driftline::api::Detector detector("star-tpc");
  driftline::api::Settings settings(detector);
  settings.set("merger.min_clusters", 20);
  driftline::api::Graph graph(detector, settings);

  driftline::api::Hits hits;
  hits.x = made.x;
  hits.y = made.y;
  hits.z = made.z;
  const std::vector<driftline::api::Track> tracks = graph.run(hits, bz);

  for (const driftline::api::Track& track : tracks) {
    std::printf("pT %.2f GeV/c, eta %.2f, phi %5.2f, charge %+d, %zu hits\n", track.pt, track.eta, track.phi,
                track.charge, track.hits.size());
  }
  return tracks.size() == n_particles ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    const Kokkos::ScopeGuard kokkos(argc, argv);
    return find_tracks();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
