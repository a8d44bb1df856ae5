// Writes a pad map for the pages of the performance test, to the file that it is given.
#include <fstream>

#include "unit_tests/support/wiring.hpp"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  std::ofstream file(argv[1]);
  file << driftline::testing::pad_map_text() << std::flush;
  return file ? 0 : 1;
}
