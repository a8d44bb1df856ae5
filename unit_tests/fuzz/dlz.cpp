// The input is a .dlz file. Its checksums are put right first, or no change would get past them.
#include <unistd.h>

#include "io/dlz/dlz_file.hpp"
#include "unit_tests/fuzz/harness.hpp"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace driftline;
  io::Bytes bytes(data, data + size);
  size_t at = io::dlz_magic.size() + sizeof io::dlz_version;
  for (uint64_t section = 0; at + 16 <= size; ++section) {
    const auto length = io::load<uint64_t>(&bytes[at]);
    if (length > size - at - 16) break;
    io::store(&bytes[at + 8 + length], io::dlz_checksum(&bytes[at + 8], length, section));
    at += length + 16;
  }
  const std::string path =
      std::filesystem::temp_directory_path() / fmt::format("driftline-fuzz-{}.dlz", getpid());
  {
    std::ofstream file(path, std::ios::binary);
    io::put(file, bytes.data(), size);
  }
  fuzz::check([&] {
    const io::DlzReader reader(path);
    return reader.frame_names().empty()
               ? Frame()
               : reader.read(reader.frame_names().back(), {false, true}, fuzz::machine().detector);
  });
  std::filesystem::remove(path);
  return 0;
}
