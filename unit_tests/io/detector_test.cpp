#include <doctest/doctest.h>

#include "core/input/listed.hpp"
#include "io/config/detector_file.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/qa/qa.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

const std::string small_tpc = R"(name = "small"
bz = 8
sectors_per_side = 6
[drift]
length = 60
cm_per_time_bin = 0.4
[[rows]]
count = 24
first = 20
pad_height = 1
pad_width = 0.4
)";

std::string changed(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

std::string refusal(const std::string& from, const std::string& to) {
  return error_of([&] { io::parse_detector(changed(small_tpc, from, to), "d.toml"); });
}

validation::Efficiency primaries(const Detector& detector, validation::Simulation simulation) {
  simulation.particles = 80;
  simulation.bz = detector.usual_bz.value_or(0);
  const Frame truth = validation::simulate(detector, simulation, 0);
  const Calibration calibration =
      validation::TrueDetector(detector, simulation.flaws, simulation.seed).calibration();
  validation::Qa qa(detector);
  qa.add(truth, reconstruct(truth, settings_for(detector), detector, calibration));
  INFO(detector.name, qa.report());
  validation::Efficiency all = qa.sum(true, 0.2, 100);
  REQUIRE(all.findable > 40);
  CHECK(all.efficiency() > 0.96);
  CHECK(all.clone_rate() < 0.05);
  CHECK(all.completeness / all.found > 0.9);
  CHECK(qa.fake_rate() < 0.03);
  return all;
}

}  // namespace

