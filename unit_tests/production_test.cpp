// Many inputs, bad frames and resuming. processes.py has the kills and the ranks.
#include <doctest/doctest.h>

#include <nlohmann/json.hpp>

#include "io/event_file.hpp"
#include "unit_tests/command.hpp"
#include "unit_tests/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

/// A folder of two files with two frames each.
struct Period : TemporaryFolder {
  std::string in = *this / "in", out = *this / "out.h5";

  Period() {
    std::filesystem::create_directory(in);
    simulate("a.h5", "1");
    simulate("c.h5", "2");
  }

  void simulate(const std::string& name, const char* seed) const {
    REQUIRE(reco({"simulate", "-o", in + "/" + name, "--frames", "2", "--particles", "2", "--noise", "0",
                  "--seed", seed})
                .status == 0);
  }

  Outcome run(std::vector<std::string> options) const {
    options.insert(options.begin(), {"run", in, "-o", out, "--summary", *this / "summary.json"});
    return reco_as_typed(options);
  }

  nlohmann::json summary() const { return nlohmann::json::parse(read("summary.json")); }
  std::vector<std::string> names() const { return io::EventReader(out).frame_names(); }
};

HostTracks tracks_in(const std::string& path, const char* frame) {
  return *io::EventReader(path).read(frame, {false, true, true}, alice()).tracks;
}

}  // namespace

TEST_SUITE("production") {
  TEST_CASE_FIXTURE(Period, "a folder's frames are numbered through, and a range keeps their numbers") {
    CHECK_HAS(run({"--frames", "1:3"}).out, "2 frames");
    CHECK(names() == std::vector<std::string>{"000001", "000002"});
    CHECK(io::Group::open_file(out).group("frames/000002").text("source") == in + "/c.h5, frame 000000");
    REQUIRE(reco({"run", in + "/c.h5", "-o", *this / "c.h5", "--frames", "0"}).status == 0);
    CHECK(first_difference(tracks_in(out, "000002"), tracks_in(*this / "c.h5", "000000")).empty());
    REQUIRE(reco({"run", in + "/a.h5", in + "/c.h5", "-o", *this / "all.csv"}).status == 0);
    const std::string list = read("all.csv");
    CHECK(list.rfind("event,") == 0);
    CHECK_HAS(list, "\n3,0,");
    CHECK_HAS(run({"--force", "--frames", "4:"}).err, "none of the 4 frames");
    CHECK_HAS(run({"--force", "--frames", "1-3"}).err, "it must be A:B");
  }

  TEST_CASE_FIXTURE(Period, "an output is replaced only by force, and an input never") {
    write("out.h5", "precious");
    CHECK_HAS(run({}).err, "--force replaces it");
    CHECK(run({"--resume"}).status == 1);
    CHECK_HAS(reco_as_typed({"simulate", "-o", out}).err, "--force replaces it");
    CHECK(read("out.h5") == "precious");
    CHECK(run({"--force"}).status == 0);
    CHECK_HAS(run({"--resume"}).out, "nothing to resume");
    CHECK_HAS(run({"--resume", "--set", "merger.max_gap=9"}).err, "is of another run");
    CHECK_HAS(reco({"run", in, "-o", in + "/c.h5"}).err, "would replace the input");
    CHECK(n_files() == 3);
  }

  TEST_CASE_FIXTURE(Period, "a bad frame stops the run, which resumes once the file is mended") {
    write("in/b.h5", "");
    const Outcome stopped = run({});
    CHECK(stopped.status == 1);
    CHECK_HAS(stopped.err, "b.h5: it is empty; 2 of 5 frames are kept");
    CHECK(!std::filesystem::exists(out));
    CHECK_HAS(reco_as_typed({"run", in, "-o", out}).err, "holds an unfinished run");
    CHECK_HAS(run({"--resume", "--bz", "2"}).err, "differs in --bz");
    simulate("b.h5", "3");
    CHECK(run({"--resume"}).status == 0);
    CHECK(summary()["finished"] == 6);
    CHECK(summary()["first_rank"]["frames"] == 4);
  }

  TEST_CASE_FIXTURE(Period, "a frame is done again if its input has changed") {
    write("in/d.h5", "");
    REQUIRE(run({}).status == 1);
    simulate("a.h5", "2");
    CHECK(run({"--resume", "--keep-going"}).status == 3);
    CHECK(summary()["first_rank"]["frames"] == 2);
    CHECK(first_difference(tracks_in(out, "000000"), tracks_in(out, "000002")).empty());
  }

  TEST_CASE_FIXTURE(Period, "going on past bad frames lists them, in the output and in the summary") {
    write("in/0.h5", "\x89HDF and no more");
    REQUIRE(reco({"simulate", "-o", in + "/d.h5", "--detector", "mpd", "--particles", "1", "--noise", "0"})
                .status == 0);
    io::EventWriter writer(in + "/b.h5", alice(), "");
    writer.write("000007", frame_of({{0, 3, 200, 5, 10}}));
    writer.commit();
    const Outcome outcome = run({"--keep-going", "--compressed", *this / "out.dlz"});
    CHECK(outcome.status == 3);
    CHECK_HAS(outcome.err, "b.h5, frame 000007: digit 0");
    CHECK_HAS(outcome.err, "its detector, mpd, is not that of");
    CHECK(names() == std::vector<std::string>{"000001", "000002", "000004", "000005"});
    CHECK(io::open_source(*this / "out.dlz")->frame_names() == names());
    const nlohmann::json bad = summary()["bad_frames"];
    REQUIRE(bad.size() == 3);
    CHECK(bad[1]["frame"] == "000007");
    CHECK(nlohmann::json::parse(io::EventReader(out).attribute("bad_frames")) == bad);
    CHECK_HAS(reco({"info", out}).out, "left out: " + in + "/b.h5, frame 000007");
  }
}
