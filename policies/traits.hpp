// How each kernel is launched on each architecture. No result depends on anything here.
#pragma once

namespace driftline::policies {

enum class Architecture { other, cpu, nvidia, amd };

/// Kernels that are tuned alike share a row of the table.
enum class Kernel {
  streaming,  ///< A few loads and stores for each element.
  check_pages,
  tile_pages,
  tile_digits,
  noisy_pads,
  find_peaks,
  build_clusters,
  whole_row,  ///< A team streams through the hits of one row.
  link_hits,
  follow_seeds,
  whole_path,  ///< A team streams through the hits of one track.
  walk_path,   ///< One thread reads a track's hits, with little arithmetic.
  fit_path,    ///< One thread runs a Kalman filter along a track.
  match_tracks,
  count_symbols,
  code_chunks,
};

struct Launch {
  int team_size = 0;  ///< Threads in a team or block. 0 in the table: take the default column.
  int min_teams = 0;  ///< Teams that must fit on one multiprocessor, which caps the registers.
  int chunk = 0;      ///< Work items that a host thread takes at a time; 0 splits them evenly.
};

struct TraitsRow {
  Kernel kernel;
  Launch fallback, cpu, nvidia, amd;
};

// The CPU and NVIDIA columns have been run, but not searched for their best. The AMD column has never run.
// clang-format off
inline constexpr TraitsRow traits_table[] = {
    //                       default    CPU           NVIDIA     AMD
    {Kernel::streaming,      {256, 1},  {1, 0, 0},    {},        {}},
    {Kernel::check_pages,    {64, 1},   {1, 0, 16},   {},        {}},
    {Kernel::tile_pages,     {256, 1},  {1, 0, 1},    {256, 4},  {}},
    {Kernel::tile_digits,    {256, 1},  {1, 0, 1},    {512, 2},  {}},
    {Kernel::noisy_pads,     {128, 1},  {1, 0, 4},    {},        {}},
    {Kernel::find_peaks,     {128, 1},  {1, 0, 32},   {128, 8},  {256, 1}},
    {Kernel::build_clusters, {128, 1},  {1, 0, 32},   {256, 4},  {256, 1}},
    {Kernel::whole_row,      {256, 1},  {1, 0, 8},    {},        {}},
    {Kernel::link_hits,      {256, 1},  {1, 0, 2},    {256, 4},  {}},
    {Kernel::follow_seeds,   {64, 1},   {1, 0, 64},   {64, 8},   {}},
    {Kernel::whole_path,     {64, 1},   {1, 0, 256},  {},        {}},
    {Kernel::walk_path,      {64, 1},   {1, 0, 256},  {},        {}},
    {Kernel::fit_path,       {64, 1},   {1, 0, 64},   {64, 8},   {}},
    {Kernel::match_tracks,   {64, 1},   {1, 0, 128},  {32, 24},  {}},
    {Kernel::count_symbols,  {256, 1},  {1, 0, 1},    {1024, 1}, {}},
    {Kernel::code_chunks,    {64, 1},   {1, 0, 8},    {32, 1},   {}},
};
// clang-format on

constexpr Launch launch_traits(Kernel kernel, Architecture architecture) {
  for (const TraitsRow& row : traits_table) {
    if (row.kernel != kernel) continue;
    const Launch own = architecture == Architecture::cpu      ? row.cpu
                       : architecture == Architecture::nvidia ? row.nvidia
                       : architecture == Architecture::amd    ? row.amd
                                                              : Launch{};
    return own.team_size > 0 ? own : row.fallback;
  }
  return {};
}

}  // namespace driftline::policies
