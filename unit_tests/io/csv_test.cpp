#include <doctest/doctest.h>

#include <algorithm>
#include <random>

#include <fmt/ranges.h>
#include "io/config/detector_file.hpp"
#include "io/csv/csv.hpp"
#include "io/source.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

const std::string two_hits = "event,x,y,z\n3,30.25,51.75,-10.5\n3,64.5,0.125,20\n";

std::unique_ptr<io::Source> open_list(const std::string& text, const io::ListOptions& options = {}) {
  const TemporaryFolder folder;
  return io::open_source(folder.write("a.csv", text), {{}, io::find_detector("star-tpc"), options});
}

Frame read_list(const std::string& text, const io::ListOptions& options = {}) {
  const std::unique_ptr<io::Source> source = open_list(text, options);
  return source->read(source->frame_names().front(), {true, true, false, true},
                      io::find_detector("star-tpc"));
}

std::string csv_refusal(const std::string& text, const io::ListOptions& options = {}) {
  return error_of([&] { read_list(text, options); });
}

/// The lines that the two hits were found on.
std::vector<uint32_t> check_same_hits(const std::string& text, const io::ListOptions& options = {}) {
  INFO(text);
  HostClusters clusters = *read_list(text, options).clusters;
  const HostClusters clean = *read_list(two_hits).clusters;
  std::vector<uint32_t> lines(clusters.line.begin(), clusters.line.end());
  std::sort(lines.begin(), lines.end());
  clusters.line = clean.line;
  CHECK(first_difference(clusters, clean) == "");
  return lines;
}

std::vector<io::Fields> records(const std::string& path) {
  std::vector<io::Fields> all;
  io::each_record(path, {',', 1, {}},
                  [&](uint32_t /*line*/, const io::Fields& fields) { all.push_back(fields); });
  return all;
}

}  // namespace

