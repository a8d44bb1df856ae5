// An imperfect detector, and the calibration that undoes it.
#include <doctest/doctest.h>

#include <algorithm>
#include <numeric>

#include "io/config/detector_file.hpp"
#include "io/hdf5/calibration_file.hpp"
#include "io/hdf5/hdf5.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"

using namespace driftline;
using namespace driftline::testing;
using doctest::Approx;

namespace {

CalibrationGrid even_gain() {
  return {{36, 152, static_cast<size_t>(alice().max_pads())},
          std::vector<float>(size_t{36} * 152 * alice().max_pads(), 1)};
}

float& gain_at(Calibration& calibration, int sector, int row, int pad) {
  return calibration.gain->values[(sector * 152 + row) * alice().max_pads() + pad];
}

/// A shift that grows in proportion to the drift.
Distortion growing_shift(float x, float y, float z) {
  Distortion distortion{{{36, 152, 2, 2, 3}, {}}, 250 / 0.515F};
  for (int i = 0; i < 36 * 152 * 2; ++i)
    distortion.shift.values.insert(distortion.shift.values.end(), {0, 0, 0, x, y, z});
  return distortion;
}

validation::Efficiency score(const Frame& truth, const Calibration& calibration) {
  validation::Qa qa(alice());
  qa.add(truth, reconstruct(truth, {}, alice(), calibration));
  return qa.sum(true, 0.2, 100);
}

std::string saved(const TemporaryFolder& folder, const std::string& name, const Calibration& calibration) {
  io::OutputFile file(folder / name);
  io::write_calibration(file, calibration, alice());
  file.commit();
  return folder / name;
}

/// A signal of three pads that saturates at `start`, and then falls with a ripple.
std::vector<Digit> streak(int start, int length) {
  std::vector<Digit> digits;
  for (int t = 0; t < length; ++t) {
    for (const int pad : {19, 20, 21}) {
      const double height = (pad == 20 ? 4000 : 1500) * std::exp(-5.0 * t / length) * (t % 3 == 2 ? 0.5 : 1);
      digits.push_back({3, 50, pad, start + t, std::min(height, 1023.0)});
    }
  }
  return digits;
}

}  // namespace

