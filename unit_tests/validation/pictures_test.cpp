#include <doctest/doctest.h>

#include <cstdlib>

#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline::testing;

namespace {

void check_drawn(const Outcome& outcome, const TemporaryFolder& folder, const std::string& name) {
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  const std::string picture = folder.read(name);
  CHECK(picture.substr(1, 3) == "PNG");
  CHECK(picture.size() > 10000);
}

}  // namespace

TEST_SUITE("pictures") {
  TEST_CASE("an event, a result and its quality are drawn, whatever their names") {
    const TemporaryFolder folder;
    const std::string in = folder / "in $\\x$.h5";
    const std::string out = folder / "_out $\\x$;.h5";
    REQUIRE(
        reco({"simulate", "--detector", "mpd", "--particles", "30", "--time-bins", "200", "-o", in}).status ==
        0);
    REQUIRE(reco({"run", in, "-o", out}).status == 0);
    check_drawn(reco({"display", in, "-o", folder / "a.png", "--sector", "3", "--row", "52"}), folder,
                "a.png");
    const Outcome empty =
        reco({"display", out, "-o", folder / "b.png", "--frame", "0", "--time", "9000:9100"});
    check_drawn(empty, folder, "b.png");
    CHECK_HAS(empty.out, "time bins 9000 to 9100");
    const Outcome qa = reco({"qa", in, out, out, "--plots", folder / "plots"});
    for (const std::string name : {"efficiency", "resolution", "pulls", "dedx"})
      check_drawn(qa, folder, "plots/" + name + ".png");
  }

  TEST_CASE("so are straws") {
    const TemporaryFolder folder;
    const std::string in = folder / "in.h5";
    REQUIRE(reco({"simulate", "--detector", "panda-stt", "--collisions", "20", "-o", in}).status == 0);
    REQUIRE(reco({"run", in, "-o", folder / "out.h5"}).status == 0);
    check_drawn(reco({"display", in, "-o", folder / "a.png"}), folder, "a.png");
    check_drawn(reco({"display", folder / "out.h5", "-o", folder / "b.png", "--time", "9000:9100"}), folder,
                "b.png");
    check_drawn(reco({"qa", in, folder / "out.h5", "--plots", folder / "plots"}), folder,
                "plots/resolution.png");
  }

  TEST_CASE("plots are replaced only with --force") {
    const TemporaryFolder folder;
    const std::string in = folder / "in.h5";
    const std::string out = folder / "out.h5";
    REQUIRE(reco({"simulate", "--detector", "mpd", "--particles", "5", "-o", in}).status == 0);
    REQUIRE(reco({"run", in, "-o", out}).status == 0);
    folder.write("pulls.png", "earlier");
    CHECK_HAS(reco({"qa", in, out, "--plots", folder / "."}).err, "pulls.png: it exists; --force");
    CHECK(folder.read("pulls.png") == "earlier");
    CHECK(!std::filesystem::exists(folder / "efficiency.png"));
    check_drawn(reco({"qa", in, out, "--plots", folder / ".", "--force"}), folder, "pulls.png");
  }

  TEST_CASE("a failure names its cause, and leaves no picture") {
    const TemporaryFolder folder;
    const std::string in = folder / "in.h5";
    const std::string out = folder / "a.png";
    REQUIRE(reco({"simulate", "--particles", "0", "--noise", "0", "-o", in}).status == 0);
    CHECK_HAS(reco({"display", in, "-o", out, "--frame", "4"}).err, "no frame 4");
    CHECK_HAS(reco({"display", in, "-o", out, "--row", "152"}).err, "from 0 to 151");
    CHECK_HAS(reco({"display", in, "-o", out, "--time", "5:1"}).err, "from an earlier time bin");
    CHECK_HAS(reco({"display", in, "-o", folder / "a.h5"}).err, "ends in .png");
    setenv("DRIFTLINE_PYTHON", "no-such-python", 1);
    CHECK_HAS(reco({"display", in, "-o", out}).err, "cannot run no-such-python");
    unsetenv("DRIFTLINE_PYTHON");
    CHECK(folder.n_files() == 1);
  }
}
