// What `reco` makes of a simulated frame, in the library's terms.
#pragma once

#include <driftline/engine.hpp>

#include "unit_tests/support/fixtures.hpp"

namespace driftline::testing {

struct Results {
  using Words = std::vector<std::string>;

  /// Has `reco simulate` write in.h5.
  explicit Results(const Words& options);

  /// Writes out.h5.
  api::Frame run(const Words& options, const std::string& from = "in.h5") const;
  /// Of out.h5.
  api::Frame refit(const Words& options) const;
  /// Returns `to`.
  std::string convert(const Words& options, const std::string& to) const;

  TemporaryFolder folder;
  api::Frame input;
};

/// The columns of `expected` that `found` lacks or has other values in, truth aside. Empty if there are none.
std::string differences(const api::Frame& found, const api::Frame& expected);

}  // namespace driftline::testing
