// Descriptions of TPCs of modules, and their files from digits to a list of tracks.
#include <doctest/doctest.h>

#include <cmath>
#include <random>

#include "core/detector/gases.hpp"
#include "io/config/detector_file.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

namespace {

using namespace driftline;
using namespace driftline::testing;

std::string chamber_text(const std::string& module) {
  return R"(name = "box"
bz = 0
down = "-y"
drift = { length = 20, velocity = 5, sampling = 25 }
response = { shaping = 1.5 }
electronics = { time_offset = 10, time_bins = 120, noise = 3, common_mode = 64 }
[[modules]]
centre = [0, 0, 20]
drift = "+z"
)" + module +
         "\n";
}

Vec channel_place(const Detector& detector, uint32_t channel) {
  const PadStrip* strip = detector.chamber->strip_of(channel);
  REQUIRE(strip != nullptr);
  return detector.chamber->modules[strip->module].to_global(
      strip->centre(static_cast<float>(channel - strip->first_channel)));
}

/// Every sample of 16 x 16 pads, with pedestals and a common mode. The track runs down the column 5, and
/// drifts 30 + 2 x row bins.
std::string waveform_list(bool with_track) {
  std::mt19937 random(with_track ? 1 : 2);
  std::normal_distribution<double> noise(0, 3);
  std::string text = "event,channel,time,adc\n";
  for (int event = 0; event < 2; ++event) {
    for (int channel = 0; channel < 256; ++channel) {
      const int row = channel / 16;
      const int group = channel / 64;
      for (int time = 0; time < 120; ++time) {
        const double pulse = with_track && channel % 16 == 5
                                 ? 300 * std::exp(-std::pow((time - 40 - 2 * row) / 1.5, 2) / 2)
                                 : 0;
        const double common = 25 * std::sin(time * M_PI / 20 + group + event);
        text += fmt::format("{},{},{},{:.0f}\n", event, channel, time,
                            200 + channel * 37 % 90 + common + pulse + noise(random));
      }
    }
  }
  return text;
}

}  // namespace

