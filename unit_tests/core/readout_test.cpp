// Triggered or continuous readout, and the experiments' own numbering: what decides where listed digits lie.
#include "core/input/readout.hpp"

#include <doctest/doctest.h>

#include "core/input/listed.hpp"
#include "io/config/detector_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

/// Two successive digits in each of some rows. ALICE's drift takes 485 time bins.
void add_pulses(std::vector<Digit>& digits, int sector, int n_rows, int time) {
  for (int i = 0; i < 2 * n_rows; ++i) digits.push_back({sector, i / 2, 7, time + i % 2, 30});
}

std::optional<Readout> guessed(const std::vector<Digit>& digits, const std::optional<Drift>& drift = {}) {
  return guess_readout(*frame_of(digits, 100000).digits, alice(), drift).readout;
}

}  // namespace

TEST_SUITE("readout") {
  TEST_CASE("late tracks make digits continuous, and a late digit, a hot pad or noise does not") {
    std::vector<Digit> digits;
    add_pulses(digits, 0, 150, 100);
    CHECK(guessed(digits) == Readout::triggered);
    CHECK(guessed({{0, 0, 0, 90000, 1000}}) == Readout::triggered);
    for (int time = 0; time < 3000; ++time) digits.push_back({1, 5, 5, time, 30});
    for (int i = 0; i < 3000; ++i) digits.push_back({2, i % 150, i % 61, 800 + i, 4});
    CHECK(guessed(digits) == Readout::triggered);
    add_pulses(digits, 3, 150, 900);
    CHECK(guessed(digits) == Readout::continuous);
  }

  TEST_CASE("between the two answers there is none, so one digit never turns one into the other") {
    std::string answers;
    for (int n_rows = 0; n_rows < 30; ++n_rows) {
      std::vector<Digit> digits;
      for (int sector = 0; sector < 2; ++sector) add_pulses(digits, sector, 150, 100);
      add_pulses(digits, 3, n_rows, 900);
      answers += !guessed(digits) ? '?' : guessed(digits) == Readout::triggered ? 't' : 'c';
    }
    CHECK(answers == std::string(7, 't') + std::string(9, '?') + std::string(14, 'c'));
  }

  TEST_CASE("a delay or a slow drift that is declared is no lateness") {
    std::vector<Digit> digits;
    add_pulses(digits, 0, 150, 900);
    CHECK(guessed(digits, Drift{0.515F, 600}) == Readout::triggered);
    CHECK(guessed(digits, Drift{0.25F, 0}) == Readout::triggered);
    CHECK(guessed(digits) == Readout::continuous);
  }

  TEST_CASE("the option wins over the description, and that over the guess") {
    const TemporaryFolder folder;
    const std::string digits = folder.write("d.csv", "sector,row,pad,time,adc\n0,0,1,900,12\n");
    const std::string streaming =
        folder.write("d.toml", "readout = \"Continuous\"\n" + io::built_in_description("mpd-az"));
    const Outcome guess = reco({"info", digits, "--detector", "mpd-az"});
    CHECK_HAS(guess.out, "triggered");
    CHECK_HAS(guess.err, "1 of its 1 digits come after 1.5 drift times, and it is taken as triggered");
    CHECK_HAS(reco({"info", digits, "--detector", streaming}).out, "continuous");
    const Outcome told = reco({"info", digits, "--detector", streaming, "--readout", "triggered"});
    CHECK_HAS(told.out, "triggered");
    CHECK(told.err == "");
    CHECK_HAS(reco({"info", digits, "--detector", "mpd"}).err, "need mpd-az or mpd-base");
  }

  TEST_CASE("sectors and pads lie where each experiment's own code puts them") {
    struct Case {
      const char* name;
      int sector;
      double faces;  ///< Degrees.
      int pads;      ///< 1 if they rise anticlockwise.
    };
    for (const Case& c : {Case{"sphenix-coresoftware", 1, 120, -1},
                          {"sphenix-coresoftware", 14, 90, -1},
                          {"mpd-az", 1, 30, 1},
                          {"mpd-az", 14, 60, 1},
                          {"mpd-base", 1, 60, 1},
                          {"mpd-base", 14, 30, -1},
                          {"star-tpc", 1, 60, -1},
                          {"star-itpc", 14, 150, 1}}) {
      INFO(std::string(c.name), ", sector ", c.sector);
      const Detector detector = io::built_in_detector(c.name);
      const int sector = sector_index(detector, c.sector);
      CHECK(detector.side(sector) == (c.sector < 12 ? 1 : -1));
      CHECK(std::fabs(std::remainder(detector.alpha(sector) * 180 / M_PI - c.faces, 360)) < 1e-3);
      CHECK(c.pads * detector.place_of(sector, 0, reflected_pad(detector, sector, 0, 0)).imag() < 0);
    }
    CHECK(row_index(io::built_in_detector("sphenix-coresoftware"), 54) == 47);
  }
}
