// Tube maps, files of straw hits, and the commands on them.
#include <doctest/doctest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "io/config/detector_file.hpp"
#include "io/csv/tube_map.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

/// A folder with a short simulated stream.
struct StrawFiles {
  TemporaryFolder folder;
  std::string in = folder / "in.h5", out = folder / "out.h5";
  std::string map = folder.write("tubes.csv", reco({"detector", "panda-stt"}).out);

  StrawFiles() {
    REQUIRE(reco({"simulate", "--detector", "panda-stt", "--collisions", "20", "-o", in}).status == 0);
  }

  /// What `run` says of these hits.
  std::string error_for(const HostColumn<uint16_t>& tubes, const HostColumn<double>& times) const {
    Frame frame;
    frame.straw_hits = {tubes, times, {}};
    io::EventWriter writer(folder / "bad.h5", io::find_detector("panda-stt"), "");
    writer.write("000000", frame);
    writer.commit();
    return reco({"run", folder / "bad.h5", "-o", out}).err;
  }

  std::string error_with(const Tubes& tubes) const {
    return reco({"run", in, "-o", out, "--tube-map", folder.write("other.csv", io::tube_map_text(tubes))})
        .err;
  }
};

}  // namespace

TEST_SUITE("straw_files") {
  TEST_CASE_FIXTURE(StrawFiles, "run, qa, bench, info and a list of tracks") {
    CHECK_HAS(reco({"run", in, "-o", out}).out, "1 frame of panda-stt");
    const auto qa = nlohmann::json::parse(reco({"qa", in, out, "--json"}).out);
    CHECK(qa["primaries"]["efficiency"] > 0.9);
    CHECK_HAS(reco({"qa", in, out}).out, "by pt");
    CHECK_HAS(reco({"info", out}).out, fmt::format("{} straw_tracks", qa["tracks"].get<int>()));
    CHECK_HAS(reco({"bench", in, "--repeat", "1", "--set", "straws.mode=Triplet"}).out, "skewlets");
    REQUIRE(reco({"convert", out, "-o", folder / "a.csv"}).status == 0);
    REQUIRE(reco({"run", in, "--tube-map", map, "-o", folder / "b.csv"}).status == 0);
    const std::string list = folder.read("a.csv");
    CHECK(std::count(list.begin(), list.end(), '\n') == qa["tracks"].get<int>() + 1);
    // The map has 8 digits, which can move the last digit of a track's figures.
    const std::string mapped = folder.read("b.csv");
    CHECK(std::count(mapped.begin(), mapped.end(), '\n') == qa["tracks"].get<int>() + 1);
  }

  TEST_CASE_FIXTURE(StrawFiles, "a tube map reads the same as a spreadsheet saves it") {
    std::string text = folder.read("tubes.csv");
    std::replace(text.begin(), text.end(), ',', ';');
    std::replace(text.begin(), text.end(), '.', ',');
    text.replace(0, text.find(";y;"), "\xEF\xBB\xBFMy tubes\r\n\r\nTube;Layer;Sector;X (cm)");
    CHECK(io::tube_map_text(io::read_tube_map(folder.write("saved.csv", text + ";;\r\n"))) ==
          folder.read("tubes.csv"));
  }

  TEST_CASE_FIXTURE(StrawFiles, "a wrong tube map is refused with its cause") {
    const auto changed = [&](const std::function<void(Tubes&)>& change) {
      Tubes tubes = panda_tubes();
      change(tubes);
      return error_with(tubes);
    };
    CHECK_HAS(changed([](Tubes& t) { t[5].number = 5; }), "tube 5 is given twice");
    CHECK_HAS(changed([](Tubes& t) { t[5].centre = t[4].centre; }), "lie in one place");
    CHECK_HAS(changed([](Tubes& t) { t[5].layer = 40; }), "layer 26 has no tubes");
    CHECK_HAS(changed([](Tubes& t) { t[5].direction = {1, 0, 0}; }), "direction of tube 6");
    CHECK_HAS(changed([](Tubes& t) { t[5].centre[0] = NAN; }), "line 7: x is 'nan'");
    CHECK_HAS(changed([](Tubes& t) {
                for (Tube& tube : t) tube.centre = {10 * tube.centre[0], 10 * tube.centre[1], tube.centre[2]};
              }),
              "are the lengths in cm?");
    CHECK_HAS(reco({"run", in, "-o", out, "--tube-map", folder.write("a.csv", "tube,x,y\n1,2,3\n")}).err,
              "no column named layer");
  }

  TEST_CASE_FIXTURE(StrawFiles, "a file that is, or may be, of another layout is refused") {
    Tubes tubes = panda_tubes();
    std::swap(tubes[0].number, tubes[9].number);
    CHECK_HAS(error_with(tubes), "made for another layout");

    Detector bare = io::find_detector("panda-stt");
    const Frame frame = io::open_source(in)->read("000000", {true}, bare);
    bare.tubes.clear();
    io::EventWriter writer(folder / "bare.h5", bare, "");
    writer.write("000000", frame);
    writer.commit();
    CHECK_HAS(reco({"run", folder / "bare.h5", "-o", out}).err, "--tube-map");
    CHECK(reco({"run", folder / "bare.h5", "-o", out, "--tube-map", map}).status == 0);
  }

  TEST_CASE_FIXTURE(StrawFiles, "a bad hit is named") {
    CHECK_HAS(error_for({1, 6000}, {1, 2}), "straw hit 1 (tube 6000, 2 ns) is of an unknown tube");
    CHECK_HAS(error_for({0}, {1}), "unknown tube");
    CHECK_HAS(error_for({1, 2}, {5, 4}), "must be sorted by time");
    CHECK_HAS(error_for({1, 2}, {5, NAN}), "is not within");
    CHECK_HAS(error_for({1, 2}, {0, 1e12}), "after the frame's first");
    CHECK_HAS(error_for({1, 2}, {5}), "straw_hits/time has 1 entries");
    CHECK_HAS(error_for({7, 7, 7, 7, 7}, {1, 1, 1, 2, 3}), "are the times in ns?");
  }

  TEST_CASE_FIXTURE(StrawFiles, "what does not apply to straws is refused") {
    const auto error_setting = [&](const char* assignment) {
      return reco({"run", in, "-o", out, "--set", assignment}).err;
    };
    CHECK_HAS(error_setting("straws.mode=hough"), "must be drift or triplet");
    CHECK_HAS(error_setting("straws.seed_layers=17,9"), "has 9, which is not an axial layer");
    CHECK_HAS(error_setting("straws.drift_times=[10, 20]"), "drift_distances has 10 entries");
    CHECK_HAS(error_setting("straws.pivot_layers=6,1,17"), "must rise");
    CHECK_HAS(reco({"run", in, "-o", out, "--detector", "mpd"}).err, "it is of a straw tracker");
    CHECK_HAS(reco({"run", in, "-o", out, "--until", "clusters"}).err, "is for a TPC");
    CHECK_HAS(reco({"compress", in, "-o", folder / "a.dlz"}).err, "is for a TPC");
    CHECK_HAS(reco({"simulate", "--tube-map", map, "--decays", "-o", out}).err, "--decays is for a TPC");
    CHECK_HAS(reco({"run", in, "--tube-map", map, "-o", map}).err, "would replace the input");
    CHECK(folder.n_files() == 2);
  }
}
