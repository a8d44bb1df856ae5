// Fitting stored tracks again.
#include "core/tables/refit.hpp"

#include <doctest/doctest.h>

#include <algorithm>

#include "io/hdf5/event_file.hpp"
#include "reco/graph/graph.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

Frame refitted(Frame frame, float mass, bool outward = false) {
  assume_masses(mass, {}, frame.info.bz != 0, *frame.tracks);
  Wanted wanted;
  wanted.refit = Refit{outward};
  Frame result;
  Graph(alice(), {}).run(frame, wanted, result);
  frame.tracks = result.tracks;
  frame.failed_refits = result.failed_refits;
  return frame;
}

}  // namespace

TEST_SUITE("refit") {
  TEST_CASE("it gives the helix back at both ends, whatever state was stored, and twice is as once") {
    for (const double bz : {-5.0, 0.0}) {
      Frame frame = reconstruct(frame_of(crossings({0.8, 0.3, -0.5}, bz), bz));
      const HostTracks found = *frame.tracks;
      frame.tracks->q_over_pt.at(0) = NAN;
      frame.tracks->sin_phi[0] = 7;
      const Frame once = refitted(frame, parse_mass("pion"), true);
      CHECK(std::fabs(once.tracks->q_over_pt[0] - found.q_over_pt[0]) < 1e-3);
      CHECK(std::fabs(once.tracks->sin_phi[0] - found.sin_phi[0]) < 1e-4);
      CHECK(once.tracks->covariance[5] / found.covariance[5] == doctest::Approx(1).epsilon(0.03).scale(0));
      CHECK(once.tracks->outer_x[0] == alice().rows.back().x);
      CHECK(once.tracks->outer_tan_lambda[0] == doctest::Approx(-0.5).epsilon(0.001).scale(0));
      CHECK(first_difference(*refitted(once, parse_mass("pion"), true).tracks, *once.tracks).empty());
      CHECK(refitted(once, parse_mass("pion")).tracks->outer_x.empty());
    }
  }

  TEST_CASE("a track that cannot be fitted stays as it was, and is counted") {
    Frame frame = reconstruct(frame_of(crossings({0.8, 0.3, -0.5}, -5), -5));
    CHECK(refitted(frame, 1).failed_refits == 0);
    HostColumn<uint32_t>& clusters = frame.tracks->cluster_index;
    std::fill(clusters.begin(), clusters.end(), clusters.at(0));
    const Frame result = refitted(frame, 1, true);
    CHECK(result.failed_refits == 1);
    CHECK(result.tracks->covariance == frame.tracks->covariance);
    CHECK(std::isnan(result.tracks->outer_x.at(0)));
    CHECK(refitted(reconstruct(frame_of(std::vector<Crossing>{}, -5)), 0, true).tracks->x.empty());
  }

  TEST_CASE("soft protons need their mass, which dE/dx finds") {
    validation::Collision collision{0, 0, {}};
    for (int i = 0; i < 100; ++i)
      collision.primaries.push_back({i % 5 < 2 ? 2212 : 211, 0.3 + 0.001 * i, 0.7 * i, 0.01 * i - 0.5});
    Frame truth = validation::simulate(alice(), {}, 0, {collision});
    for (size_t i = 0; i < 100; ++i) truth.particles->primary[i] = truth.particles->pdg[i] == 2212 ? 1 : 0;
    const auto pull_of = [&](const Frame& result) {
      validation::Qa qa(alice());
      qa.add(truth, result);
      return validation::width(qa.sum(true, 0, INFINITY).pulls[validation::of_q_over_pt]);
    };
    const Frame found = reconstruct(truth);
    CHECK(pull_of(refitted(found, parse_mass("pion"))) > 1.7);
    const Frame identified = refitted(found, parse_mass("dedx"));
    CHECK(std::fabs(pull_of(identified) - 1) < 0.33);  // A width from 40 tracks.
    const HostColumn<float>& masses = identified.tracks->mass;
    CHECK(std::count(masses.begin(), masses.end(), parse_mass("proton")) >= 38);
    CHECK(std::count(masses.begin(), masses.end(), parse_mass("pion")) >= 57);
  }

  TEST_CASE("helium loses more rigidity than a singly charged particle that is as fast") {
    const Frame found = reconstruct(frame_of(crossings({2, 0.3, 0.2}, -5), -5));
    const auto loss = [&](float mass) {
      const HostTracks tracks = *refitted(found, mass, true).tracks;
      return tracks.outer_q_over_pt.at(0) - tracks.q_over_pt.at(0);
    };
    CHECK(loss(parse_mass("alpha")) > 1.3 * loss(parse_mass("deuteron")));
    CHECK(loss(parse_mass("triton")) > 0);
  }

  TEST_CASE("the command applies a calibration that the first fit lacked") {
    const TemporaryFolder folder;
    const std::string in = folder / "in.h5";
    const std::string out = folder / "out.h5";
    const std::string map = folder / "map.h5";
    REQUIRE(reco({"simulate", "-o", in, "--particles", "15", "--min-pt", "0.4", "--max-eta", "0.8",
                  "--drift-error", "0.02", "--material", "0.05", "--write-calibration", map})
                .status == 0);
    REQUIRE(reco({"run", in, "-o", out}).status == 0);
    CHECK_HAS(reco({"refit", out, "-o", folder / "again.h5", "--calibration", map, "--mass", "Kaon"}).out,
              "refit");
    const auto z_error = [&](const std::string& path) {
      validation::Qa qa(alice());
      qa.add(io::EventReader(in).read("000000", {true, false, false, true, true}, alice()),
             io::EventReader(path).read("000000", {false, true, true}, alice()));
      return validation::width(qa.sum(true, 0, INFINITY).residuals[validation::of_z]);
    };
    CHECK(z_error(out) > 2);
    CHECK(z_error(folder / "again.h5") < 0.1);
    CHECK(io::Group::open_file(folder / "again.h5").has("frames/000000/tracks/beam_d0"));
    CHECK_HAS(reco({"refit", folder / "again.h5", "-o", folder / "x.h5"}).err, "is refitted without");
    CHECK_HAS(reco({"refit", in, "-o", folder / "y.h5"}).err, "it has no tracks");
    CHECK_HAS(reco({"refit", out, "-o", folder / "y.h5", "--mass", "heavy"}).err, "the mass 'heavy' is not");
    CHECK_HAS(reco({"refit", out, "-o", out}).err, "would replace the input");
  }
}
