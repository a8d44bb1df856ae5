// A file that the user names, as the readers need it: not packed, and open to reading in any order.
#pragma once

#include <memory>
#include <string>

#include "io/files/bytes.hpp"
#include "io/files/temporary.hpp"

namespace driftline::io {

/// A pipe or a gzip file is first copied into $TMPDIR. A pipe gives its bytes only once, so its copy stays
/// until the program ends.
class InputFile {
 public:
  /// "-" is standard input. An Error names the file.
  InputFile(std::string path);

  /// As the user gave it.
  const std::string& name() const { return name_; }

  /// Where its plain bytes are, for as long as this object or a copy of it lives.
  const std::string& plain_path() const { return plain_path_; }

 private:
  std::string name_, plain_path_;
  std::shared_ptr<const Temporary> folder_;
};

/// Whether it is a pipe or standard input.
bool is_stream(const std::string& path);

/// The first bytes of a file that is no stream, unpacked. Empty if it cannot be read.
Bytes peek(const std::string& path, size_t most);

/// Changes whenever the content of a file, a stream or a folder does.
std::string stamp_of(const std::string& path);

}  // namespace driftline::io
