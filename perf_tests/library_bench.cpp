// The time of a file's first frame through the library, to set beside that of `reco bench`.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <driftline/engine.hpp>

namespace api = driftline::api;

namespace {

template <class Work>
void print_median(const char* what, const Work& work) {
  constexpr size_t repeats = 7;
  work();
  std::vector<double> times(repeats);
  for (double& time : times) {
    const auto start = std::chrono::steady_clock::now();
    work();
    time = std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::sort(times.begin(), times.end());
  std::printf("%-44s%10.1f ms\n", what, times[repeats / 2]);
}

void measure(const char* path, const char* pad_map) {
  const api::File file(path);
  api::Setup setup;
  setup.pad_map = pad_map;
  api::Engine engine(file.detector(), setup);
  const api::Prepared frame = engine.prepare(file, file.frames().at(0));
  api::Request request;
  print_median("from the host to the host", [&] { engine.run(frame, request); });
  request.compress = request.round = true;
  print_median("the same with compression", [&] { engine.run(frame, request); });

  api::Request only_digits;
  only_digits.digits = true;
  only_digits.tracks = only_digits.clusters = false;
  only_digits.memory = api::Memory::device;
  const api::Result digits = engine.run(frame, only_digits);
  api::Request staying;
  staying.memory = api::Memory::device;
  print_median("digits on the device to tracks there", [&] { engine.run(digits, staying); });
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: library_bench INPUT [PAD_MAP]\n", stderr);
    return 2;
  }
  try {
    measure(argv[1], argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
