// Every column of the launch traits, against the limits that the makers publish for each card that selects
// it.
#include "policies/traits.hpp"

#include <doctest/doctest.h>

#include <string>

using namespace driftline::policies;

namespace {

struct Card {
  const char* name;
  Architecture column;
  int teams, threads;     ///< That a multiprocessor holds at once.
  size_t scratch_kbytes;  ///< Of a multiprocessor.
  int warp;
};

// NVIDIA's are by compute capability, from the CUDA programming guide's table of technical specifications.
constexpr Card cards[] = {
    {"6.0, P100", Architecture::other, 32, 2048, 64, 32},
    {"7.0, V100", Architecture::other, 32, 2048, 96, 32},
    {"7.5, T4 and RTX 20", Architecture::other, 16, 1024, 64, 32},
    {"8.0, A100", Architecture::ampere, 32, 2048, 164, 32},
    {"8.6, A10, A40 and RTX 30", Architecture::ampere, 16, 1536, 100, 32},
    {"8.7, Orin", Architecture::ampere, 16, 1536, 164, 32},
    {"8.9, L40 and RTX 40", Architecture::ampere, 24, 1536, 100, 32},
    {"9.0, H100 and H200", Architecture::hopper, 32, 2048, 228, 32},
    {"10.0, B200", Architecture::blackwell, 32, 2048, 228, 32},
    {"12.0, RTX 50", Architecture::blackwell, 24, 1536, 100, 32},
    {"gfx908 and gfx90a, MI100 and MI200", Architecture::cdna, 16, 2048, 64, 64},
    {"gfx1030 and gfx1100", Architecture::rdna, 16, 1024, 64, 32},
};

/// These hold for all of them.
constexpr int most_threads_in_team = 1024, registers = 65536;
constexpr size_t scratch_of_one_team = size_t{48} * 1024;

}  // namespace

TEST_SUITE("traits") {
  TEST_CASE("every kernel can launch on every card of its column") {
    for (const Card& card : cards) {
      for (size_t k = 0; k < n_kernels; ++k) {
        INFO(std::string(traits_table[k].name), " on ", std::string(card.name));
        const Launch launch = launch_traits(static_cast<Kernel>(k), card.column);
        CHECK(launch.team_size <= most_threads_in_team);
        CHECK(launch.team_size % card.warp == 0);
        CHECK(launch.min_teams <= card.teams);
        CHECK(launch.min_teams * launch.team_size <= card.threads);
        CHECK(launch.min_teams * launch.team_size * 32 <= registers);

        size_t most = 0;
        while (fits_fast_scratch(launch, most + 8, card.column)) most += 8;
        const size_t taken = most + 8 * (launch.team_size + 2);
        CHECK(most > 0);
        CHECK(taken <= scratch_of_one_team);
        CHECK(taken * launch.min_teams <= card.scratch_kbytes * 1024);
      }
    }
  }
}
