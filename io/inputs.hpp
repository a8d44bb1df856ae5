// From the paths on a command line to the inputs that they stand for.
#pragma once

#include <string>
#include <vector>

namespace driftline::io {

/// What opens as one `Source`.
struct Input {
  std::string name;
  /// One file or dump folder, or the files of raw pages that share time frames, such as one for each sector.
  std::vector<std::string> paths;
};

/// A folder stands for what is in it, in the order of `comes_before`, unless it is an O2 dump.
std::vector<Input> list_inputs(const std::vector<std::string>& paths);

}  // namespace driftline::io
