// A detector that calibrates itself, and the monitor. The detector is small, so that few tracks fill it.
#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include <algorithm>

#include "calibration/solvers.hpp"
#include "io/config/detector_file.hpp"
#include "io/hdf5/calibration_file.hpp"
#include "reco/cli/calibration/inputs.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"
#include "validation/simulation/random.hpp"

namespace {

using namespace driftline;
using namespace driftline::testing;

/// Simulated frames of a small barrel, and commands on them.
struct SmallBarrel {
  TemporaryFolder folder;
  std::string description = folder.write("small.toml", R"(name = "small"
bz = 8
sectors_per_side = 6
drift = { length = 60, cm_per_time_bin = 0.5 }
rows = [{ count = 32, first = 30, pad_height = 1.25, pad_width = 0.7, margin = 0.5 }]
)");
  std::string frames = folder / "frames.h5", maps = folder / "maps.h5", true_maps = folder / "true.h5";
  Detector detector = io::find_detector(description);

  explicit SmallBarrel(std::vector<std::string> options) {
    options.insert(options.begin(),
                   {"simulate", "--detector", description, "-o", frames, "--write-calibration", true_maps});
    REQUIRE(reco(options).status == 0);
  }

  Calibration calibrate(const std::string& part) const {
    const Outcome outcome = reco({"calibrate", part, frames, "-o", maps});
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return io::read_calibration({maps}, detector);
  }

  double pt_width(std::vector<std::string> options) const {
    options.insert(options.begin(), {"run", frames, "-o", folder / "out.h5"});
    REQUIRE(reco(options).status == 0);
    return nlohmann::json::parse(
        reco({"qa", frames, folder / "out.h5", "--json"}).out)["primaries"]["width"]["q_over_pt"];
  }

  std::string findings(std::vector<std::string> options = {}) const {
    options.insert(options.begin(), {"monitor", frames, "--json"});
    const nlohmann::json report = nlohmann::json::parse(reco(options).out);
    std::string kinds;
    for (const nlohmann::json& finding : report["findings"])
      kinds += finding["kind"].get<std::string>() + " ";
    return kinds;
  }
};

/// Stiff tracks whose hits scatter by 0.15 pads and 0.3 time bins.
Frame smeared_tracks() {
  validation::Random random(1, 0);
  std::vector<Crossing> all;
  for (int i = 0; i < 30; ++i) all = all + crossings({0.1, 0.2 * i, 0.2 + 0.01 * i}, 5);
  for (Crossing& c : all) {
    c.y += 0.15 * alice().rows[c.row].pad_width * random.gauss();
    c.z += 0.3 * alice().cm_per_time_bin * random.gauss();
  }
  return frame_of(all, 5);
}

}  // namespace

