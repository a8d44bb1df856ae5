#include "io/alice/pages.hpp"

#include <doctest/doctest.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "core/input/validate.hpp"
#include "reco/graph/graph.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

namespace {

constexpr PageFormat formats[] = {PageFormat::row10, PageFormat::row12, PageFormat::link, PageFormat::dense};
constexpr size_t slot = readout::page_bytes;

io::Bytes encode(const Frame& frame, PageFormat format, uint32_t first_orbit = 0) {
  std::ostringstream out;
  io::encode_pages(*frame.digits, format, pad_map(), first_orbit, out);
  const std::string text = out.str();
  return {text.begin(), text.end()};
}

Frame indexed(const io::Bytes& bytes, std::optional<uint32_t> first_orbit = {}) {
  Frame input;
  input.info = {-5, true, 0};
  io::index_pages(bytes, 0, io::Spacing::any, first_orbit, input);
  input.pages->pad_map = pad_map();
  return input;
}

Frame decode(const Frame& input) {
  Frame output;
  Graph(alice(), {}).run(input, {false, false, true}, output);
  validate(output, alice());
  return output;
}

Frame decode(const io::Bytes& bytes) { return decode(indexed(bytes)); }

size_t used(const io::Bytes& bytes, size_t page) { return io::load<uint16_t>(&bytes[page + io::rdh::used]); }

/// The pages one after another with no gaps.
io::Bytes back_to_back(const io::Bytes& bytes, bool with_distance) {
  io::Bytes packed;
  for (size_t page = 0; page < bytes.size(); page += slot) {
    const size_t start = packed.size();
    packed.insert(packed.end(), &bytes[page], &bytes[page] + used(bytes, page));
    if (with_distance) io::store(&packed[start + io::rdh::next], static_cast<uint16_t>(used(bytes, page)));
  }
  return packed;
}

/// Two digits in stream 0, which has the first page, and one in the last sector.
Frame three_digits() {
  Frame frame =
      frame_of(std::vector<Digit>{{0, 0, 2, 5, 10}, {0, 0, 3, 5, 20.25}, {35, 151, 137, 700, 30}}, 701);
  frame.digits->particle.clear();
  frame.digits->particle2.clear();
  return frame;
}

}  // namespace

