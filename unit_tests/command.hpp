#pragma once

#include <sstream>

#include "reco/commands.hpp"

namespace driftline::testing {

struct Outcome {
  int status;
  std::string out, err;
};

/// Runs `reco` within this process.
inline Outcome reco(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = run_command_line(arguments, out, err);
  return {status, out.str(), err.str()};
}

}  // namespace driftline::testing
