// Raw pages as ALICE stores them: in several files, with several time frames, and in .tf files.
#include <doctest/doctest.h>

#include <sstream>

#include <fmt/ranges.h>
#include "io/alice/pages.hpp"
#include "io/hdf5/event_file.hpp"
#include "unit_tests/support/command.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

using PageList = std::vector<std::string>;

template <class T>
void overwrite(std::string& bytes, size_t at, T value) {
  io::store(reinterpret_cast<uint8_t*>(&bytes[at]), value);
}

template <class T>
T field_of(const std::string& bytes, size_t at) {
  return io::load<T>(reinterpret_cast<const uint8_t*>(&bytes[at]));
}

/// Without padding, and without the streams that have no digits.
PageList pages_from(const Frame& frame, uint32_t first_orbit) {
  std::ostringstream out;
  io::encode_pages(*frame.digits, PageFormat::row12, {}, first_orbit, out);
  const std::string slots = out.str();
  PageList pages;
  for (size_t at = 0; at < slots.size(); at += readout::page_bytes) {
    std::string page = slots.substr(at, field_of<uint16_t>(slots, at + io::rdh::used));
    overwrite(page, io::rdh::next, static_cast<uint16_t>(page.size()));
    if (page.size() > readout::header_bytes) pages.push_back(page);
  }
  return pages;
}

std::string joined_pages(const PageList& pages) { return fmt::format("{}", fmt::join(pages, "")); }

std::string page_of_currents(uint32_t orbit) {
  std::string page(readout::header_bytes, '\0');
  page[io::rdh::version] = 7;
  page[io::rdh::size] = readout::header_bytes;
  page[io::rdh::kind] = io::rdh::summed_currents;
  overwrite(page, io::rdh::source, uint16_t{361 << 7});
  overwrite(page, io::rdh::used, uint16_t{readout::header_bytes});
  overwrite(page, io::rdh::orbit, orbit);
  return page;
}

/// With a second header of another kind, as real files have.
std::string message(const std::string& origin, const std::string& description, uint32_t orbit,
                    const std::string& payload) {
  std::string headers(96 + 32, '\0');
  headers.replace(0, 4, "O2O2")
      .replace(16, 8, "DataHead")
      .replace(96, 4, "O2O2")
      .replace(96 + 16, 8, "DataFlow");
  headers.replace(32, description.size(), description).replace(48, origin.size(), origin);
  overwrite(headers, 4, uint32_t{96});
  overwrite(headers, 8, uint32_t{1});
  overwrite(headers, 72, uint64_t{payload.size()});
  overwrite(headers, 80, orbit);
  overwrite(headers, 96 + 4, uint32_t{32});
  return headers + payload;
}

std::string time_frame(const PageList& pages, uint32_t orbit) {
  std::string rest = message("ITS", "RAWDATA", orbit, "another detector's bytes");
  for (const std::string& page : pages) rest += message("TPC", "RAWDATA", orbit, page);
  std::string sizes(24, '\0');
  overwrite(sizes, 8, uint64_t{128 + sizes.size() + rest.size()});
  return message("FLP", "FILE_STF_META", orbit, sizes) + rest;
}

struct TwoFrames : TemporaryFolder {
  Frame first = random_digits(1, 600), second = random_digits(2, 600);

  void check_gives(const std::string& input, const std::vector<const Frame*>& frames) const {
    const Outcome outcome = reco({"convert", input, "-o", *this / "out.h5", "--bz", "5"});
    REQUIRE(outcome.err == "");
    const io::EventReader out(*this / "out.h5");
    REQUIRE(out.frame_names().size() == frames.size());
    for (size_t i = 0; i < frames.size(); ++i)
      CHECK(first_difference(*out.read(io::frame_name(i), {true}, alice()).digits, *frames[i]->digits) == "");
  }
};

}  // namespace

TEST_SUITE("time_frames") {
  TEST_CASE_FIXTURE(TwoFrames, "frames that follow one another in a file are told apart") {
    for (const uint32_t later : {32U, 1000U, 200'000U}) {
      const uint32_t orbit = UINT32_MAX - 20;
      check_gives(write("in.raw", joined_pages(pages_from(first, orbit)) + page_of_currents(orbit) +
                                      joined_pages(pages_from(second, orbit + later))),
                  {&first, &second});
    }
  }

  TEST_CASE_FIXTURE(TwoFrames, "so are frames with the trigger's mark, stream after stream") {
    PageList pages = pages_from(first, 64);
    for (const std::string& page : pages_from(second, 96)) pages.push_back(page);
    std::stable_sort(pages.begin(), pages.end(), [](const std::string& a, const std::string& b) {
      return field_of<uint16_t>(a, io::rdh::source) < field_of<uint16_t>(b, io::rdh::source);
    });
    for (std::string& page : pages) {
      if (field_of<uint32_t>(page, io::rdh::orbit) % 32 == 0)
        overwrite(page, io::rdh::trigger, io::rdh::time_frame_trigger);
    }
    check_gives(write("in.raw", joined_pages(pages)), {&first, &second});
  }

  TEST_CASE_FIXTURE(TwoFrames, "a long silence or one damaged orbit makes no second frame") {
    for (uint32_t& time : first.digits->time) time += time > 300 ? 50'000 : 0;
    PageList pages = pages_from(first, 7);
    check_gives(write("in.raw", joined_pages(pages)), {&first});
    overwrite(pages.back(), io::rdh::orbit, uint32_t{1} << 30);
    const Outcome outcome = reco({"info", write("in.raw", joined_pages(pages))});
    CHECK_HAS(outcome.out, "frames: 1\n");
    CHECK_HAS(outcome.err, "1 damaged page");
  }

  TEST_CASE_FIXTURE(TwoFrames, "files of single sectors make whole frames, and damage is found in its file") {
    std::filesystem::create_directory(*this / "in");
    std::map<std::string, std::string> files{{"in/TPCraw.cfg", "[defaults]"},
                                             {"in/iac.raw", page_of_currents(64)}};
    for (const auto& [frame, orbit] : {std::pair{&first, 64U}, {&second, 192U}}) {
      for (const std::string& page : pages_from(*frame, orbit))
        files[fmt::format("in/sector{}.raw", field_of<uint16_t>(page, io::rdh::source) / 64 / 20)] += page;
    }
    for (const auto& [name, bytes] : files) write(name, bytes);
    check_gives(*this / "in", {&first, &second});
    const std::string& name = files.rbegin()->first;
    const std::string& bytes = files.rbegin()->second;
    write(name, bytes + "cut");
    CHECK_HAS(reco({"run", *this / "in", "-o", *this / "out.h5", "--until", "clusters"}).err,
              fmt::format("byte {} of {}: the file ends", bytes.size(), *this / name));
  }

  TEST_CASE_FIXTURE(TwoFrames, "a .tf file gives the TPC's pages of each time frame, up to where it is cut") {
    const std::string bytes = time_frame(pages_from(first, 64), 64) + time_frame(pages_from(second, 96), 96);
    check_gives(write("in.tf", bytes), {&first, &second});
    const Outcome cut = reco({"run", write("in.tf", bytes.substr(0, bytes.size() - 9)), "-o",
                              *this / "out.h5", "--until", "clusters", "--keep-going"});
    CHECK(cut.status == 3);
    CHECK_HAS(cut.err, "frame 000001: it is cut short");
    CHECK_HAS(cut.out, "1 frame");
  }
}
