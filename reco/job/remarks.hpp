// What a command has assumed or left out. It may be the same for a million frames, so it is told once, at the
// end.
#pragma once

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <ostream>
#include <string>

#include "io/files/text.hpp"

namespace driftline {

/// Any thread may add to them.
class Remarks {
 public:
  /// Of each kind the first text is kept, and the others are counted.
  void add(const std::string& kind, const std::string& text) {
    const std::lock_guard lock(mutex_);
    ++by_kind_.try_emplace(kind, Remark{text, 0}).first->second.count;
  }

  /// One that is told once, however often it is added.
  void add_once(const std::string& kind, const std::string& text) {
    const std::lock_guard lock(mutex_);
    by_kind_.try_emplace(kind, Remark{text, 1});
  }

  void tell(std::ostream& warnings) {
    const std::lock_guard lock(mutex_);
    for (const auto& [kind, remark] : by_kind_) {
      warnings << fmt::format(
          "reco: {}{}\n", io::one_line(remark.text),
          remark.count > 1 ? fmt::format(" (likewise in {} frames in all)", remark.count) : "");
    }
    by_kind_.clear();
  }

 private:
  struct Remark {
    std::string text;
    size_t count;
  };

  std::mutex mutex_;
  std::map<std::string, Remark> by_kind_;
};

}  // namespace driftline