TEST_SUITE("calibration") {
  TEST_CASE("gains are divided out of the digits, and a dead pad is silent") {
    Calibration calibration;
    calibration.gain = even_gain();
    gain_at(calibration, 2, 7, 11) = 2;
    gain_at(calibration, 2, 7, 30) = 0;
    const Frame input =
        frame_of({{2, 7, 9, 50, 20}, {2, 7, 10, 50, 60}, {2, 7, 11, 50, 40}, {2, 7, 30, 50, 1023}});
    const HostClusters clusters = *reconstruct(input, {}, alice(), calibration).clusters;
    REQUIRE(clusters.pad.size() == 1);
    CHECK(clusters.pad[0] == 10 * position_scale);
    CHECK(clusters.q_tot[0] == 100);
  }

  TEST_CASE("a saturated signal is one cluster at its rising edge, wherever it lies in its tiles") {
    Settings keep_tails;
    keep_tails.clusterer.tail_end = 1024;
    CHECK(reconstruct(frame_of(streak(100, 120)), keep_tails).clusters->pad.size() > 10);
    for (const int start : {36, 40, 43, 45, 47, 48, 53, 55}) {
      std::vector<Digit> digits = streak(start, 120);
      digits.push_back({3, 50, 30, start + 60, 40});  // Another track's.
      const HostClusters clusters = *reconstruct(frame_of(digits)).clusters;
      INFO(start);
      REQUIRE(clusters.pad.size() == 2);
      CHECK(std::fabs(clusters.time[0] / 64.0 - start) < 1.5);
      CHECK(std::fabs(clusters.pad[0] / 64.0 - 20) < 0.1);
    }
  }

  TEST_CASE("a short signal that saturates keeps its charge") {
    const Frame input =
        frame_of({{0, 0, 9, 49, 200}, {0, 0, 9, 50, 1023}, {0, 0, 9, 51, 600}, {0, 0, 9, 52, 100}});
    CHECK(reconstruct(input).clusters->q_tot == HostColumn<uint16_t>{1923});
  }

  TEST_CASE("a track is followed over a chamber of dead pads") {
    Calibration calibration;
    calibration.gain = even_gain();
    for (int row = 63; row < 97; ++row)
      std::fill_n(&gain_at(calibration, 0, row, 0), alice().max_pads(), 0.0F);
    const Frame input = frame_of(without_rows(crossings({0.3, 0.2, 0.4}, 5), 63, 96), 5);
    Settings no_merging;
    no_merging.merger.max_gap = 0;
    CHECK(reconstruct(input, no_merging).tracks->x.size() == 2);
    CHECK(reconstruct(input, no_merging, alice(), calibration).tracks->x.size() == 1);
  }

  TEST_CASE("the drift velocity and the time offset place a track") {
    const std::vector<Crossing> all = crossings({1, 3.0, -0.6}, 5);
    Frame input = frame_of(all, 5);
    for (uint32_t& time : input.clusters->time) time = std::lround(time / 1.1 + 7.5 * position_scale);
    Calibration calibration;
    calibration.drift = {0.515F * 1.1F, 7.5F};
    for (const bool continuous : {false, true}) {
      input.info.continuous = continuous;
      const HostTracks tracks = *reconstruct(input, {}, alice(), calibration).tracks;
      CHECK(tracks.tan_lambda.at(0) == Approx(-0.6).epsilon(1e-3).scale(0));
      CHECK(std::fabs(tracks.z[0] - all[0].z) < 0.05);
      CHECK(std::fabs(tracks.time0[0]) < 0.1);
    }
  }

  TEST_CASE("the distortion map moves a track by its shift, in the sector's frame") {
    for (const double side : {1.0, -1.0}) {
      // A straight track along a sector's axis keeps its drift, and so its shift.
      const Frame input = frame_of(crossings({1, alice().alpha(4), 0, side * 125}, 0), 0);
      Calibration calibration;
      calibration.distortion = growing_shift(4, -2, 1);
      const HostTracks tracks = *reconstruct(input, {}, alice(), calibration).tracks;
      CHECK(std::fabs(tracks.x.at(0) - alice().rows[0].x - 2) < 0.01);
      CHECK(std::fabs(tracks.y[0] + 1) < 0.01);
      CHECK(std::fabs(tracks.z[0] - side * 125 - 0.5) < 0.01);
    }
  }

  TEST_CASE("a field map is scaled by the frame's field") {
    Calibration calibration;
    calibration.field = {{{2, 1, 2, 3}, {0, 0, -2.2F, 0, 0, -2.2F, 0, 0, -2.2F, 0, 0, -2.2F}}, 260, 260, -2};
    const Frame input = frame_of(crossings({1.5, 1, 0.5}, 5.5), 5);
    CHECK(reconstruct(input, {}, alice(), calibration).tracks->q_over_pt.at(0) ==
          Approx(1.5).epsilon(0.002).scale(0));
  }

  TEST_CASE("given the maps, a flawed detector does as well as a perfect one") {
    validation::Simulation simulation;
    simulation.collisions = 2;
    simulation.particles = 70;
    simulation.time_bins = 600;
    simulation.max_eta = 0.9;
    simulation.flaws = {5, 0.02, 0.1, 0.1, 0.02, 3};
    const Frame truth = validation::simulate(alice(), simulation, 0);
    const validation::Efficiency with =
        score(truth, validation::TrueDetector(alice(), simulation.flaws, simulation.seed).calibration());
    CHECK(with.efficiency() > 0.97);
    CHECK(with.pt_width() < 0.008);
    CHECK(validation::width(with.residuals[validation::of_tan_lambda]) < 0.002);
    CHECK(score(truth, {}).pt_width() > 0.03);
  }

  TEST_CASE("with material, tracks have a state at the beam line whose errors are right") {
    validation::Simulation simulation;
    simulation.flaws.material = 0.1;
    simulation.flaws.field_variation = 0.1;
    simulation.noise = 0;
    validation::Collision collision{0, 4, {}};
    for (int i = 0; i < 80; ++i)
      collision.primaries.push_back({i % 2 == 0 ? 211 : -211, 0.35, 0.078 * i, 0.3 + 0.005 * i});
    const Frame truth = validation::simulate(alice(), simulation, 0, {collision});
    CHECK(reconstruct(truth).tracks->beam_d0.empty());
    const HostTracks t =
        *reconstruct(truth, {}, alice(), validation::TrueDetector(alice(), simulation.flaws, 1).calibration())
             .tracks;
    REQUIRE(t.x.size() >= 78);
    std::vector<double> pulls_d0(t.x.size());
    std::vector<double> pulls_z(t.x.size());
    double sum_pt = 0;
    for (size_t i = 0; i < t.x.size(); ++i) {
      pulls_d0[i] = t.beam_d0[i] / std::sqrt(t.beam_covariance[i * covariance_terms]);
      pulls_z[i] = (t.beam_z[i] - 4) / std::sqrt(t.beam_covariance[i * covariance_terms + 2]);
      sum_pt += 1 / std::fabs(t.beam_q_over_pt[i]);
    }
    CHECK(std::fabs(validation::width(pulls_d0) - 1) < 0.3);
    CHECK(std::fabs(validation::width(pulls_z) - 1) < 0.3);
    CHECK(std::fabs(sum_pt / static_cast<double>(t.x.size()) - 0.35) <
          0.0015);  // They lose 5 MeV on the way.
  }

  TEST_CASE("a file gives back what was written, and several files add up") {
    const TemporaryFolder folder;
    Calibration first;
    first.drift = {0.5F, -2};
    first.material = {{{40, 100, 0.01F, 0.2F}, {2, 50, 0.002F, 0.1F}}};
    Calibration second;
    second.distortion = growing_shift(1, 2, 3);
    const std::string a = saved(folder, "a.h5", first);
    const Calibration both = io::read_calibration({a, saved(folder, "b.h5", second)}, alice());
    CHECK(both.drift.value().time_offset == -2);
    CHECK(both.material.value().at(0).half_length == 50);
    CHECK(both.distortion.value().shift.values == second.distortion->shift.values);
    CHECK_FALSE(both.gain);
    CHECK_HAS(error_of([&] { io::read_calibration({a, a}, alice()); }), "drift is also given by");
    CHECK_HAS(error_of([&] { io::read_calibration({a}, io::find_detector("alice-run1")); }),
              "it is for alice-run3");
  }

  TEST_CASE("a wrong calibration is refused with its cause") {
    const TemporaryFolder folder;
    const auto fault = [&](const auto& spoil) {
      Calibration calibration;
      spoil(calibration);
      return error_of([&] { io::read_calibration({saved(folder, "c.h5", calibration)}, alice()); });
    };
    CHECK_HAS(fault([](Calibration& c) {
                c.gain = {{2, 3}, {1, 1, 1, 1, 1, 1}};
              }),
              "c.h5: gain has the shape (2, 3), but needs (36 sectors, 152 rows");
    CHECK_HAS(fault([](Calibration& c) {
                c.gain = even_gain();
                gain_at(c, 3, 17, 40) = NAN;
              }),
              "gain[3, 17, 40] is nan");
    CHECK_HAS(fault([](Calibration& c) { c.drift = {2.58F, 0}; }), "drift/cm_per_time_bin is 2.58");
    CHECK_HAS(fault([](Calibration& c) { c.distortion = growing_shift(0, 50, 0); }),
              "distortion/shift[0, 0, 0, 1, 1] is 50");
    CHECK_HAS(fault([](Calibration& c) { c.material = {{{100, 1, 0, 0}}}; }), "material/radius[0] is 100");

    {
      const io::Group root = io::Group::create_file(folder / "typo.h5");
      root.set_text("format", "driftline-calibration");
      root.set_number("version", 1);
      root.create_group("gains");
    }
    CHECK_HAS(error_of([&] { io::read_calibration({folder / "typo.h5"}, alice()); }),
              "'gains' is not one of the parts");

    Calibration folded;
    folded.distortion = growing_shift(0, 20, 0);
    for (size_t i = 4; i < folded.distortion->shift.values.size(); i += 12)
      folded.distortion->shift.values[i] = -20;
    CHECK_HAS(error_of([&] { reconstruct(frame_of(std::vector<Digit>{}), {}, alice(), folded); }),
              "has no inverse");
  }

  TEST_CASE("the command line simulates flaws, undoes them, and fits the errors") {
    const TemporaryFolder folder;
    const std::string frame = folder / "frame.h5";
    const std::string maps = folder / "maps.h5";
    REQUIRE(reco({"simulate", "-o", frame, "--particles", "40", "--gain-spread", "0.1", "--material", "0.05",
                  "--decays", "--secondaries", "0.5", "--saturated", "0.2", "--write-calibration", maps})
                .status == 0);
    const Outcome fitted = reco({"calibrate", "errors", frame, "--calibration", maps});
    CHECK_HAS(fitted.out, "[errors]\nfloor = ");
    CHECK(reco({"run", frame, "-o", folder / "out.h5", "--calibration", maps, "--config",
                folder.write("errors.toml", fitted.out)})
              .status == 0);
    const io::Group result = io::Group::open_file(folder / "out.h5");
    CHECK(result.text("calibration") == maps);
    CHECK(result.dataset("frames/000000/tracks/beam_covariance").shape().at(1) == covariance_terms);
    CHECK_HAS(reco({"run", frame, "-o", maps, "--calibration", maps}).err, "would replace the input");
    CHECK_HAS(reco({"run", frame, "-o", folder / "out.h5", "--calibration", frame}).err,
              "is not 'driftline-calibration'");
  }
}
