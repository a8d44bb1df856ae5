#include "io/hdf5/event_file.hpp"

#include <doctest/doctest.h>
#include <sys/resource.h>

#include <csignal>
#include <numeric>

#include "core/input/validate.hpp"
#include "io/files/bytes.hpp"
#include "io/files/write_at.hpp"
#include "unit_tests/support/fixtures.hpp"
#include "validation/simulation/simulate.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

constexpr io::Parts everything{true, true, true, true, true};

void save(const std::string& path, const Frame& frame) {
  io::EventWriter writer(path, alice(), "");
  writer.write("000000", frame);
  writer.commit();
}

/// A file of one digit as another program might write it, with its `adc` as a double.
std::string foreign_file(const TemporaryFolder& folder, double adc, int version = 1) {
  const io::Group root = io::Group::create_file(folder / "foreign.h5");
  root.set_text("format", "driftline-events");
  root.set_number("version", version);
  const io::Group frame = root.create_group("frames").create_group("000007");
  frame.set_number("bz", int64_t{5});
  frame.set_number("continuous", 0.0);
  frame.set_number("n_time_bins", uint16_t{500});
  const io::Group digits = frame.create_group("digits");
  std::vector<int> offsets(37, 1);
  offsets[0] = 0;
  digits.write<int32_t>("sector_offsets", offsets, {offsets.size()});
  for (const char* name : {"time", "row", "pad", "unknown"})
    digits.write<int64_t>(name, std::vector<int>{9}, {1});
  digits.write<double>("adc", std::vector<double>{adc}, {1});
  return folder / "foreign.h5";
}

std::string refusal(const std::string& path) {
  return error_of([&] {
    const io::EventReader reader(path);
    reader.read(reader.frame_names().at(0), everything, alice());
  });
}

}  // namespace

