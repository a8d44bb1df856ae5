#include "reco/cli/pictures/drawing.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <fstream>

#include "io/files/bytes.hpp"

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
                system_reason(error));
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0;
}

void copy_whole(const fs::path& from, const std::string& to, io::Sync sync) {
  const io::Bytes bytes = within(from, [&] { return io::read_file(from); });
  io::write_whole(to, io::as_text(bytes), sync);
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

Drawing::Drawing()
    : folder_(io::make_scratch_folder()), arrays_(io::Group::create_file(folder_.path() + "/arrays.h5")) {}

void Drawing::put(const std::string& name, const std::vector<float>& values, size_t columns) const {
  within(folder_.path(), [&] { arrays_.write<float>(name, values, {values.size() / columns, columns}); });
}

void Drawing::put(const std::string& name, const std::string& text) const { arrays_.set_text(name, text); }

// Python draws into the scratch folder, so that a picture that it does not finish never has its name.
void Drawing::draw_file(const std::string& kind, const std::string& output, io::Sync sync) {
  const fs::path drawn = folder_.path() + "/picture";
  draw(kind, drawn);
  copy_whole(drawn, output, sync);
}

void Drawing::draw_folder(const std::string& kind, const std::string& output, io::Sync sync) {
  std::error_code error;
  fs::create_directories(output, error);
  if (error) throw Error("{}: cannot create it: {}", output, error.message());
  const fs::path drawn = folder_.path() + "/pictures";
  fs::create_directory(drawn);
  draw(kind, drawn);
  for (const fs::path& picture : fs::directory_iterator(drawn))
    copy_whole(picture, output / picture.filename(), sync);
}

void Drawing::draw(const std::string& kind, const fs::path& drawn) {
  const fs::path folder = folder_.path();
  within(folder_.path(), [&] { arrays_.close_file(); });
  const char* chosen = std::getenv("DRIFTLINE_PYTHON");
  const std::string python = chosen != nullptr ? chosen : DRIFTLINE_PYTHON;
  // The build tree and an installation have it in the same place beside the executable.
  const fs::path modules = fs::read_symlink("/proc/self/exe").parent_path() / DRIFTLINE_MODULES;
  const char* start =
      "import sys; sys.path[0] = sys.argv[1]; from driftline._draw import draw; draw(*sys.argv[2:])";
  if (run_program({python, "-B", "-c", start, modules, kind, folder / "arrays.h5", drawn}, folder / "log"))
    return;
  std::ifstream log(folder / "log");
  std::string last;
  for (std::string line; std::getline(log, line);) last = line;
  const bool lacking = last.rfind("ModuleNotFoundError", 0) == 0;
  throw Error("{} could not draw: {}{}", python, last,
              lacking ? "; it needs matplotlib and h5py, and DRIFTLINE_PYTHON can name another Python" : "");
}

}  // namespace driftline
