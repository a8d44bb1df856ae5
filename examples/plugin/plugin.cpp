// A plug-in, as the frameworks Gaudi, Fun4All and art load them: a shared object that is set up once, and is
// then given one event after another, from whichever thread is free. It needs no Kokkos header.
#include <algorithm>
#include <cstdio>
#include <driftline/engine.hpp>
#include <exception>

namespace api = driftline::api;

extern "C" {

/// Null if it fails.
api::Engine* plugin_start(const char* detector, const char* calibration) {
  try {
    api::Setup setup;
    setup.calibration = {calibration};
    return new api::Engine(api::Detector(detector), setup);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return nullptr;
  }
}

/// Takes n digits in any order, and gives the q/pT of as many tracks as there is room for. Returns the number
/// of tracks, or -1.
int64_t plugin_process(api::Engine* engine, double bz, size_t n, const int32_t* sector, const int32_t* row,
                       const int32_t* pad, const int32_t* time, const float* adc, size_t room,
                       float* q_over_pt) {
  try {
    api::Frame frame;
    frame.bz = bz;
    frame.tables["digits"] = {{"sector", {sector, api::Type::int32, n}},
                              {"row", {row, api::Type::int32, n}},
                              {"pad", {pad, api::Type::int32, n}},
                              {"time", {time, api::Type::int32, n}},
                              {"adc", {adc, api::Type::float32, n}}};
    const api::Result result = engine->run(frame);
    const api::Array& found = result.tables.at("tracks").at("q_over_pt");
    std::copy_n(found.values<float>(), std::min(found.size(), room), q_over_pt);
    return static_cast<int64_t>(found.size());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return -1;
  }
}

void plugin_stop(api::Engine* engine) { delete engine; }

}  // extern "C"
