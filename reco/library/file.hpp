#pragma once

#include <driftline/file.hpp>

#include "io/source.hpp"

namespace driftline::api {

struct File::State {
  FileOptions options;
  std::unique_ptr<io::Source> source;
};

}  // namespace driftline::api
