#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

struct Simulated : TemporaryFolder {
  std::string input = *this / "in.h5";
  Simulated() { REQUIRE(reco({"simulate", "-o", input, "--particles", "10", "--frames", "2"}).status == 0); }
};

Frame second_frame(const std::string& path) {
  return io::EventReader(path).read("000001", {false, true, true, true}, alice());
}

}  // namespace

TEST_SUITE("command_line") {
  TEST_CASE("words and numbers mean what people mean by them") {
    CHECK_HAS(reco({"rnu", "x"}).err, "there is no command 'rnu'");
    CHECK_HAS(reco({"calibrate", "erors", "x"}).err, "there is no command 'erors'; there are all, pads");
    CHECK_HAS(reco({"settings", "--set", "merger.mass=.5", "--set", "merger.min_clusters=020."}).out,
              "mass = 0.5");
    const TemporaryFolder folder;
    CHECK_HAS(
        reco({"simulate", "-o", folder / "a.h5", "--particles", "0", "--noise", "0", "--frames", "010"}).out,
        "10 frames");
    CHECK(reco({"info", folder / "a.h5", "--max-memory", "0.02 GB"}).status == 0);
    CHECK_HAS(reco({"info", folder / "a.h5", "--max-memory", "0.01GiB"}).err, "at least 16MB");
    const std::string dotted = replaced(std::string(100000, 'a'), 'a', "\"=\".") + "a = 1";
    CHECK_HAS(reco({"settings", "--config", folder.write("a.toml", "# 'a\n" + dotted)}).err,
              "line 2: a key has too many");
    CHECK(reco({"settings", "--config", folder.write("a.toml", "#" + std::string(99, '.'))}).status == 0);
  }

  TEST_CASE("an output's name must not say another format") {
    const Simulated folder;
    for (const char* name : {"x.npz", "x.tsv", "x.csv.gz", "x.DLZ"})
      CHECK_HAS(reco({"run", folder.input, "-o", folder / name}).err, "does not stand for");
    CHECK_HAS(reco({"compress", folder.input, "-o", folder / "x.h5"}).err, "end its name in .dlz");
    CHECK_HAS(reco({"convert", folder.input, "--to", "row12", "-o", folder / "x.csv"}).err,
              "end its name in .raw");
    CHECK(folder.n_files() == 1);
    CHECK(reco({"convert", folder.input, "-o", folder / "x.dat"}).status == 0);
  }

  TEST_CASE("simulate, run, qa and info") {
    const Simulated folder;
    const std::string config = folder.write("c.toml", "[merger]\nmin_clusters = 20\nmax_gap = 50\n");
    const Outcome run = reco({"run", "--set", "merger.min_clusters=22", folder.input, "-o", folder / "out.h5",
                              "--config", config});
    REQUIRE_MESSAGE(run.status == 0, run.err);
    CHECK_HAS(run.out, "2 frames of alice-run3");
    const io::EventReader result(folder / "out.h5");
    CHECK_HAS(result.attribute("settings"), "min_clusters = 22");
    CHECK_HAS(result.attribute("settings"), "max_gap = 50");
    CHECK_HAS(reco({"qa", folder.input, folder / "out.h5"}).out, "fakes 0.00 %");
    const auto figures = nlohmann::json::parse(reco({"qa", folder.input, folder / "out.h5", "--json"}).out);
    CHECK(figures.at("primaries").at("efficiency").get<double>() > 0.9);
    CHECK(figures.at("bins").at("phi").size() == 8);
    CHECK_HAS(reco({"info", folder / "out.h5"}).out, "made_by: Driftline " DRIFTLINE_VERSION);
    CHECK_HAS(reco({"info", folder.input}).out, "10 particles");
  }

  TEST_CASE("stopping at clusters and going on gives the same tracks") {
    const Simulated folder;
    REQUIRE(reco({"run", folder.input, "-o", folder / "all.h5"}).status == 0);
    REQUIRE(reco({"run", folder.input, "-o", folder / "clusters.h5", "--until", "Clusters"}).status == 0);
    REQUIRE(reco({"run", folder / "clusters.h5", "-o", folder / "tracks.h5"}).status == 0);
    CHECK_FALSE(second_frame(folder / "clusters.h5").tracks);
    CHECK(first_difference(*second_frame(folder / "tracks.h5").tracks,
                           *second_frame(folder / "all.h5").tracks) == "");
    CHECK(first_difference(*second_frame(folder / "tracks.h5").clusters,
                           *second_frame(folder / "all.h5").clusters) == "");
  }

  TEST_CASE("empty frames go through every command") {
    const TemporaryFolder folder;
    REQUIRE(reco({"simulate", "-o", folder / "in.h5", "--particles", "0", "--noise", "0"}).status == 0);
    CHECK_HAS(reco({"run", folder / "in.h5", "-o", folder / "out.h5"}).out, "0 clusters, 0 tracks");
    CHECK_HAS(reco({"run", folder / "out.h5", "-o", folder / "again.h5"}).out, "0 clusters, 0 tracks");
    CHECK_HAS(reco({"qa", folder / "in.h5", folder / "out.h5"}).out, "tracks: 0");
  }

  TEST_CASE("bench reports JSON") {
    const Simulated folder;
    const auto report = nlohmann::json::parse(reco({"bench", folder.input, "--repeat", "2", "--json"}).out);
    CHECK(report.at("total_ms").is_number());
    CHECK(report.at("stages").contains("tracker"));
    CHECK(report.at("peak_bytes").get<size_t>() > 0);
    CHECK(report.at("tracks").get<int>() >= 15);
  }

  TEST_CASE("a failure is one line and a status, and leaves no output") {
    const Simulated folder;
    const auto check = [&](const std::vector<std::string>& arguments, int status, const char* cause) {
      const Outcome outcome = reco(arguments);
      CHECK(outcome.status == status);
      CHECK_HAS(outcome.err, cause);
      CHECK(outcome.err.find('\n') == outcome.err.size() - 1);
      CHECK(folder.n_files() == 1);
    };
    const std::string out = folder / "out.h5";
    check({"run", folder / "none.h5", "-o", out}, 1, "No such file");
    check({"run", folder.input, "-o", out, "--from", "clusters"}, 1, "frame 000000: it has no clusters");
    check({"run", folder.input, "-o", out, "--detector", "alice-run1"}, 1, "past the last pad");
    check({"run", folder.input, "-o", out, "--set", "speed=11"}, 1, "no setting 'speed'");
    check({"run", folder.input, "-o", out, "--device", "200"}, 1, "there is no device 200");
    check({"run", folder.input, "-o", folder.input}, 1, "would replace the input");
    check({"run", folder.input, "-o", folder / "no/out.h5"}, 1, "cannot create it");
    check({"run", folder.input}, 2, "--output is required");
    for (const char* option : {"--bz", "--min-pt"})
      check({"simulate", "-o", out, option, "nan"}, 2, "it must be a number");
    check({"qa", folder.input, folder.input}, 1, "has no tracks");
  }

  TEST_CASE("help and settings") {
    CHECK_HAS(reco({"--help"}).out, "simulate");
    CHECK_HAS(reco({"run", "--help"}).out, "--until");
    CHECK_HAS(reco({"settings", "--set", "merger.max_gap=7"}).out, "max_gap = 7  # cm");
  }
}
