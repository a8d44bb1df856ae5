#pragma once

#include <algorithm>
#include <sstream>

#include "reco/cli/commands.hpp"

namespace driftline::testing {

struct Outcome {
  int status;
  std::string out, err;
};

/// Runs `reco` within this process.
inline Outcome reco_as_typed(const std::vector<std::string>& arguments) {
  std::ostringstream out;
  std::ostringstream err;
  const int status = run_command_line(arguments, out, err);
  return {status, out.str(), err.str()};
}

/// The same, but it adds --force to any command with -o, so that a test may write an output twice.
inline Outcome reco(std::vector<std::string> arguments) {
  if (std::count(arguments.begin(), arguments.end(), "-o") > 0) arguments.emplace_back("--force");
  return reco_as_typed(arguments);
}

}  // namespace driftline::testing
