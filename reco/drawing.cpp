#include "reco/drawing.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

namespace driftline {
namespace {

namespace fs = std::filesystem;

/// Returns whether it succeeded.
bool run_program(std::vector<std::string> words, const fs::path& log) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error("cannot run {}: {}; DRIFTLINE_PYTHON names the Python that draws", words[0],
                std::generic_category().message(error));
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace

std::pair<double, double> busiest_window(const double* times, size_t n, double length) {
  std::pair<size_t, double> best;
  for (size_t first = 0, end = 0; first < n; ++first) {
    while (end < n && times[end] < times[first] + length) ++end;
    if (end - first > best.first) best = {end - first, std::floor(times[first])};
  }
  return {best.second, best.second + length};
}

Drawing::Drawing() {
  std::string name = fs::temp_directory_path() / "driftline-XXXXXX";
  if (mkdtemp(name.data()) == nullptr)
    throw Error("cannot create {}: {}", name, std::generic_category().message(errno));
  folder_ = name;
  arrays_.emplace(io::Group::create_file(folder_ / "arrays.h5"));
}

Drawing::~Drawing() {
  arrays_.reset();
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void Drawing::put(const std::string& name, const std::vector<float>& values, size_t columns) const {
  arrays_->write<float>(name, values, {values.size() / columns, columns});
}

void Drawing::put(const std::string& name, const std::string& text) const { arrays_->set_text(name, text); }

void Drawing::draw(const std::string& kind, const std::string& output) {
  arrays_->flush();
  arrays_.reset();
  const char* chosen = std::getenv("DRIFTLINE_PYTHON");
  const std::string python = chosen != nullptr ? chosen : DRIFTLINE_PYTHON;
  // The build tree and an installation have it in the same place beside the executable.
  const fs::path modules = fs::read_symlink("/proc/self/exe").parent_path() / DRIFTLINE_MODULES;
  const char* start =
      "import sys; sys.path[0] = sys.argv[1]; from driftline._draw import draw; draw(*sys.argv[2:])";
  if (run_program({python, "-B", "-c", start, modules, kind, folder_ / "arrays.h5", output}, folder_ / "log"))
    return;
  std::ifstream log(folder_ / "log");
  std::string last;
  for (std::string line; std::getline(log, line);) last = line;
  const bool lacking = last.rfind("ModuleNotFoundError", 0) == 0;
  throw Error("{} could not draw: {}{}", python, last,
              lacking ? "; it needs matplotlib and h5py, and DRIFTLINE_PYTHON can name another Python" : "");
}

}  // namespace driftline
