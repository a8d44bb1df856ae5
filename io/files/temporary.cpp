#include "io/files/temporary.hpp"

#include <cstdlib>
#include <filesystem>
#include <mutex>
#include <set>

#include "core/base/error.hpp"

namespace driftline::io {
namespace {

struct Register {
  std::mutex mutex;
  std::set<const Temporary*> living;
};

Register& temporaries() {
  static auto* const all = new Register;  // Never destroyed, as a signal may come while the program exits.
  return *all;
}

void remove_path(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

Temporary::Temporary(std::string path) : path_(std::move(path)) {
  const std::lock_guard lock(temporaries().mutex);
  temporaries().living.insert(this);
}

Temporary::~Temporary() {
  remove_path(path_);
  const std::lock_guard lock(temporaries().mutex);
  temporaries().living.erase(this);
}

std::string make_scratch_folder() {
  std::string name = std::filesystem::temp_directory_path() / "driftline-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error("cannot create {}: {}", name, system_reason());
  return name;
}

void remove_all_temporaries() {
  temporaries().mutex.lock();
  // Another thread may add a file to a folder while that is being emptied.
  for (int pass = 0; pass < 2; ++pass) {
    for (const Temporary* temporary : temporaries().living) remove_path(temporary->path());
  }
}

}  // namespace driftline::io
