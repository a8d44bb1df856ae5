#include "reco/job/python.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "core/base/error.hpp"
#include "io/files/temporary.hpp"
#include "io/files/text.hpp"

namespace driftline {
namespace {

constexpr const char* other_python = "DRIFTLINE_PYTHON can name another Python";

/// Returns its status, as `waitpid` gives it.
int run_program(std::vector<std::string> words, const std::string& log) {
  std::vector<char*> arguments(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw Error("cannot run {}: {}; {}", words[0], system_reason(error), other_python);
  int status = 1;
  waitpid(child, &status, 0);
  return status;
}

}  // namespace

void run_python(const std::string& task, const std::vector<std::string>& arguments) {
  const char* chosen = std::getenv("DRIFTLINE_PYTHON");
  const std::string python = chosen != nullptr ? chosen : DRIFTLINE_PYTHON;
  // The build tree and an installation have it in the same place beside the executable.
  const std::string modules =
      std::filesystem::read_symlink("/proc/self/exe").parent_path() / DRIFTLINE_MODULES;
  // Only our package is taken from there, since the folder may hold the libraries of another Python.
  const char* start = R"(
import importlib.util, sys
sys.path[0] = sys.argv[1]
ours = importlib.util.find_spec("driftline")
del sys.path[0]
sys.modules["driftline"] = importlib.util.module_from_spec(ours)
ours.loader.exec_module(sys.modules["driftline"])
importlib.import_module("driftline._tasks").main(*sys.argv[2:])
)";
  std::vector<std::string> words{python, "-B", "-c", start, modules, task};
  words.insert(words.end(), arguments.begin(), arguments.end());
  const io::Temporary folder(io::make_scratch_folder());
  const int status = run_program(words, folder.path() + "/log");
  if (status == 0) return;
  if (WIFSIGNALED(status)) throw Error("{} was ended by signal {}", python, WTERMSIG(status));
  std::ifstream log(folder.path() + "/log");
  std::string last = python + " failed";
  for (std::string line; std::getline(log, line);) last = line;
  const std::string lacking = "ModuleNotFoundError: ";
  if (!io::starts_with(last, lacking)) throw Error("{}", last);
  throw Error("{}{}; or {}", last.substr(lacking.size()),
              last.find(" pip install ") == std::string::npos ? "; " + python + " needs numpy and h5py" : "",
              other_python);
}

}  // namespace driftline