TEST_SUITE("detector") {
  TEST_CASE("the built-in detectors have their published sizes") {
    const auto size = [](const char* name) {
      const Detector detector = io::find_detector(name);
      int n_pads = 0;
      for (const PadRow& row : detector.rows) n_pads += row.n_pads;
      return std::pair(detector.n_rows(), n_pads);
    };
    CHECK(size("alice-run3") == std::pair(152, 14560));
    CHECK(size("alice-run1").first == 159);
    CHECK(size("STAR-TPC") == std::pair(45, 5692));
    CHECK(size("star-itpc") == std::pair(72, 7382));
    CHECK(size("sphenix") == std::pair(48, 16 * (94 + 128 + 192)));
    CHECK(size("mpd") == std::pair(53, 4112));
    CHECK(alice().rows.back().x == doctest::Approx(245.65));
    CHECK_HAS(error_of([] { io::find_detector("atlas"); }), "alice-run3, alice-run1");
    CHECK_HAS(error_of([] { io::find_detector("none.toml"); }), "none.toml: cannot read it");
  }

  TEST_CASE("STAR's sectors face where its numbers say") {
    const Detector star = io::find_detector("star-tpc");
    for (int number = 1; number <= 24; ++number) {
      const int sector = sector_index(star, number);
      const double degrees = number <= 12 ? 90 - 30 * number : 90 + 30 * (number - 12);
      CHECK(std::fabs(std::remainder(star.alpha(sector) - degrees * M_PI / 180, 2 * M_PI)) < 1e-5);
      CHECK(star.side(sector) == (number <= 12 ? 1 : -1));
      CHECK(star.place_of(sector, 0, reflected_pad(star, sector, 0, 0)).imag() * star.side(sector) > 0);
    }
  }

  TEST_CASE("a pad's place leads back to its sector, row and pad") {
    for (const std::string& name : io::detector_names()) {
      const Detector detector = io::find_detector(name);
      for (int row = 0; row < detector.n_rows(); ++row) {
        const int sector = 7 * row % detector.n_sectors();
        const Planar place = detector.place_of(sector, row, 1.5);
        CHECK(detector.sector_at(place * std::polar(1.0, detector.alpha(sector)), detector.side(sector)) ==
              sector);
        CHECK(detector.nearest_row(place) == row);
        CHECK(detector.pad_at(sector, row, place) == doctest::Approx(1.5));
      }
    }
  }

  TEST_CASE("a wrong description is refused with its key and line") {
    CHECK(refusal("length", "LENGTH") == "");
    CHECK_HAS(refusal("pad_width", "pad_widht"), "d.toml, line 11: rows.pad_widht is not known");
    CHECK_HAS(refusal("length = 60", "length = -60"), "line 5: drift.length must be from 1 to 2000, not -60");
    CHECK_HAS(refusal("length = 60", "length = \"60 cm\""), "line 5: drift.length must be a number");
    CHECK_HAS(refusal("length = 60", "length = 60,5"), "d.toml, line 5");
    CHECK_HAS(refusal("length = 60", "length = nan"), "line 5: drift.length must be from");
    CHECK_HAS(refusal("length = 60", ""), "line 4: drift.length is missing");
    CHECK_HAS(refusal("length = 60", "length = 60\nvelocity = 5"),
              "drift.cm_per_time_bin and velocity say the same");
    CHECK_HAS(refusal("= 6\n", "= 6.5\n"), "line 3: sectors_per_side must be a whole number");
    CHECK_HAS(refusal("bz = 8", "row_shape = \"round\""),
              R"(line 2: row_shape must be "flat" or "circular")");
    CHECK_HAS(refusal("count = 24", "count = 24\npitch = 0.5"), "line 9: rows.pitch puts a row at 20.5 cm");
    CHECK_HAS(refusal("count = 24", "count = 24\npads = 80"),
              "line 9: rows.pads makes the row at 20 cm 32 cm wide");
    CHECK_HAS(refusal("count = 24", "count = 24\npads = [4, 6]"), "rows.pads has 2 entries for 24 rows");
    CHECK_HAS(refusal("count = 24", "count = 2"), "rows are 2, and a track needs 6");
    CHECK_HAS(refusal("0.4\n[[", "0.4\n[negative_z]\nangle = 40\n[["),
              "line 8: negative_z.angle must differ");
    CHECK_HAS(refusal("0.4\n[[", "0.4\n[negative_z]\nfirst_sector = 5\n[["),
              "negative_z.first_sector gives numbers");
  }

  TEST_CASE("settings follow from the description") {
    CHECK(settings_for(alice()).to_toml(false) == Settings().to_toml(false));
    const Settings sphenix = settings_for(io::find_detector("sphenix"));
    CHECK(sphenix.merger.min_clusters < Settings().merger.min_clusters);
    CHECK(sphenix.tracker.seed_curvature > 2 * Settings().tracker.seed_curvature);
    CHECK_HAS(reco({"settings", "--detector", "star-tpc"}).out, "stride = 1");
  }

  TEST_CASE("every kind of detector finds its simulated tracks") {
    for (const char* name : {"star-tpc", "mpd"})
      CHECK(primaries(io::find_detector(name), {}).pt_width() < 0.04);
    CHECK(primaries(io::parse_detector(small_tpc, "d.toml"), {}).pt_width() < 0.15);
  }

  TEST_CASE("circular rows are fitted as well with a distortion map as without") {
    const Detector sphenix = io::find_detector("sphenix");
    validation::Simulation simulation;
    CHECK(primaries(sphenix, simulation).pt_width() < 0.013);
    simulation.flaws.distortion = 1;
    CHECK(primaries(sphenix, simulation).pt_width() < 0.015);
  }

  TEST_CASE("a file's detector travels with every output") {
    const TemporaryFolder folder;
    const std::string file = folder.write("d.toml", small_tpc);
    CHECK_HAS(reco({"detector", file}).out, "small: 2 x 6 sectors of 24 flat rows");
    CHECK_HAS(reco({"simulate", "--detector", file, "-o", file}).err, "would replace the input");
    REQUIRE(reco({"simulate", "--detector", file, "--particles", "10", "-o", folder / "in.h5"}).status == 0);
    std::filesystem::remove(file);
    CHECK_HAS(reco({"info", folder / "in.h5"}).out, "bz 8 kG");
    REQUIRE(
        reco({"run", folder / "in.h5", "-o", folder / "out.h5", "--compressed", folder / "c.dlz"}).status ==
        0);
    REQUIRE(reco({"decompress", folder / "c.dlz", "-o", folder / "back.h5"}).status == 0);
    CHECK(io::EventReader(folder / "back.h5").attribute("description") == small_tpc);
    CHECK_HAS(reco({"qa", folder / "in.h5", folder / "out.h5"}).out, "fakes 0.00 %");
  }

  TEST_CASE("a printed detector is the built-in one") {
    const TemporaryFolder folder;
    const Detector copy = io::find_detector(folder.write("a.toml", reco({"detector", "alice-run3"}).out));
    CHECK(same_pads(copy, alice()));
    CHECK(copy.description == io::built_in_description("alice-run3"));
    CHECK(alice().description.empty());
  }
}
