// The library's engine, held against `reco`.
#include <doctest/doctest.h>

#include <Kokkos_Core.hpp>
#include <cmath>
#include <driftline/engine.hpp>
#include <numeric>
#include <random>
#include <thread>

#include "unit_tests/reco/results.hpp"

using namespace driftline::testing;
namespace api = driftline::api;

namespace {

/// With every column as doubles in a View.
api::Frame moved_to_device(api::Frame frame, const std::string& table) {
  for (auto& column : frame.tables.at(table)) {
    const std::vector<double> values = column.second.to_vector<double>();
    const Kokkos::View<double*> view("values", values.size());
    const auto host = Kokkos::create_mirror_view(view);
    std::copy(values.begin(), values.end(), host.data());
    Kokkos::deep_copy(view, host);
    column.second = api::Array(view.data(), api::Type::float64, view.size(), api::Memory::device, 1,
                               api::Array(view).owner());
  }
  return frame;
}

/// ALICE's stored digits as a user would list them, shuffled.
api::Frame as_list(api::Frame frame) {
  const api::Table stored = frame.tables.at("digits");
  const std::vector<size_t> offsets = stored.at("sector_offsets").to_vector<size_t>();
  std::map<std::string, std::vector<double>> columns;
  for (size_t sector = 0; sector + 1 < offsets.size(); ++sector)
    columns["sector"].resize(offsets[sector + 1], static_cast<double>(sector));
  for (const char* name : {"row", "pad", "time", "adc"}) columns[name] = stored.at(name).to_vector<double>();
  for (double& adc : columns["adc"]) adc /= driftline::adc_scale;
  frame.tables["digits"].clear();
  for (auto& column : columns) {
    std::shuffle(column.second.begin(), column.second.end(), std::mt19937(1));
    frame.tables["digits"][column.first] = std::move(column.second);
  }
  return frame;
}

api::Engine alice_engine(const api::Setup& setup = {}) {
  return api::Engine(api::Detector("alice-run3"), setup);
}

std::vector<double> values_of(const api::Frame& frame, const char* table, const char* column) {
  return frame.tables.at(table).at(column).to_vector<double>();
}

/// The rms distance in z and in the plane between a track's state and its first cluster.
double miss_at_first_clusters(const api::Result& result) {
  const auto track = [&](const char* name) { return values_of(result, "tracks", name); };
  const auto place = [&](const char* name) { return values_of(result, "cluster_positions", name); };
  const std::vector<double> alpha = track("alpha");
  double squares = 0;
  for (size_t i = 0; i < alpha.size(); ++i) {
    const auto first =
        static_cast<size_t>(track("cluster_index")[static_cast<size_t>(track("cluster_offsets")[i])]);
    const driftline::Planar state =
        driftline::Planar(track("x")[i], track("y")[i]) * std::polar(1.0, alpha[i]);
    squares += std::norm(state - driftline::Planar(place("x")[first], place("y")[first])) +
               std::pow(track("z")[i] - place("z")[first], 2);
  }
  return std::sqrt(squares / static_cast<double>(alpha.size()));
}

}  // namespace

