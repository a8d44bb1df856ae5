// The rules of the source tree.
#include <doctest/doctest.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace {

const std::set<std::string> middle = {"clusterer", "tracker", "merger", "compression", "io", "validation"};

int level_of(const std::string& folder) {
  return folder == "policies"       ? 0
         : folder == "core"         ? 1
         : middle.count(folder) > 0 ? 2
         : folder == "reco"         ? 3
                                    : -1;
}

/// Calls `check(folder, line)` for every line of the product's source.
template <class Check>
void each_line(Check check) {
  int n_files = 0;
  for (const auto& folder : std::filesystem::directory_iterator(DRIFTLINE_SOURCE_DIR)) {
    const std::string name = folder.path().filename();
    if (level_of(name) < 0) continue;
    for (const auto& file : std::filesystem::directory_iterator(folder)) {
      if (file.path().extension() != ".cpp" && file.path().extension() != ".hpp") continue;
      INFO(file.path().string());
      std::ifstream text(file.path());
      for (std::string line; std::getline(text, line);) check(name, line);
      ++n_files;
    }
  }
  CHECK(n_files > 20);
}

}  // namespace

TEST_SUITE("layers") {
  TEST_CASE("a folder includes only itself and the layers below it") {
    each_line([](const std::string& folder, const std::string& line) {
      const std::string start = "#include \"";
      if (line.rfind(start, 0) != 0) return;
      const std::string used = line.substr(start.size(), line.find('/') - start.size());
      CHECK_MESSAGE((used == folder || (level_of(used) >= 0 && level_of(used) < level_of(folder))), line);
    });
  }

  TEST_CASE("only policies names a backend, tests a version or launches a kernel itself") {
    each_line([](const std::string& folder, const std::string& line) {
      if (folder == "policies") return;
      for (const char* word :
           {"KOKKOS_ENABLE", "KOKKOS_VERSION", "__CUDA", "__HIP", "Kokkos::parallel_", "Policy<"}) {
        if (line.find(word) != std::string::npos) FAIL_CHECK(line);
      }
    });
  }
}
