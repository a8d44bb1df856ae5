// Files and folders that must not outlive the program, even if a signal ends it.
#pragma once

#include <string>

namespace driftline::io {

/// Whatever has this path is removed when the object goes.
class Temporary {
 public:
  explicit Temporary(std::string path);
  ~Temporary();
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Makes an empty folder in $TMPDIR, and returns its path.
std::string make_scratch_folder();

/// For a program that is about to die. From now on, any thread that makes or destroys a `Temporary` waits for
/// ever.
void remove_all_temporaries();

}  // namespace driftline::io