TEST_SUITE("engine") {
  TEST_CASE("digits in every form and memory give the tables of reco run") {
    const Results made({"--particles", "20"});
    const api::Frame expected = made.run({});
    api::Engine engine = alice_engine();
    CHECK(differences(engine.run(made.input), expected) == "");
    CHECK(differences(engine.run(as_list(made.input)), expected) == "");
    CHECK(differences(engine.run(moved_to_device(made.input, "digits")), expected) == "");
    api::Request staying;
    staying.memory = api::Memory::device;
    const api::Result on_device = engine.run(moved_to_device(as_list(made.input), "digits"), staying);
    engine.run(made.input);  // It must not take the memory of a result that is still held.
    CHECK(on_device.tables.at("tracks").at("x").memory() == api::Memory::device);
    CHECK(differences(on_device, expected) == "");
    CHECK(engine.run(std::vector<api::Frame>{made.input, made.input}).size() == 2);

    const api::File file(made.folder / "in.h5");
    CHECK(file.detector().name() == "alice-run3");
    CHECK(differences(engine.run(engine.prepare(file, file.frames().at(0))), expected) == "");
    CHECK_HAS(error_of([&] { engine.prepare(file, "17"); }), "no frame 17");
  }

  TEST_CASE("hits give the same tracks from either memory") {
    const Results made({"--particles", "20"});
    api::Engine engine = alice_engine();
    api::Request request;
    request.positions = true;
    api::Frame hits;
    hits.tables["hits"] = engine.run(made.input, request).tables.at("cluster_positions");
    const api::Result expected = engine.run(hits);
    CHECK(values_of(expected, "tracks", "x").size() >= 18);
    CHECK_HAS(expected.warnings.at(0), "kG is assumed");
    CHECK(differences(engine.run(moved_to_device(hits, "hits")), expected) == "");
  }

  TEST_CASE("a calibration can change between runs, and places the clusters") {
    const TemporaryFolder folder;
    const Results made({"--particles", "20", "--distortion", "2", "--drift-error", "0.02", "--time-offset",
                        "3", "--write-calibration", folder / "maps.h5"});
    api::Engine engine = alice_engine();
    api::Request request;
    request.positions = true;
    CHECK(differences(engine.run(made.input, request), made.run({"--positions"})) == "");
    engine.set_calibration({folder / "maps.h5"});
    CHECK_HAS(error_of([&] { engine.set_calibration({folder / "absent.h5"}); }), "absent.h5");
    const api::Result result = engine.run(made.input, request);
    CHECK(differences(result, made.run({"--positions", "--calibration", folder / "maps.h5"})) == "");
    CHECK(miss_at_first_clusters(result) < 0.3);
    engine.set_calibration({});
    CHECK(differences(engine.run(made.input), made.run({})) == "");
  }

  TEST_CASE("a continuous frame has its clusters at their collisions' z, whole or in parts") {
    const Results made({"--particles", "8", "--collisions", "4", "--time-bins", "3000"});
    api::Request request;
    request.positions = true;
    CHECK(miss_at_first_clusters(alice_engine().run(made.input, request)) < 0.3);
    api::Setup limited;
    limited.max_memory = 16 << 20;
    CHECK(miss_at_first_clusters(alice_engine(limited).run(made.input, request)) < 0.3);
  }

  TEST_CASE("pages go in, and compressed clusters go out and in") {
    const Results made({"--particles", "10", "--time-bins", "200"});
    const std::string pages = made.folder.read(made.convert({"--to", "row12"}, "in.raw"));
    api::Frame frame;
    frame.pages = std::vector<uint8_t>(pages.begin(), pages.end());
    frame.bz = made.input.bz;
    api::Request request;
    request.compress = true;
    api::Engine engine = alice_engine();
    const api::Result result = engine.run(frame, request);
    CHECK(differences(result, made.run({}, "in.raw")) == "");
    api::Frame compressed;
    compressed.compressed = result.dlz();
    CHECK(values_of(engine.run(compressed), "clusters", "q_tot") == values_of(result, "clusters", "q_tot"));
    CHECK_HAS(error_of([&] { engine.run(frame).dlz(); }), "without `compress`");
  }

  TEST_CASE("the neural finder, the TRD and the refit are those of reco") {
    const Results made({"--particles", "10", "--trd", "--mean-pt", "2"});
    const api::Detector detector("alice-run3");
    api::Settings settings(detector);
    settings.set_word("clusterer.method", "Neural");
    api::Engine engine(detector);
    engine.set_settings(settings);
    const api::Result result = engine.run(made.input);
    CHECK(!values_of(result, "trd_matches", "track").empty());
    CHECK(differences(result, made.run({"--set", "clusterer.method=neural"})) == "");
    api::Request again;
    again.refit = api::Refit{"proton", true, true};
    CHECK(differences(engine.run(result, again), made.refit({"--mass", "proton", "--outward"})) == "");
  }

  TEST_CASE("so are straws, in both modes") {
    const Results made({"--detector", "panda-stt", "--collisions", "20"});
    const api::Detector detector("panda-stt");
    api::Settings settings(detector);
    api::Request staying;
    staying.memory = api::Memory::device;
    for (const std::string mode : {"drift", "triplet"}) {
      settings.set_word("straws.mode", mode);
      api::Engine engine(detector, settings);
      const api::Frame expected = made.run({"--set", "straws.mode=" + mode});
      CHECK(differences(engine.run(made.input), expected) == "");
      CHECK(differences(engine.run(moved_to_device(made.input, "straw_hits"), staying), expected) == "");
    }
  }

  TEST_CASE("threads take turns") {
    const Results made({"--particles", "5"});
    const api::Frame expected = made.run({});
    api::Engine engine = alice_engine();
    std::vector<std::string> found(3, "not run");
    std::vector<std::thread> workers;
    workers.reserve(found.size());
    for (std::string& text : found)
      workers.emplace_back([&, own = &text] { *own = differences(engine.run(made.input), expected); });
    for (std::thread& worker : workers) worker.join();
    CHECK(found == std::vector<std::string>(3));
    CHECK(differences(engine.run(made.input), expected) == "");
  }

  TEST_CASE("a fault is named from either memory, and the engine goes on working") {
    const Results made({"--particles", "5"});
    api::Frame frame = as_list(made.input);
    std::vector<double> pads = values_of(frame, "digits", "pad");
    pads[7] = 500;
    frame.tables["digits"]["pad"] = pads;
    api::Engine engine = alice_engine();
    CHECK_HAS(error_of([&] { engine.run(frame); }), "digit 7: pad");
    CHECK_HAS(error_of([&] { engine.run(moved_to_device(frame, "digits")); }), "digit 7: pad");
    api::Setup lenient;
    lenient.drop_strays = true;
    CHECK_HAS(alice_engine(lenient).run(frame).warnings.at(0), "1 stray dropped");
    frame.tables["digits"].erase("adc");
    CHECK_HAS(error_of([&] { engine.run(frame); }), "lacks the column adc");
    CHECK_HAS(error_of([&] { engine.run(api::Frame()); }), "it has no digits");

    api::Request impatient;
    impatient.progress = [](const char* stage, double done) {
      if (done > 0.5) throw std::runtime_error(std::string("stopped at ") + stage);
    };
    CHECK_HAS(error_of([&] { engine.run(made.input, impatient); }), "stopped at");
    CHECK(differences(engine.run(made.input), made.run({})) == "");
  }
}
