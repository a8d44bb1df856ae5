// The run-time launch parameters as a TOML file (docs/tuning.md).
#pragma once

#include <string>

#include "policies/traits.hpp"

namespace driftline::io {

inline constexpr int least_follow_rows = 4, most_follow_rows = 256, most_chunk = 1 << 16, least_gpu_team = 32,
                     most_gpu_team = 1024;

/// Whether a kernel's team size, or else its chunk, can be changed. A row whose items are split evenly among
/// a host's threads, or whose blocks Kokkos sizes itself, has neither.
inline bool has_team_size(const policies::Tuning& tuning, size_t kernel) {
  return tuning.architecture != policies::Architecture::cpu && policies::traits_table[kernel].teams;
}
inline bool has_chunk(const policies::Tuning& tuning, size_t kernel) {
  return tuning.launches[kernel].chunk > 0;
}

std::string to_toml(const policies::Tuning& tuning);

/// This build's tuning, with what the file changes. An Error names the line at fault.
policies::Tuning read_policies(const std::string& path);

}  // namespace driftline::io