TEST_SUITE("self_calibration") {
  TEST_CASE("a residual is unbiased: it has the whole of a hit's own shift") {
    std::vector<Crossing> seen = crossings({0.2, 0.2, 0.3}, 5);
    seen.front().y += 0.1;
    seen[70].z -= 0.1;
    Wanted wanted;
    wanted.residuals = true;
    Frame result;
    Graph(alice(), {}).run(frame_of(seen, 5), wanted, result);
    const HostResiduals& residuals = result.residuals.value();
    REQUIRE(residuals.cluster == result.tracks->cluster_index);
    REQUIRE(residuals.cluster.size() == seen.size());
    CHECK(std::fabs(residuals.residual_y[0] - 0.1) < 0.006);
    CHECK(std::fabs(residuals.residual_z[70] + 0.1) < 0.006);
    CHECK(std::fabs(residuals.residual_y[70]) < 0.006);
    CHECK(residuals.error_y[0] > residuals.error_y[3]);
    CHECK(residuals.tan_lambda[70] == doctest::Approx(0.3).epsilon(0.01));
  }

  TEST_CASE("the fit of the errors finds how much the clusters were smeared") {
    Settings start;
    start.errors.counting_z = 10;
    const Frame input = smeared_tracks();
    const auto look_at = [&](const calibration::Look& look) {
      Frame result;
      Graph(alice(), look.settings, look.calibration).run(input, shown_to(look.survey, look.tracks), result);
    };
    const ErrorSettings e =
        calibration::calibrate(alice(), start, {}, {false, false, false, true}, look_at).settings.errors;
    CHECK(std::fabs(std::sqrt(e.floor * e.floor + e.counting_y / 90 + e.wide_y * std::pow(0.5, 6)) - 0.15) <
          0.01);
    CHECK(std::fabs(std::sqrt(e.floor * e.floor + e.counting_z / 90 + e.wide_z * std::pow(0.625, 6)) - 0.3) <
          0.02);
    CHECK(e.split_y == start.errors.split_y);
  }

  TEST_CASE("a distortion is named, measured and undone") {
    const SmallBarrel barrel({"--frames", "6", "--particles", "150", "--distortion", "1.5"});
    CHECK_HAS(barrel.findings(), "distortion");
    CHECK(barrel.calibrate("distortion").distortion);
    const double best = barrel.pt_width({"--calibration", barrel.true_maps});
    CHECK(barrel.pt_width({}) > 2 * best);
    CHECK_HAS(reco({"run", barrel.frames, "-o", barrel.folder / "out.h5"}).err,
              "narrowly miss the beam line");
    CHECK(barrel.pt_width({"--calibration", barrel.maps}) < 1.3 * best);
  }

  TEST_CASE("the drift velocity and the time offset are found") {
    const SmallBarrel barrel(
        {"--frames", "3", "--particles", "150", "--drift-error", "0.02", "--time-offset", "3"});
    CHECK_HAS(barrel.findings(), "drift");
    const Drift drift = barrel.calibrate("drift").drift.value();
    CHECK(std::fabs(drift.cm_per_time_bin / 0.51 - 1) < 0.003);
    CHECK(std::fabs(drift.time_offset - 3) < 0.4);
    CHECK(drift.attachment == 0);
  }

  TEST_CASE("a gate that hides the start of the drift is not taken for a time offset") {
    const auto drift_from = [](double at_pads, double at_electrode) {
      const auto peak_at = [](double place) {
        const auto bins = calibration::end_bins();
        std::vector<double> counts(bins.n);
        counts.at(static_cast<size_t>((place - bins.low) / (bins.high - bins.low) * bins.n)) = 100;
        return counts;
      };
      calibration::Sums sums;
      sums.n_triggered = 100;
      sums.at_pads = peak_at(at_pads);
      sums.electrode = peak_at(at_electrode);
      Calibration found;
      calibration::step_velocity(alice(), {}, sums, found);
      return found.drift;
    };
    CHECK_FALSE(drift_from(0.05, 0));
    CHECK(drift_from(0.05, -0.05).value().time_offset > 20);
  }

  TEST_CASE("a perfect detector has no findings, and gets no maps") {
    const SmallBarrel barrel({"--frames", "3", "--particles", "150"});
    CHECK(barrel.findings() == "");
    CHECK(reco({"run", barrel.frames, "-o", barrel.folder / "out.h5"}).err == "");
    const Calibration found = barrel.calibrate("all");
    CHECK_FALSE((found.distortion || found.drift || found.gain || found.hot_pads));
  }

  TEST_CASE("dead pads, a dead stack and a hot pad are told by their digits") {
    const Detector& detector = alice();
    calibration::Sums sums;
    const auto at = [&](int sector, int row, int pad) {
      return (static_cast<size_t>(sector) * detector.n_rows() + row) * detector.max_pads() + pad;
    };
    const auto count = [&](size_t pad, double all, double lone) {
      sums.pads[pad * calibration::n_pad_sums + calibration::all_digits] = all;
      std::fill_n(&sums.pads[pad * calibration::n_pad_sums + calibration::lone_digits],
                  calibration::n_periods, lone / calibration::n_periods);
    };
    sums.pads.resize(at(detector.n_sectors(), 0, 0) * calibration::n_pad_sums);
    for (size_t pad = 0; pad < at(detector.n_sectors(), 0, 0); ++pad) count(pad, 300, 20);
    for (size_t pad = at(20, 10, 0); pad < at(20, 14, 0); ++pad) count(pad, 0, 0);
    count(at(3, 5, 7), 0, 0);
    count(at(3, 5, 8), 300, 300);  // Between two dead ones.
    count(at(3, 5, 9), 0, 0);
    count(at(4, 100, 30), 900, 600);
    count(at(4, 100, 50), 900, 600);
    sums.pads[at(4, 100, 50) * calibration::n_pad_sums + calibration::lone_digits] = 5;  // It pauses.
    const calibration::BadPads bad = calibration::find_bad_pads(detector, {}, sums);
    CHECK(bad.hot == std::vector{at(4, 100, 30)});
    CHECK(bad.dead.front() == at(3, 5, 7));
    CHECK(bad.dead.size() == 2 + detector.rows[10].n_pads + detector.rows[11].n_pads +
                                 detector.rows[12].n_pads + detector.rows[13].n_pads);
    CHECK(std::array{bad.stack_sector, bad.stack_first_row, bad.stack_rows} == std::array{20, 10, 4});
  }

  TEST_CASE("a box finds its dead and hot pads, its gains and its drift") {
    const TemporaryFolder folder;
    const std::string box = folder.write("box.toml", R"(name = "box"
bz = 0
down = "-y"
drift = { length = 20, cm_per_time_bin = 0.2 }
modules = [{ centre = [0, 0, 20], drift = "+z", grid = { columns = 12, rows = 24, pad_width = 0.5, pad_height = 0.5 } }]
)");
    // Tracks run along the columns, and leave through the pads or the cathode. The truth is 0.21 cm and 4
    // bins.
    validation::Random random(2, 0);
    std::string digits = "event,channel,time,adc\n";
    for (int event = 0; event < 240; ++event) {
      const double end = 7 + 3 * random.flat();
      for (int row = 0; 0.5 * row < end; ++row) {
        const double depth = 0.5 * (end - 0.5 * row);
        const int channel = 12 * row + event / 2 % 12;
        if (channel == 40) continue;
        const double time = 4 + (event % 4 < 2 ? depth : 20 - depth) / 0.21;
        digits += fmt::format("{},{},{:.0f},{:.0f}\n", event, channel, time,
                              (channel % 5 == 0 ? 130 : 100) + 10 * random.gauss());
      }
      digits += fmt::format("{},287,{},50\n", event, 30 + event % 40);
    }
    const Outcome outcome = reco({"calibrate", "all", folder.write("digits.csv", digits), "--detector", box,
                                  "-o", folder / "maps.h5"});
    INFO(outcome.out, outcome.err);
    const Calibration found = io::read_calibration({folder / "maps.h5"}, io::find_detector(box));
    const std::vector<float>& gain = found.gain.value().values;
    CHECK(std::count(gain.begin(), gain.end(), 0) == 2);
    CHECK(gain[40] + gain[287] == 0);
    CHECK(std::fabs(gain[50] / gain[51] - 1.3) < 0.1);
    CHECK(std::fabs(found.drift.value().cm_per_time_bin - 0.21) < 0.002);
    CHECK(std::fabs(found.drift->time_offset - 4) < 1);
  }

  TEST_CASE("too few tracks give no file, and the reason") {
    const SmallBarrel barrel({"--particles", "3"});
    const Outcome outcome = reco({"calibrate", "distortion", barrel.frames, "-o", barrel.maps});
    CHECK_HAS(outcome.out, "and a map needs 100");
    CHECK_HAS(outcome.err, "nothing could be calibrated");
    CHECK_FALSE(std::filesystem::exists(barrel.maps));
    CHECK_HAS(reco({"calibrate", "all", barrel.frames, "-o", barrel.frames}).err, "would replace the input");
    CHECK_HAS(reco({"calibrate", "pedestals", barrel.frames, "-o", barrel.maps}).err, "digits by channel");
  }
}
