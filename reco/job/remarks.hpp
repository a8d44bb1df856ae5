// What a command has assumed or left out. It may be the same for a million frames, so it is told once, at the
// end.
#pragma once

#include <fmt/format.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace driftline {

/// Any thread may add to them.
class Remarks {
 public:
  /// Of each kind the first text is kept, and the others are counted.
  void add(const std::string& kind, const std::string& text) {
    const std::lock_guard lock(mutex_);
    ++by_kind_.try_emplace(kind, Entry{text, 0}).first->second.count;
  }

  /// One that is told once, however often it is added.
  void add_once(const std::string& kind, const std::string& text) {
    const std::lock_guard lock(mutex_);
    by_kind_.try_emplace(kind, Entry{text, 1});
  }

  /// Their texts, which are then forgotten.
  std::vector<std::string> take() {
    const std::lock_guard lock(mutex_);
    std::vector<std::string> texts;
    for (const auto& [kind, remark] : by_kind_) {
      texts.push_back(remark.text +
                      (remark.count > 1 ? fmt::format(" (likewise in {} frames in all)", remark.count) : ""));
    }
    by_kind_.clear();
    return texts;
  }

 private:
  struct Entry {
    std::string text;
    size_t count;
  };

  std::mutex mutex_;
  std::map<std::string, Entry> by_kind_;
};

}  // namespace driftline