TEST_SUITE("chamber") {
  TEST_CASE("grids, rows and rings put their channels where the manual says") {
    const Detector detector =
        io::parse_detector(chamber_text(R"(grid = { columns = 4, rows = 2, pad_width = 1, pad_height = 2 }
[[modules]]
centre = [10, 0, -20]
drift = "-z"
angle = 90
first_channel = 100
rows = { first = 1, pads = [2, 3], pad_width = 1, pad_height = 1 }
[[modules]]
centre = [0, 30, 20]
drift = "+z"
rings = { count = 2, first = 3, pads = 4, pad_height = 1 })"),
                           "d.toml");
    CHECK(length_of(channel_place(detector, 5) - Vec{-0.5F, 1, 20}) < 1e-5);
    CHECK(length_of(channel_place(detector, 104) - Vec{8, 1, -20}) < 1e-5);
    CHECK(length_of(channel_place(detector, 110) - Vec{-std::sqrt(8.0F), 30 + std::sqrt(8.0F), 20}) < 1e-5);
    CHECK(detector.chamber->strip_of(8) == nullptr);
    CHECK(detector.chamber->modules[1].depth({8.5F, 0, -10}) > 0);
    CHECK(detector.chamber->modules[1].depth({8.5F, 0, -21}) < 0);
  }

  TEST_CASE("a fault in a description is named with its line") {
    const auto fault = [](const std::string& text) {
      return error_of([&] { io::parse_detector(text, "d.toml"); });
    };
    const std::string grid = "grid = { columns = 4, rows = 2, pad_width = 1 }\n";
    CHECK_HAS(fault(chamber_text("")), "pad_size is missing");
    CHECK_HAS(fault(chamber_text(grid + "[[modules]]\ncentre = [0, 0, 0]\ndrift = '+x'")),
              "line 13: modules.drift must be along the same axis");
    CHECK_HAS(fault(chamber_text(grid + "[[modules]]\ncentre = [0, 0, 0]\ndrift = '-z'\nfirst_channel = 7\n" +
                                 grid)),
              "the channel 7 to two pads");
    CHECK_HAS(fault(chamber_text(grid + "[gas]\nname = 'Ar:CO2'")), "2 gases and 0 shares");
    CHECK_HAS(fault(chamber_text(grid + "[gas]\nname = 'Ar'\npressure = '3 psi'")), "in bar, mbar, Torr");
    CHECK_HAS(fault("particles = ['16Xx']\n" + chamber_text(grid)), "'16Xx' is none of");
  }

  TEST_CASE("gases and nuclei by name") {
    const Gas argon = gas_named("argon", 1.01325, 293.15);
    CHECK(std::fabs(argon.density / 1.662e-3 - 1) < 0.005);
    CHECK(gas_named("P10", 1, 293).density == gas_named("ar-ch4 (90/10)", 1, 293).density);
    // The Particle Data Group gives 1.519 MeV cm^2/g at the minimum.
    CHECK(std::fabs(stopping_power(argon, species_named("proton"), 3.5) / argon.density / 1.519e-3 - 1) <
          0.01);
    CHECK(species_named("16C").charge == 6);
    CHECK(species_named("238U").charge == 92);
    for (const char* name : {"attpc", "spirit", "t2k-hatpc", "ild"})
      CHECK(io::find_detector(name).chamber.has_value());
  }

  TEST_CASE("waveforms on a table of pads give their track, with or without pedestals") {
    const TemporaryFolder folder;
    std::string pads = "Channel;x [mm];y [mm]\n";
    for (int channel = 255; channel >= 0; --channel)
      pads += fmt::format("{};{};{}\n", channel, 10 * (channel % 16), 10 * (channel / 16));
    folder.write("pads.csv", pads);
    const std::string box = folder.write("box.toml", chamber_text("pad_table = 'pads.csv'"));
    const std::string digits = folder.write("digits.csv", waveform_list(true));
    const std::vector<std::string> pedestals{"--pedestals", folder.write("empty.csv", waveform_list(false))};
    const std::vector<std::string> calibrated{"--calibration", folder / "pedestals.h5"};
    CHECK_HAS(reco({"calibrate", "pedestals", pedestals[1], "--detector", box, "-o", calibrated[1]}).out,
              "256 channels");
    for (std::vector<std::string> arguments : {pedestals, calibrated, std::vector<std::string>{}}) {
      arguments.insert(arguments.begin(), {"run", digits, "--detector", box, "-o", folder / "out.h5"});
      REQUIRE(reco(arguments).status == 0);
      const io::EventReader reader(folder / "out.h5");
      io::Parts parts;
      parts.tracks = true;
      const Frame frame = reader.read("000001", parts, io::detector_of(reader));
      const HostFreeTracks& tracks = *frame.free_tracks;
      REQUIRE(tracks.length.size() == 1);
      CHECK(tracks.point_index.size() == 16);
      CHECK(length_of(Vec{tracks.first_x[0], tracks.first_y[0], tracks.first_z[0]} - Vec{5, 15, 8}) < 0.05);
      CHECK(length_of(Vec{tracks.dir_x[0], tracks.dir_y[0], tracks.dir_z[0]} - unit({0, -1, 0.4F})) < 0.005);
    }

    REQUIRE(reco({"run", digits, "--detector", box, "-o", folder / "direct.csv"}).status == 0);
    CHECK_HAS(folder.read("direct.csv"),
              fmt::format(" {} ", 2 + 256 * 120 + 5 * 120 + 40));  // A peak's line.
    // The event file needs neither the description nor its table.
    std::filesystem::remove(folder / "pads.csv");
    REQUIRE(reco({"run", folder / "out.h5", "-o", folder / "again.csv"}).status == 0);
    CHECK(folder.read("again.csv") == folder.read("direct.csv"));
  }

  TEST_CASE("what a chamber cannot take is refused by name") {
    const TemporaryFolder folder;
    const auto run = [&](const std::string& text, const std::string& detector) {
      const Outcome outcome =
          reco({"run", folder.write("in.csv", text), "--detector", detector, "-o", folder / "t.csv"});
      CHECK(outcome.status != 0);
      return outcome.err;
    };
    CHECK_HAS(run("x,y,z\n100,200,500\n", "attpc"),
              "line 2: (100, 200, 500) cm does not lie in any module of attpc");
    CHECK_HAS(run("channel,time,adc\n1,2,3\n", "attpc"), "a table of them with --pad-map");
    CHECK_HAS(run("channel,time,adc\n12096,2,3\n", "spirit"), "spirit has no channel 12096");
    CHECK_HAS(run("channel,time,adc\n1,2,3\n1,2,4\n", "spirit"),
              "lines 2 and 3 have the same channel and time");
    CHECK_HAS(reco({"simulate", "--detector", "attpc", "-o", folder / "s.h5"}).err,
              "a table of them with --pad-map");
    CHECK_HAS(reco({"simulate", "--detector", "ild", "--trd", "-o", folder / "s.h5"}).err,
              "ild is a TPC of modules");
  }
}