TEST_SUITE("pages") {
  TEST_CASE("every format returns the digits that went in") {
    const Frame frame = random_digits(1, 1000);
    for (const PageFormat format : formats) {
      INFO("format ", static_cast<int>(format));
      HostDigits expected = *frame.digits;
      if (format == PageFormat::row10) {
        for (uint16_t& adc : expected.adc) adc = std::min((adc + 2) / 4, 1023) * 4;
      }
      // The orbit counter wraps within the frame.
      const io::Bytes bytes = encode(frame, format, 0xFFFFFFFF);
      for (const io::Bytes& file : {bytes, back_to_back(bytes, true), back_to_back(bytes, false)}) {
        const Frame decoded = decode(file);
        CHECK(decoded.faults.empty());
        CHECK(first_difference(*decoded.digits, expected) == "");
      }
    }
  }

  TEST_CASE("the bytes are laid out as ALICE defines them") {
    const auto at = [](const io::Bytes& bytes, size_t first, size_t n) {
      return std::vector<int>(&bytes[first], &bytes[first + n]);
    };
    // Format, span, card, crossing 40 and two samples; then row 0, one run from pad 2, and 0x028 and 0x051.
    CHECK(at(encode(three_digits(), PageFormat::row12), 64, 16) ==
          std::vector<int>{2, 1, 0, 0, 40, 0, 2, 0, 1, 0, 1, 2, 2, 0x28, 0x10, 0x05});
    // One link at crossing 40; link 0 stores one byte of its mask, for channels 10 and 11.
    CHECK(at(encode(three_digits(), PageFormat::dense), 64, 8) ==
          std::vector<int>{0x81, 0x02, 0, 2, 0x0C, 0x28, 0x10, 0x05});
  }

  TEST_CASE("pages give the same clusters as their digits") {
    const Frame frame = random_digits(2, 600);
    CHECK(first_difference(*reconstruct(indexed(encode(frame, PageFormat::dense))).clusters,
                           *reconstruct(frame).clusters) == "");
  }

  TEST_CASE("groups of sectors give the same clusters and faults, in whatever order the pages lie") {
    io::Bytes bytes = encode(random_digits(2, 600), PageFormat::dense);
    for (const bool repeated : {false, true}) {
      const io::Bytes first_page(bytes.begin(), bytes.begin() + slot);
      const io::Bytes last_page(bytes.end() - slot, bytes.end());
      for (const io::Bytes* page : {&last_page, &first_page}) {
        if (repeated) bytes.insert(bytes.end(), page->begin(), page->end());
      }
      const Frame input = indexed(bytes);
      Frame results[2];
      for (const size_t in_groups : {0, 1}) {
        policies::Tuning tuning(policies::built_for());
        tuning.group_bytes = in_groups * bytes.size() / 20;
        Graph graph(alice(), {});
        graph.change_tuning(tuning);
        graph.run(input, {true, false}, results[in_groups]);
        const auto n_groups = std::count(graph.regions().begin(), graph.regions().end(), "tiles");
        CHECK((n_groups > 1) == (in_groups == 1 && !repeated));
      }
      CHECK(first_difference(*results[0].clusters, *results[1].clusters) == "");
      CHECK(results[0].faults.size() == results[1].faults.size());
    }
  }

  TEST_CASE("the first orbit sets the time, and late bins can be dropped") {
    const io::Bytes bytes = encode(three_digits(), PageFormat::row12, 100);
    CHECK(decode(indexed(bytes, 98)).digits->time == HostColumn<uint32_t>{896, 896, 1591});
    const Frame late = decode(indexed(bytes, 101));
    CHECK(late.digits->time.size() == 1);
    CHECK(late.faults.at(0).damage == Damage::bad_orbit);
    Frame cut = indexed(bytes);
    cut.pages->drop_from = 700;
    CHECK(decode(cut).digits->time.size() == 2);
  }

  TEST_CASE("empty time between pages takes next to no memory") {
    Frame frame = three_digits();
    frame.digits->time.back() = 60'000'000;
    Graph graph(alice(), {});
    Frame output;
    graph.run(indexed(encode(frame, PageFormat::dense), 0), {false, false, true}, output);
    CHECK(first_difference(*output.digits, *frame.digits) == "");
    CHECK(graph.peak_bytes() < 30'000'000);
  }

  TEST_CASE("a damaged page is reported, and the others are decoded") {
    struct Case {
      PageFormat format;
      size_t byte;
      uint8_t value;
      Damage damage;
    };
    for (const Case& c : {Case{PageFormat::row12, 0, 9, Damage::unreadable},
                          {PageFormat::row12, 2, 33, Damage::unknown_payload},
                          {PageFormat::row12, 64, 7, Damage::other_format},
                          {PageFormat::row12, 66, 5, Damage::bad_header},
                          {PageFormat::row12, 23, 0x40, Damage::bad_orbit},
                          {PageFormat::row12, 70, 3, Damage::bad_count},
                          {PageFormat::row12, 74, 99, Damage::overrun},
                          {PageFormat::row12, 75, 65, Damage::bad_address},
                          {PageFormat::link, 93, 19, Damage::bad_address},
                          {PageFormat::link, 95, 0, Damage::bad_block},
                          {PageFormat::dense, 65, 0xFF, Damage::bad_time}}) {
      INFO("byte ", c.byte);
      Frame frame = three_digits();
      frame.digits->time[2] = 100;
      io::Bytes bytes = encode(frame, c.format);
      bytes[c.byte] = c.value;
      const Frame decoded = decode(bytes);
      REQUIRE(decoded.faults.size() == 1);
      CHECK(decoded.faults[0].damage == c.damage);
      CHECK(decoded.faults[0].offset == 0);
      CHECK(decoded.digits->row == HostColumn<uint8_t>{151});
    }
  }

  TEST_CASE("a page that comes twice gives its digits once") {
    for (const PageFormat format : {PageFormat::row12, PageFormat::link, PageFormat::dense}) {
      io::Bytes bytes = encode(three_digits(), format);
      const io::Bytes copy(bytes.begin(), bytes.begin() + slot);
      bytes.insert(bytes.end(), copy.begin(), copy.end());
      const Frame decoded = decode(bytes);
      CHECK(first_difference(*decoded.digits, *three_digits().digits) == "");
      REQUIRE(decoded.faults.size() == 1);
      CHECK_HAS(describe(decoded.faults[0]),
                "stream 0 (sector 0, region 0, endpoint 0): it covers data that another page has");
    }
  }

  TEST_CASE("blocks may come in any order, but not twice") {
    // Each block of these has two bytes for its time, three for its mask and two for its sample.
    constexpr size_t first = 64;
    constexpr size_t size = 7;
    const auto pages_of = [](const std::vector<int>& times) {
      std::vector<Digit> digits(times.size());
      for (size_t i = 0; i < times.size(); ++i) digits[i] = {0, 0, 2, times[i], 10.0 + times[i]};
      return encode(frame_of(digits), PageFormat::dense);
    };
    const HostDigits ordered = *decode(pages_of({3, 5, 8, 9})).digits;
    io::Bytes swapped = pages_of({3, 5, 8, 9});
    std::swap_ranges(&swapped[first], &swapped[first + size], &swapped[first + 2 * size]);
    io::Bytes interleaved = pages_of({3, 8});
    std::copy_n(pages_of({5, 9}).begin(), slot, std::back_inserter(interleaved));
    for (const io::Bytes& bytes : {swapped, interleaved}) {
      const Frame decoded = decode(bytes);
      CHECK(decoded.faults.empty());
      CHECK(first_difference(*decoded.digits, ordered) == "");
    }
    std::copy_n(&swapped[first], size, &swapped[first + 2 * size]);
    CHECK(decode(swapped).faults.at(0).damage == Damage::disorder);
    std::copy_n(pages_of({4, 8}).begin(), slot, std::back_inserter(interleaved));
    CHECK(decode(interleaved).faults.at(0).damage == Damage::overlap);
  }

  TEST_CASE("without its continuation, only the block that runs on is lost") {
    std::vector<Digit> digits(66 * 120);
    for (int cell = 0; cell < 66 * 120; ++cell) digits[cell] = {0, 0, cell % 66, cell / 66, 7};
    io::Bytes bytes = encode(frame_of(digits), PageFormat::dense);
    REQUIRE(indexed(bytes).pages->entries[0].runs_on);
    bytes[slot + io::rdh::counter] += 1;
    const Frame decoded = decode(bytes);
    REQUIRE(decoded.faults.size() == 1);
    CHECK(decoded.faults[0].damage == Damage::lost_continuation);
    CHECK(decoded.digits->time.size() == digits.size() - 66);
  }

  TEST_CASE("a file that ends within a page loses that page") {
    io::Bytes bytes = back_to_back(encode(three_digits(), PageFormat::row12), true);
    bytes.pop_back();
    const Frame decoded = decode(bytes);
    CHECK(decoded.faults.at(0).damage == Damage::cut_short);
    CHECK(decoded.digits->time.size() == 2);
  }

  TEST_CASE("random damage never gives an invalid frame") {
    std::mt19937 engine(4);
    const Frame frame = random_digits(3, 60);
    for (const PageFormat format : formats) {
      const io::Bytes whole = back_to_back(encode(frame, format), true);
      for (int trial = 0; trial < 3; ++trial) {
        io::Bytes bytes = whole;
        for (int i = 0; i < 300; ++i) bytes[engine() % bytes.size()] ^= 1 << engine() % 8;
        const Frame decoded = decode(bytes);
        CHECK_FALSE(decoded.faults.empty());
        CHECK_FALSE(decoded.digits->time.empty());
      }
    }
  }
}
