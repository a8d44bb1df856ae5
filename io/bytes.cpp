#include "io/bytes.hpp"

#include <algorithm>
#include <filesystem>
#include <fstream>

namespace driftline::io {

Bytes read_file(const std::string& path, uint64_t offset, uint64_t most) {
  std::error_code error;
  const uint64_t size = std::filesystem::file_size(path, error);
  if (error) throw Error("cannot read it: {}", error.message());
  Bytes bytes(std::min(size - std::min(offset, size), most));
  std::ifstream file(path, std::ios::binary);
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  if (!file) throw Error("cannot read it: {}", std::generic_category().message(errno));
  return bytes;
}

}  // namespace driftline::io
