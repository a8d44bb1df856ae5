// The pad map, O2 dumps, and ALICE's files through the command line.
#include <doctest/doctest.h>

#include <algorithm>
#include <cstring>
#include <sstream>

#include "io/alice/pages.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

bool is_the_map(const std::string& path) {
  const PadMap map = io::read_pad_map(path);
  return std::memcmp(map.data(), pad_map().data(), map.size() * sizeof(PadAddress)) == 0;
}

Frame first_frame(const std::string& path) {
  return io::EventReader(path).read("000000", {true, true}, alice());
}

struct Files : TemporaryFolder {
  std::string events = *this / "in.h5";
  std::string map = write("map.csv", pad_map_text());

  Files() { succeed({"simulate", "-o", events, "--particles", "8", "--time-bins", "100"}); }

  static Outcome succeed(const std::vector<std::string>& arguments) {
    Outcome outcome = reco(arguments);
    REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
    return outcome;
  }
};

}  // namespace

TEST_SUITE("alice_files") {
  TEST_CASE("a pad map reads the same however it was saved") {
    const TemporaryFolder folder;
    const std::string text = pad_map_text();
    const std::string body = text.substr(text.find('\n'));
    CHECK(
        is_the_map(folder.write("a.csv", "\xEF\xBB\xBF" + replaced(replaced(text, ',', ";"), '\n', "\r\n"))));
    CHECK(
        is_the_map(folder.write("b.csv", "Our map, 2024\n\n\"FEC\", SAMPA ,Channel,Row,Pad\n,,,,\n" + body)));
    CHECK(is_the_map(folder.write("c.csv", replaced(text, ',', "\t"))));

    std::istringstream lines(replaced(body, ',', " "));
    std::string table;
    for (int card = 0, chip = 0, channel = 0, row = 0, pad = 0;
         lines >> card >> chip >> channel >> row >> pad;) {
      table +=
          fmt::format("0\t{}\t{}\t-1.5\t0\t0\t0\t0\t0\t{}\t0\t0\t{}\t{}\n", row, pad, card, chip, channel);
    }
    folder.write("TABLE-IROC.txt", table);
    for (const char* name : {"TABLE-OROC1.txt", "TABLE-OROC2.txt", "TABLE-OROC3.txt"}) folder.write(name, "");
    CHECK(is_the_map(folder / ""));
  }

  TEST_CASE("a wrong pad map is refused with its line and cause") {
    const TemporaryFolder folder;
    const auto refusal = [&](const std::string& text) {
      return error_of([&] { io::read_pad_map(folder.write("a.csv", text)); });
    };
    const std::string header = "fec,sampa,channel,row,pad\n0,0,0,0,0\n";
    CHECK_HAS(refusal(header), "it lacks fec 0, sampa 0, channel 1");
    CHECK_HAS(refusal(header + "0,0,1,0,0\n"), "line 3: row 0, pad 0 is given twice");
    CHECK_HAS(refusal(header + "0,0,0,0,1\n"), "channel 0 is given twice");
    CHECK_HAS(refusal(header + "0,0,1,0,66\n"), "has no row 0, pad 66");
    CHECK_HAS(refusal(header + "0,0,1,x,1\n"), "row is 'x'");
    CHECK_HAS(refusal("a,b\n1,2\n"), "no line names the columns");
  }

  TEST_CASE("digits go through pages and dumps and come back") {
    const Files files;
    HostDigits digits = *first_frame(files.events).digits;
    for (const char* format : {"row12", "link", "dense", "o2-dump"}) {
      INFO(format);
      Files::succeed({"convert", files.events, "-o", files / format, "--to", format, "--pad-map", files.map,
                      "--first-orbit", "77"});
      Files::succeed(
          {"convert", files / format, "-o", files / "back.h5", "--pad-map", files.map, "--bz", "2"});
      CHECK(first_difference(*first_frame(files / "back.h5").digits, digits) == "");
      CHECK(first_frame(files / "back.h5").info.bz == 2);
      CHECK_HAS(Files::succeed({"info", files / format}).out, std::to_string(digits.time.size()) + " digits");
    }
    Files::succeed({"convert", files.events, "-o", files / "plain", "--to", "o2-dump"});
    Files::succeed({"convert", files / "plain", "-o", files / "back.h5"});
    CHECK(first_difference(*first_frame(files / "back.h5").digits, digits) == "");
    CHECK(first_frame(files / "back.h5").info.n_time_bins == first_frame(files.events).info.n_time_bins);
  }

  TEST_CASE("clusters go through a dump, and a cut dump is refused") {
    const Files files;
    Files::succeed({"run", files.events, "-o", files / "out.h5"});
    Files::succeed({"convert", files / "out.h5", "-o", files / "dump", "--to", "o2-dump"});
    Files::succeed({"run", files / "dump", "-o", files / "again.h5"});
    CHECK(first_difference(*first_frame(files / "again.h5").clusters,
                           *first_frame(files / "out.h5").clusters) == "");
    CHECK_HAS(reco({"convert", files / "out.h5", "-o", files / "dump", "--to", "o2-dump"}).err,
              "not an empty folder");
    std::filesystem::resize_file(files / "dump/event.0.dump", 500);
    CHECK_HAS(reco({"info", files / "dump"}).err, "it ends within the clusters");
    std::filesystem::remove(files / "dump/settings.dump");
    CHECK_HAS(reco({"info", files / "dump"}).err, "settings.dump: cannot read it");
  }

  TEST_CASE("what pages lack is asked for, and damage is reported or, if strict, refused") {
    const Files files;
    CHECK_HAS(reco({"convert", files.events, "-o", files / "a.raw", "--to", "dense"}).err, "give --pad-map");
    Files::succeed({"convert", files.events, "-o", files / "a.raw", "--to", "dense", "--pad-map", files.map});
    CHECK_HAS(reco({"run", files / "a.raw", "-o", files / "out.h5"}).err, "give --pad-map");
    CHECK_HAS(Files::succeed({"run", files / "a.raw", "-o", files / "out.h5", "--pad-map", files.map}).err,
              "-5 kG is assumed");

    std::string bytes = files.read("a.raw");
    bytes[3 * 8192 + 1] = 0;
    files.write("a.raw", bytes);
    const Outcome lenient = Files::succeed(
        {"run", files / "a.raw", "-o", files / "out.h5", "--pad-map", files.map, "--bz", "-5"});
    CHECK_HAS(lenient.err, "damaged page at byte 24576");
    CHECK_HAS(lenient.out, "1 damaged page");
    CHECK(reco({"run", files / "a.raw", "-o", files / "strict.h5", "--pad-map", files.map, "--strict"})
              .status == 1);
    CHECK_FALSE(std::filesystem::exists(files / "strict.h5"));

    CHECK_HAS(reco({"info", files.write("b.raw", "\x28\xB5\x2F\xFD...")}).err, "zstd -d");
    CHECK_HAS(reco({"info", files.map}).err, "the header lacks x, y, z");
  }
}
