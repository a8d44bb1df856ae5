#include <doctest/doctest.h>

#include "io/config/settings_file.hpp"
#include "unit_tests/support/fixtures.hpp"

using namespace driftline;
using namespace driftline::testing;

TEST_SUITE("settings") {
  TEST_CASE("every setting has help, and accepts its limits") {
    Settings settings;
    for (const Setting& setting : settings.list()) {
      INFO(setting.key);
      CHECK(*setting.help != '\0');
      const auto is_word = [](auto* value) { return std::is_enum_v<std::remove_pointer_t<decltype(value)>>; };
      if (std::visit(is_word, setting.value)) continue;
      for (const double value : {setting.least, setting.most})
        CHECK_NOTHROW(settings.set(setting.key, value));
    }
  }

  TEST_CASE("printed settings read back as they were") {
    Settings changed;
    io::apply_assignment("tracker.min_hits=17", changed);
    io::apply_assignment("Merger.Max_Gap = 12.3", changed);
    io::apply_assignment("straws.mode=triplet", changed);
    io::apply_assignment("straws.seed_layers=3,17", changed);
    CHECK(changed.tracker.min_hits == 17);
    CHECK(changed.straws.mode == StrawMode::triplet);
    CHECK(changed.straws.seed_layers.back() == 17);
    CHECK(changed.merger.max_gap == 12.3F);
    const TemporaryFolder folder;
    Settings read;
    io::apply_settings_file(folder.write("a.toml", changed.to_toml(true)), read);
    CHECK(read.to_toml(false) == changed.to_toml(false));
  }

  TEST_CASE("a file saved on Windows reads the same") {
    const TemporaryFolder folder;
    Settings settings;
    io::apply_settings_file(
        folder.write("a.toml", "\xEF\xBB\xBF# Mine\r\n\r\n[Tracker]\r\nmin_hits = 21\r\n"), settings);
    CHECK(settings.tracker.min_hits == 21);
  }

  TEST_CASE("a bad setting is refused with its cause") {
    Settings settings;
    const auto refusal = [&](const char* text) {
      return error_of([&] { io::apply_assignment(text, settings); });
    };
    CHECK_HAS(refusal("tracker.min_hit=3"), "no setting 'tracker.min_hit'");
    CHECK_HAS(refusal("tracker.min_hits=2"), "must be from 3 to");
    CHECK_HAS(refusal("tracker.min_hits=7.5"), "whole number");
    CHECK_HAS(refusal("merger.max_gap=nan"), "must be from");
    CHECK_HAS(refusal("merger.max_gap=true"), "must be a number");
    CHECK_HAS(refusal("merger.max_gap"), "key=value");
    CHECK(settings.to_toml(false) == Settings().to_toml(false));

    const TemporaryFolder folder;
    CHECK_HAS(error_of([&] {
                io::apply_settings_file(folder.write("a.toml", "[merger]\n\nmax_gap = 1,5\n"), settings);
              }),
              "a.toml, line 3");
    CHECK_HAS(error_of([&] { io::apply_settings_file(folder / "none.toml", settings); }), "none.toml");
    CHECK_HAS(error_of([&] { io::apply_settings_file(folder / "", settings); }), "cannot read it");
  }
}
