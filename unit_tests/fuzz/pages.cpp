// The input is a raw page file.
#include "unit_tests/fuzz/harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace driftline;
  return fuzz::check([&] {
    Frame frame;
    io::index_pages(io::Bytes(data, data + size), 0, io::Spacing::any, {}, frame);
    return frame;
  });
}
