// A run holds the engine's turn, and needs the GIL to report its progress. Freeing an engine or a GPU's array
// holds the GIL, and needs the turn. So what is let go during a run is freed only after it.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <optional>
#include <vector>

namespace driftline::python {

/// While one lives, its thread is without the GIL. The GIL guards the static members.
class Call {
 public:
  Call() {
    ++under_way();
    released_.emplace();
  }
  ~Call() {
    released_.reset();
    if (--under_way() == 0) std::vector<std::shared_ptr<const void>>().swap(waiting());
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  static void free_when_idle(std::shared_ptr<const void> last) {
    if (under_way() > 0) waiting().push_back(std::move(last));
  }

 private:
  static int& under_way() {
    static int count = 0;
    return count;
  }
  static std::vector<std::shared_ptr<const void>>& waiting() {
    static std::vector<std::shared_ptr<const void>> objects;
    return objects;
  }

  std::optional<nanobind::gil_scoped_release> released_;
};

}  // namespace driftline::python
