// For LD_PRELOAD. A network's file system may tell of a full quota only when a file is synced or closed. Here
// the call that $FAILING_CALL names fails so, for each file whose name has $FAILING_NAME in it.
#include <dlfcn.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

bool is_to_fail(const std::string& call, int descriptor) {
  const char* failing = std::getenv("FAILING_CALL");
  const char* name = std::getenv("FAILING_NAME");
  if (failing == nullptr || name == nullptr || call != failing) return false;
  std::error_code closed;
  const std::filesystem::path file =
      std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), closed);
  return file.string().find(name) != std::string::npos && std::filesystem::is_regular_file(file, closed);
}

template <class Argument>
int call_through(const char* function, Argument argument, bool fails) {
  const int result = reinterpret_cast<int (*)(Argument)>(dlsym(RTLD_NEXT, function))(argument);
  if (fails) errno = EDQUOT;
  return fails ? -1 : result;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" int close(int descriptor) {
  return call_through("close", descriptor, is_to_fail("close", descriptor));
}
extern "C" int fsync(int descriptor) {
  return call_through("fsync", descriptor, is_to_fail("fsync", descriptor));
}
extern "C" int fclose(FILE* file) { return call_through("fclose", file, is_to_fail("close", fileno(file))); }
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
