// How each kernel is launched on each architecture. No result depends on anything here.
#pragma once

#include <array>
#include <cstddef>
#include <iterator>

namespace driftline::policies {

/// The columns of the tables.
enum class Architecture { other, cpu, ampere, hopper, blackwell, cdna, rdna };
inline constexpr const char* architecture_names[] = {"default",   "CPU",  "Ampere", "Hopper",
                                                     "Blackwell", "CDNA", "RDNA"};
inline constexpr size_t n_architectures = std::size(architecture_names);

/// Kernels that are tuned alike share a row of the table.
enum class Kernel {
  streaming,  ///< A few loads and stores for each element.
  check_pages,
  tile_pages,
  tile_digits,
  noisy_pads,
  find_peaks,
  build_clusters,
  gather_windows,
  multiply,   ///< One thread makes a tile of a matrix product.
  whole_row,  ///< A team streams through the hits of one row.
  link_hits,
  follow_seeds,
  whole_path,  ///< A team streams through the hits of one track.
  walk_path,   ///< One thread reads a track's hits, with little arithmetic.
  fit_path,    ///< One thread runs a Kalman filter along a pack of tracks.
  match_tracks,
  code_tracks,
  count_symbols,
  code_chunks,
  encode_chunks,
  straw_search,  ///< One thread looks through the tubes or hits near one hit.
  straw_bunch,   ///< A team associates the hits of a bunch's candidates.
  straw_fit,     ///< One thread fits a helix to drift circles.
  free_event,    ///< One thread of a team works through an event. Events differ too much to share a warp.
  free_search,   ///< One thread looks at the points near one place.
  free_fit,      ///< One thread runs a Kalman filter along a free track.
};

struct Launch {
  int team_size = 0;  ///< Threads in a team or block. 0 in the table: take the default column.
  int min_teams = 0;  ///< Teams that must fit on one multiprocessor, which caps the registers.
  int chunk = 0;      ///< Work items that a host thread takes at a time; 0 splits them evenly.
};

struct TraitsRow {
  const char* name;
  bool teams;  ///< Whether its work items are teams. Otherwise the team size is only a bound.
  Launch columns[n_architectures];
};

// In the order of `Kernel`. Only the CPU and Hopper columns have been measured. Ampere and Blackwell follow
// Hopper, but for cards that hold fewer teams or less scratch memory, and the AMD columns keep teams to whole
// wavefronts.
// clang-format off
inline constexpr TraitsRow traits_table[] = {
    //                         default    CPU          Ampere     Hopper     Blackwell  CDNA      RDNA
    {"streaming",      false, {{256, 1}, {1, 0, 0},   {},        {},        {},        {},       {}}},
    {"check_pages",    false, {{64, 1},  {1, 0, 16},  {},        {},        {},        {},       {}}},
    {"tile_pages",     true,  {{256, 1}, {1, 0, 1},   {256, 4},  {256, 4},  {256, 4},  {},       {}}},
    {"tile_digits",    true,  {{256, 1}, {1, 0, 1},   {512, 2},  {512, 2},  {512, 2},  {},       {}}},
    {"noisy_pads",     true,  {{64, 1},  {1, 0, 4},   {},        {},        {},        {},       {}}},
    {"find_peaks",     true,  {{128, 1}, {1, 0, 4},   {256, 3},  {128, 8},  {256, 3},  {256, 1}, {}}},
    {"build_clusters", true,  {{128, 1}, {1, 0, 4},   {256, 2},  {128, 4},  {256, 2},  {256, 1}, {}}},
    {"gather_windows", true,  {{128, 1}, {1, 0, 8},   {},        {},        {},        {},       {}}},
    {"multiply",       false, {{128, 1}, {1, 0, 0},   {128, 4},  {128, 4},  {128, 4},  {},       {}}},
    {"whole_row",      true,  {{256, 1}, {1, 0, 8},   {},        {},        {},        {},       {}}},
    {"link_hits",      true,  {{256, 1}, {1, 0, 2},   {256, 2},  {256, 4},  {256, 2},  {},       {}}},
    {"follow_seeds",   false, {{64, 1},  {1, 0, 8},   {32, 12},  {32, 12},  {32, 12},  {},       {32, 1}}},
    {"whole_path",     true,  {{64, 1},  {1, 0, 256}, {},        {},        {},        {},       {}}},
    {"walk_path",      false, {{64, 1},  {1, 0, 64},  {},        {},        {},        {},       {}}},
    {"fit_path",       false, {{64, 1},  {1, 0, 8},   {64, 8},   {64, 8},   {64, 8},   {},       {32, 1}}},
    {"match_tracks",   true,  {{64, 1},  {1, 0, 128}, {32, 16},  {32, 24},  {32, 24},  {},       {32, 1}}},
    {"code_tracks",    false, {{64, 1},  {1, 0, 1},   {},        {},        {},        {},       {}}},
    {"count_symbols",  true,  {{256, 1}, {1, 0, 1},   {512, 2},  {512, 2},  {512, 2},  {},       {}}},
    {"code_chunks",    false, {{64, 1},  {1, 0, 8},   {32, 1},   {32, 1},   {32, 1},   {},       {32, 1}}},
    {"encode_chunks",  true,  {{128, 1}, {1, 0, 8},   {128, 3},  {128, 5},  {128, 3},  {},       {}}},
    {"straw_search",   false, {{128, 1}, {1, 0, 512}, {128, 6},  {128, 6},  {128, 6},  {},       {}}},
    {"straw_bunch",    true,  {{256, 1}, {1, 0, 1},   {256, 4},  {256, 4},  {256, 4},  {},       {}}},
    {"straw_fit",      false, {{64, 1},  {1, 0, 64},  {64, 16},  {64, 16},  {64, 16},  {},       {32, 1}}},
    {"free_event",     true,  {{64, 1},  {1, 0, 1},   {32, 16},  {32, 16},  {32, 16},  {},       {32, 1}}},
    {"free_search",    false, {{128, 1}, {1, 0, 64},  {},        {},        {},        {},       {}}},
    {"free_fit",       false, {{64, 1},  {1, 0, 2},   {32, 1},   {32, 1},   {32, 1},   {},       {32, 1}}},
};
// clang-format on
inline constexpr size_t n_kernels = std::size(traits_table);
static_assert(n_kernels == static_cast<size_t>(Kernel::free_fit) + 1);

/// Tracklets are followed through this many rows at a time, and those that are left are then packed anew.
/// With as many as the detector has, one thread takes a tracklet from start to finish. 0: the default.
inline constexpr int follow_rows_table[n_architectures] = {256, 32, 0, 0, 0, 0, 0};

/// Pages are decoded a group of sectors at a time, while the next groups are copied to the device. Each has
/// about this many bytes. Smaller ones leave less to do after the last copy, but every group costs its
/// launches. A CPU copies nothing.
inline constexpr size_t usual_group_bytes = 66'000'000;

/// How a straw candidate finds its axial hits, and its skewlets.
struct StrawStrategies {
  bool raster;  ///< It tests the tubes at its crossings. Otherwise all that were hit, from scratch memory.
  bool binned;  ///< It tests the skewlets of the tubes near it. Otherwise all that are in time.
};
inline constexpr StrawStrategies straw_strategies_table[n_architectures] = {
    {true, true}, {true, true}, {true, true}, {true, true}, {true, true}, {true, true}, {true, true}};

constexpr Launch launch_traits(Kernel kernel, Architecture architecture) {
  const TraitsRow& row = traits_table[static_cast<size_t>(kernel)];
  const Launch own = row.columns[static_cast<size_t>(architecture)];
  return own.team_size > 0 ? own : row.columns[0];
}

/// Whether a team can have so many bytes of the fast scratch memory, on every card that selects the column.
/// Kokkos refuses a launch whose bounds ask for more teams at once than there is such memory for.
constexpr bool fits_fast_scratch(const Launch& launch, size_t bytes, Architecture architecture) {
  constexpr size_t kilobyte = 1024;
  constexpr size_t for_one_team = 48 * kilobyte;
  const size_t on_multiprocessor =
      (architecture == Architecture::hopper                                              ? 228
       : architecture == Architecture::ampere || architecture == Architecture::blackwell ? 100
                                                                                         : 64) *
      kilobyte;
  // Kokkos takes a double for each thread and two more, and a little for itself.
  const size_t taken = bytes + sizeof(double) * (launch.team_size + 2) + 256;
  return architecture != Architecture::cpu && taken <= for_one_team &&
         taken * launch.min_teams <= on_multiprocessor;
}

/// The traits that may change at run time. A team may be smaller than the table says, but no larger, since
/// the kernel was compiled for that bound.
struct Tuning {
  Architecture architecture;
  std::array<Launch, n_kernels> launches{};
  int follow_rows;
  StrawStrategies straws;
  size_t group_bytes;    ///< 0 for all sectors at once, and no helpers.
  int frames_in_flight;  ///< On a CPU it is 1.

  explicit constexpr Tuning(Architecture column)
      : architecture(column),
        follow_rows(follow_rows_table[static_cast<size_t>(column)]),
        straws(straw_strategies_table[static_cast<size_t>(column)]),
        group_bytes(column == Architecture::cpu ? 0 : usual_group_bytes),
        frames_in_flight(column == Architecture::cpu ? 1 : 4) {
    if (follow_rows == 0) follow_rows = follow_rows_table[0];
    for (size_t k = 0; k < n_kernels; ++k) launches[k] = launch_traits(static_cast<Kernel>(k), column);
  }
};

/// The column that this build uses.
Architecture built_for();

/// The tracks that one thread of this build steps at once.
int lanes_built_for();

}  // namespace driftline::policies