TEST_SUITE("csv") {
  using Lines = std::vector<uint32_t>;

  TEST_CASE("a hit's sector and row follow from its position") {
    check_same_hits("x,y,z,sector,row\n30.25,51.75,-10.5,23,1\n64.5,0.125,20,3,2\n");
    check_same_hits("x,y,z,sector,row\n30.25,51.75,-10.5,,1\n64.5,0.125,20,3\n");
    CHECK_HAS(csv_refusal("x,y,z,sector\n64.5,0,20,6\n"),
              "line 2: (64.5, 0, 20) cm does not lie in sector 6");
    CHECK_HAS(csv_refusal("x,y,z\n645,0,200\n"), "line 2: (645, 0, 200) cm does not lie in any row");
    CHECK_HAS(csv_refusal("x,y,z,sector\n64.5,0,20,0\n"), "no sector 0; its numbers run from 1 to 24");
  }

  TEST_CASE("files as people save them read as the clean one does") {
    for (const char* separator : {";", "\t", "|", "   ", " , "})
      check_same_hits(replaced(two_hits, ',', separator));
    for (const char* end : {"\r\n", "\r", ",,\n"})
      CHECK(check_same_hits(replaced(two_hits, '\n', end)) == Lines{2, 3});
    check_same_hits(replaced(replaced(two_hits, ',', ";"), '.', ","));
    const std::string quoted = '"' + replaced(replaced(two_hits, ',', R"(",")"), '\n', "\"\n\"");
    check_same_hits("\xEF\xBB\xBF" + quoted.substr(0, quoted.size() - 1));
    check_same_hits("# X Y Z\n3.025e1 51.75 \u221210.5\n+64.5 .125 20.");
    check_same_hits("Z (mm),x [m],Y\n200,0.645,0.125\n-105,0.3025,51.75\n");
    CHECK(check_same_hits("Hits, run 7\n\n,,\nx,y,z,note\r\n\r\n30.25,51.75,-10.5,\"a,\r\nb\"\r\n# "
                          "end\nx,y,z,note\n64.5,0.125,20") == Lines{6, 10});
  }

  TEST_CASE("what is wrong or ambiguous is refused with its line") {
    CHECK_HAS(csv_refusal(two_hits + "3,64.5,abc,1\n"), "a.csv, line 4: y is 'abc', which is not a number");
    CHECK_HAS(csv_refusal(two_hits + "3,64.5,1\n"), "line 4: z is empty");
    CHECK_HAS(csv_refusal(two_hits + "3,64,5,1,2\n"), "line 4: it has 5 fields, and the header has 4");
    CHECK_HAS(csv_refusal(two_hits + "3,64.5,nan,1\n"), "line 4: y is nan");
    CHECK_HAS(csv_refusal(two_hits + "#N/A,64.5,0,1\n"), "line 4: event is '#N/A'");
    CHECK_HAS(csv_refusal(two_hits + "3,\"64.5,0,1\n3,64.5,0,2\n"), "line 4: a quote is not closed");
    CHECK_HAS(csv_refusal(two_hits + "\"1,000\",64.5,0,1\n"), "line 4: event is '1,000', but in line 2");
    CHECK_HAS(csv_refusal("sector;row;pad;time;adc\n1;1;1;1.000;9\n"),
              "line 2: time is '1.000', which may be");
    CHECK_HAS(csv_refusal("x,y,z,x\n"), "line 1: two columns are named x");
    CHECK_HAS(csv_refusal("x (inch),y,z\n"), "the unit of 'x (inch)' is not known");
    CHECK_HAS(csv_refusal("x,y,row\n"), "lacks z for hits, or sector, pad, time, adc for digits");
    CHECK_HAS(csv_refusal("64.5,0,20\n"), "no line names the columns");
    CHECK_HAS(csv_refusal("x,y,z\n"), "no lines below it");
    CHECK_HAS(csv_refusal("x,y,z,bz\n64.5,0,1,5\n64.5,0,2,-5\n"), "line 3: bz is -5 kG, but 5 kG earlier");
    CHECK_HAS(csv_refusal(std::string("\xFF\xFEx\0,\0y\0", 8)), "CSV in UTF-8");
  }

  TEST_CASE("what R, NumPy, pandas, MATLAB and ROOT write reads as the clean file does") {
    for (const char* text : {
             "\"event\" \"x\" \"y\" \"z\"\n\"1\" 3 30.25 51.75 -10.5\n\"2\" 3 64.5 0.125 20\n",
             "event,x,y,z\n7,3,30.25,51.75,-10.5\n9,3,64.5,0.125,20\n",
             "\"\",\"x\",\"y\",\"z\",\"charge\"\n\"1\",30.25,51.75,-10.5,NA\n\"2\",64.5,0.125,20,NA\n",
             "       x       y     z\n0  30.25  51.750 -10.5\n1  64.50   0.125  20.0\n",
             "# x y z\n30.25, 51.75, -10.5\n64.5, 0.125, 20\n",
             "# x, y, z\n3.025e+01 5.175e+01 -1.05e+01\n6.45e+01 1.25e-01 2.0e+01\n",
             "% x y z\n% made today\n3.025D+01 51.75 -10.5\n// 1 2 3\n64.5 0.125 20\n",
             "```\nx,y,z\n-,-,-\n30.25,51.75,-10.5\n64.5,0.125,20\n```\n",
             "x/F:y/F:z/D\n30.25 51.75 -10.5\n64.5 0.125 20\n",
             "| x | y | z |\n|---|---|---|\n| 30.25 | 51.75 | -10.5 |\n| 64.5 | 0.125 | 20 |\n",
             "x\t\ty\tz\n30.25\t51.75\t\t-10.5\n64.5\t0.125\t20\n",
         })
      check_same_hits(text);
  }

  TEST_CASE("a unit is converted wherever it stands, or refused") {
    const std::string in_mm = "\n302.5 517.5 -105\n645 1.25 200\n";
    for (const char* header : {"x [mm] y (mm) z [ mm ]", "x_mm y_mm z_mm", "x/mm y/mm z/mm",
                               "x y z\nmm mm mm", "x y z\n# [mm] [mm] [mm]", "x..mm. y..mm. z..mm."})
      check_same_hits(header + in_mm);
    check_same_hits("x in mm,y in mm,z in mm" + replaced(in_mm, ' ', ","));
    check_same_hits("a_mm b_mm c_mm" + in_mm, {{"x=a_mm", "y=b", "z=c_mm"}, {}});
    check_same_hits("time [ns],time [s],x,y,z\n1,1,30.25,51.75,-10.5\n1,1,64.5,0.125,20\n");
    CHECK(read_list("x,y,z,B [Tesla]\n64.5,0,1,0.5\n", {{"bz=B"}, {}}).info.bz == 5);
    CHECK(read_list("x,y,z,bz (gauss)\n64.5,0,1,2500\n").info.bz == 2.5);
    CHECK_HAS(csv_refusal("x,y,z,B [A]\n64.5,0,1,9\n", {{"bz=B"}, {}}), "the unit of 'b [a]' is not known");
    CHECK(open_list("x,y,z,B [A]\n64.5,0,1,9\n", {{"bz=B [A]"}, {}})->warnings().size() == 1);
    CHECK_HAS(csv_refusal("sector,row,pad,t_ns,adc\n1,1,1,1,9\n", {{"time=t_ns"}, {}}),
              "must be in time bins");
    CHECK_HAS(csv_refusal("sector,row,pad [cm],time,adc\n1,1,1,1,9\n"), "'pad [cm]' cannot be converted");
  }

  TEST_CASE("no column is shifted, and no line lost, without a word") {
    check_same_hits("q [ADC, raw],x,y,z\n5,30.25,51.75,-10.5\n5,64.5,0.125,20\n");
    check_same_hits(
        "# columns: z y x, in that order\n\"Run 7\nx,y,z\n30.25,51.75,-10.5 # good, \"one\n64.5,0.125,20\n");
    for (const char* comment : {"# check this!", "#3,64.5,0,1", "# 3,64.5,0,1", "\"# a, b\",,,", "#TODO",
                                "########", "# run 12, \"cosmics", "#NOTE,,,"})
      check_same_hits(fmt::format("event,x,y,z\n3,30.25,51.75,-10.5\n{0}\n3,64.5,0.125,20\n{0}\n", comment));
    for (const std::string error :
         {"#NAME?", "#NV", "#N/D", "#DIV/0!", "#\u0417\u041D\u0410\u0427!", "####", "#SAKNAS"})
      CHECK_HAS(csv_refusal(two_hits + error + ",64.5,0,1\n"), "'" + error + "'");
    CHECK_HAS(csv_refusal("hit id x y z row\n1 64.5 0 20 2\n"),
              "line 2: it has 5 fields, and the header has 6");
    CHECK_HAS(csv_refusal("a,b,x,y,z,c\n1,64.5,0,20,2\n"), "line 1: the header has 6 fields");
    CHECK_HAS(csv_refusal("64.5,0,20\nx,y,z\n64.5,0,21\n"), "line 1: it has values, but the header");
    CHECK_HAS(csv_refusal("# x y z\n64.5 0 20\n# y x z\n0 64.5 21\n"),
              "line 3: it is a header with another order");
    CHECK_HAS(csv_refusal("x,y,z,note\n64.5,0,20,\"a\n64.5,0,21,b\"\n"), "line 2: a quote is not closed");
  }

  TEST_CASE("events and particles may have 64 bits") {
    const std::string text =
        "event,particle,x,y,z\n18446744073709551615,nan,64.5,0,1\n"
        "9007199254740993,4503668346847232,64.5,0,1\n9007199254740993,4503668346847233,64.5,0,2\n"
        "9007199254740993,2147483647,64.5,0,3\n9007199254740993,7,64.5,0,4\n"
        "9007199254740993,4503668346847232,64.5,0,5\n";
    CHECK(open_list(text)->frame_names() ==
          std::vector<std::string>{"9007199254740993", "18446744073709551615"});
    CHECK(read_list(text).clusters->particle ==
          HostColumn<int32_t>{INT32_MAX, INT32_MAX - 1, INT32_MAX - 2, 7, INT32_MAX});
    CHECK_HAS(csv_refusal(text, {{}, {"event=9007199254740992"}}), "none of its 6 lines");
    CHECK_HAS(csv_refusal("event,x,y,z\n1.23457E+11,64.5,0,1\n"), "may have lost digits");
    CHECK(open_list("event,x,y,z\n1.234567890120000000e+11,64.5,0,1\n")->frame_names().at(0) ==
          "123456789012");
  }

  TEST_CASE("a stray costs its event, or is dropped and counted") {
    const TemporaryFolder folder;
    const std::vector<std::string> run{
        "run",        folder.write("a.csv", two_hits + "4,5,5,5\n4,NA,5,5\n4,64.5,0,1\n"),
        "-o",         folder / "t.h5",
        "--detector", "star-tpc",
        "--bz",       "5"};
    const auto with = [&](const char* option) {
      std::vector<std::string> arguments = run;
      arguments.emplace_back(option);
      return reco(arguments);
    };
    const Outcome kept = with("--keep-going");
    CHECK(kept.status == 3);
    CHECK_HAS(kept.err, "a.csv, line 4: (5, 5, 5) cm does not lie in any row");
    CHECK_HAS(kept.out, "1 frame of star-tpc, 2 clusters");
    const Outcome dropped = with("--drop-strays");
    CHECK(dropped.status == 0);
    CHECK_HAS(dropped.err, "frame 000004: 2 strays dropped, the first being line 4");
    CHECK_HAS(dropped.out, "2 frames of star-tpc, 2 strays dropped, 3 clusters");
  }

  TEST_CASE("columns are mapped and lines are selected") {
    const std::string text =
        "Kind,p.a,p.b,z,charge,n\nits,1,1,1,-1,0\nTPC,30.25,51.75,-10.5,-1,1\ntpc,64.5,0.125,20,1,2\n";
    const std::vector<std::string> columns{"x=p.a", "P.B=y", "charge="};
    for (const char* condition : {"kind=tpc", "kind != its", "n>0", "n>=1", "x>2"})
      CHECK(check_same_hits(text, {columns, {condition}}) == Lines{3, 4});
    CHECK(read_list(text, {columns, {"n==1.0", "n<2"}}).clusters->line.size() == 1);
    CHECK_HAS(csv_refusal(text, {columns, {"n>5"}}), "none of its 3 lines meets `where`");
    CHECK_HAS(csv_refusal(text, {columns, {"layer=1"}}),
              "`where` names 'layer', but the columns are kind, p.a");
    CHECK_HAS(csv_refusal(text, {columns, {"kind<tpc"}}), "`where` kind<tpc: it must be");
    CHECK_HAS(csv_refusal(text, {{"x=p.a", "y=p.b"}, {"n>0"}}), "line 3: charge is -1");
    CHECK_HAS(csv_refusal(text, {{"w=p.a"}, {}}), "one side must be one of x, y, z");
  }

  TEST_CASE("a NaN is neither above a number nor below it") {
    for (const std::string condition : {"q>3", "q>=3", "q<3", "q<=3", "q=3"})
      CHECK_HAS(csv_refusal("x,y,z,q\n64.5,0,20,nan\n", {{}, {condition}}), "none of its 1 lines meets");
    CHECK(csv_refusal("x,y,z,q\n64.5,0,20,nan\n", {{}, {"q!=3"}}) == "");
  }

  TEST_CASE("frames are named by their events, and a gap in a run of them is an empty one") {
    const auto names = [](const char* more) { return open_list(two_hits + more)->frame_names(); };
    CHECK(names("1,64.5,0,1\n") == std::vector<std::string>{"000001", "000002", "000003"});
    CHECK(names("12345678,64.5,0,1\n") == std::vector<std::string>{"000003", "12345678"});
  }

  TEST_CASE("digits count as the experiment does") {
    const std::string header = "sector,row,pad,time,adc\n";
    const Frame frame = read_list(header + "13,45,144,7,2.5\n1,1,1,900,12\n1,1,2,3,0\n");
    CHECK(frame.digits->pad == HostColumn<uint16_t>{87, 0});
    CHECK(frame.digits->row == HostColumn<uint8_t>{0, 44});
    CHECK(frame.digits->adc == HostColumn<uint16_t>{48, 10});
    CHECK_HAS(csv_refusal(header + "1,1,5,7,9\n2,1,5,7,9\n1,1,5,7,8\n"),
              "lines 2 and 4 have the same sector");
    CHECK_HAS(csv_refusal(header + "1,1,89,7,9\n"),
              "line 2: pad is 89, but must be a whole number from 1 to 88");
    CHECK_HAS(csv_refusal(header + "1,1,8,7,4000\n"), "line 2: adc is 4000, above the full scale");
  }

  TEST_CASE("shuffled digits give the table that they came from") {
    validation::Simulation simulation;
    simulation.particles = 3;
    simulation.noise = 0;
    HostDigits digits = *validation::simulate(alice(), simulation, 0).digits;
    digits.share.clear();
    std::vector<std::string> lines;
    for (int sector = 0; sector < alice().n_sectors(); ++sector) {
      for (uint64_t i = digits.sector_offsets[sector]; i < digits.sector_offsets[sector + 1]; ++i) {
        lines.push_back(fmt::format("{},{},{},{},{},{}", sector, digits.row[i], digits.pad[i], digits.time[i],
                                    digits.adc[i] / 4.0, digits.particle[i]));
      }
    }
    std::shuffle(lines.begin(), lines.end(), std::mt19937(1));
    const TemporaryFolder folder;
    const std::string path =
        folder.write("d.csv", fmt::format("sector,row,pad,time,adc,particle\n{}", fmt::join(lines, "\n")));
    digits.particle2.clear();
    const Frame frame =
        io::open_source(path, {{}, alice(), {}})->read("000000", {true, true, false, true}, alice());
    CHECK(first_difference(*frame.digits, digits) == "");
    CHECK_FALSE(frame.info.continuous);
  }

  TEST_CASE("a track comes out with its momentum at the beam line, its dE/dx and its lines") {
    const std::vector<Crossing> all = crossings({-2, 1.2, 0.5, 3}, -5);
    std::string text = "x,y,z,charge,particle\n";
    for (const Crossing& at : all) {
      const Planar place = Planar(alice().rows[at.row].x, at.y) * std::polar(1.0, alice().alpha(at.sector));
      text += fmt::format("{},{},{},{},70000\n", place.real(), place.imag(), at.z,
                          1e-6 * alice().rows[at.row].pad_height);
    }
    const TemporaryFolder folder;
    const std::string hits = folder.write("hits.csv", text);
    CHECK_HAS(reco({"run", hits, "-o", folder / "t.csv"}).err,
              "taken as a cloud of points; --detector gives one");
    CHECK_HAS(reco({"run", hits, "-o", folder / "t.csv", "--detector", "alice-run3"}).err,
              "-5 kG is assumed");
    const std::vector<io::Fields> tracks = records(folder / "t.csv");
    REQUIRE(tracks.size() == 1);
    const auto number = [&](size_t column) { return io::to_number(tracks[0][column]).value_or(NAN); };
    CHECK(number(2) == doctest::Approx(0.5).epsilon(0.003).scale(0));
    CHECK(number(3) == doctest::Approx(std::asinh(0.5)).epsilon(0.001).scale(0));
    CHECK(number(4) == doctest::Approx(1.2).epsilon(0.001).scale(0));
    CHECK(number(5) == -1);
    CHECK(1e6 * number(6) == doctest::Approx(0.8).epsilon(0.06).scale(0));
    CHECK(std::fabs(number(7)) < 0.1);
    CHECK(std::fabs(number(8) - 3) < 0.1);
    CHECK(number(16) == static_cast<double>(all.size()));
    CHECK(tracks[0][17].substr(0, 6) == "2 3 4 ");

    REQUIRE(reco({"run", hits, "-o", folder / "t.h5", "--detector", "alice-run3"}).status == 0);
    REQUIRE(reco({"convert", folder / "t.h5", "-o", folder / "again.CSV"}).status == 0);
    CHECK(folder.read("again.CSV") == folder.read("t.csv"));
    CHECK_HAS(reco({"qa", hits, folder / "t.h5"}).out, " 1     100.00   0.00   100.00");
  }
}
