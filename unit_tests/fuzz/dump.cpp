// The input is a settings.dump of 36 bytes, followed by an event.N.dump.
#include "io/alice/o2_dump.hpp"
#include "unit_tests/fuzz/harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace driftline;
  const uint8_t* event = data + std::min<size_t>(size, 36);
  return fuzz::check([&] {
    return io::dump::parse_event(io::Bytes(event, data + size),
                                 io::dump::parse_settings(io::Bytes(data, event)), {true, true}, {});
  });
}