TEST_SUITE("event_file") {
  TEST_CASE("every table comes back as it was written") {
    validation::Simulation simulation;
    simulation.particles = 5;
    simulation.time_bins = 20;
    Frame frame = validation::simulate(alice(), simulation, 0);
    const Frame result = reconstruct(frame);
    frame.clusters = result.clusters;
    frame.tracks = result.tracks;
    const TemporaryFolder folder;
    save(folder / "a.h5", frame);

    const io::EventReader reader(folder / "a.h5");
    CHECK(reader.attribute("detector") == "alice-run3");
    CHECK(reader.summary("000000").tables.at("tracks") == frame.tracks->x.size());
    const Frame read = reader.read("000000", everything, alice());
    CHECK(read.info.bz == -5);
    CHECK(read.info.continuous);
    CHECK(read.info.n_time_bins == frame.info.n_time_bins);
    CHECK(first_difference(*read.digits, *frame.digits) == "");
    CHECK(first_difference(*read.clusters, *frame.clusters) == "");
    CHECK(first_difference(*read.tracks, *frame.tracks) == "");
    CHECK(first_difference(*read.particles, *frame.particles) == "");
    CHECK(first_difference(*read.collisions, *frame.collisions) == "");
  }

  TEST_CASE("a stretch that several threads read comes back in order, and not past the file's end") {
    const TemporaryFolder folder;
    std::string text;
    text.resize(20'000'003);
    for (size_t i = 0; i < text.size(); ++i) text[i] = static_cast<char>(i % 251);
    const io::Bytes read = io::read_file(folder.write("long", text), 7, text.size());
    CHECK((std::string_view(reinterpret_cast<const char*>(read.data()), read.size()) == text.substr(7)));
  }

  TEST_CASE("columns that several threads write come back, and spare the small ones between them") {
    const TemporaryFolder folder;
    std::vector<uint32_t> values(io::large_write / 4 + 700'001);
    std::iota(values.begin(), values.end(), 1);
    const std::vector<size_t> sizes{3, values.size(), 5, 32'768, 32'767, 1, 40'001, values.size() - 1};
    {
      const io::Group root = io::Group::create_file(folder / "long.h5");
      std::vector<io::Piece> placed;
      for (const size_t n : sizes)
        root.write(std::to_string(n), io::native_type<uint32_t>(), values.data(), {n}, placed);
      CHECK(placed.size() == 4);
      root.write_placed(placed);
    }
    for (const size_t n : sizes) {
      std::vector<uint64_t> read;  // Another type, so that HDF5 itself reads them.
      io::Group::open_file(folder / "long.h5").dataset(std::to_string(n)).read(read, n);
      CHECK(read.size() == n);
      CHECK(std::equal(read.begin(), read.end(), values.begin()));
    }
  }

  TEST_CASE("a long column that finds no room is an error") {
    const TemporaryFolder folder;
    const std::vector<uint8_t> values(io::large_write);
    const io::Group frame = io::Group::create_file(folder / "long.h5").create_group("frame");
    std::vector<io::Piece> placed;
    frame.write("long", io::native_type<uint8_t>(), values.data(), {values.size()}, placed);
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit tight{io::large_write / 2, usual.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tight);
    const std::string error = error_of([&] { frame.write_placed(placed); });
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    CHECK(error == "cannot write frame/: File too large");
  }

  TEST_CASE("any numeric type is read, but only without loss") {
    const TemporaryFolder folder;
    CHECK(io::EventReader(foreign_file(folder, 40)).read("000007", everything, alice()).digits->adc ==
          HostColumn<uint16_t>{40});
    for (const double adc : {40.5, -1.0, 70000.0, double{NAN}}) {
      CHECK_HAS(refusal(foreign_file(folder, adc)),
                "digits/adc holds a value that is not an unsigned 16-bit integer");
    }
  }

  TEST_CASE("a file that is not a whole event file is refused by name and cause") {
    const TemporaryFolder folder;
    CHECK_HAS(refusal(folder / "none.h5"), "none.h5: cannot read it: No such file");
    CHECK_HAS(refusal(folder.write("text.h5", "x,y,z\n")), "signature not found");
    CHECK_HAS(refusal(foreign_file(folder, 40, 2)), "format version 2");
    const std::string cut = foreign_file(folder, 40);
    std::filesystem::resize_file(cut, std::filesystem::file_size(cut) - 100);
    CHECK_HAS(refusal(cut), "truncated");
    io::Group::create_file(folder / "other.h5");
    CHECK_HAS(refusal(folder / "other.h5"), "format attribute");
  }

  TEST_CASE("inconsistent tables are refused with the entry at fault") {
    const auto fault = [](Frame frame, const std::function<void(Frame&)>& damage) {
      damage(frame);
      return error_of([&] { validate(frame, alice()); });
    };
    const Frame digits = frame_of({{0, 1, 2, 3, 10}, {0, 1, 3, 3, 10}});
    CHECK(fault(digits, [](Frame&) {}) == "");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->pad[1] = 2; }),
              "digit 1 (sector 0, row 1, pad 2, time bin 3) is given twice");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->time[1] = 2; }), "out of order");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->time[1] = 500; }), "past the frame's 500 bins");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->row[1] = 152; }), "past the last row");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->pad[1] = 66; }), "past the last pad");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->adc[1] = 4096; }), "adc 4096");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->adc.pop_back(); }), "digits/adc has 1 entries, but 2");
    CHECK_HAS(fault(digits, [](Frame& f) { f.digits->sector_offsets[5] = 9; }),
              "sector_offsets falls at entry 6");
    CHECK_HAS(fault(digits, [](Frame& f) { f.info.bz = NAN; }), "bz is nan");

    const Frame clusters = frame_of(std::vector<Crossing>{{0, 0, 0, 10}}, 5);
    CHECK_HAS(fault(clusters, [](Frame& f) { f.clusters->pad[0] = 9000; }), "cluster 0 (sector 0, row 0)");
    CHECK_HAS(fault(clusters, [](Frame& f) { f.clusters->pad.clear(); }), "clusters/pad is missing");
    CHECK_HAS(fault(clusters, [](Frame& f) { f.clusters->row_offsets.pop_back(); }),
              "row_offsets has 5472 entries, but 5473 are expected for the rows of alice-run3");
    CHECK_HAS(fault(clusters, [](Frame& f) { f.clusters->x = f.clusters->y = f.clusters->z = {NAN}; }),
              "does not lie in sector 0, row 0");
  }

  TEST_CASE("an output that is not finished leaves nothing, and spares the file before it") {
    const TemporaryFolder folder;
    const std::string path = folder.write("out.h5", "precious");
    io::EventWriter(path, alice(), "").write("000000", frame_of(std::vector<Digit>{}));
    CHECK(folder.n_files() == 1);
    CHECK(std::filesystem::file_size(path) == 8);
  }
}
