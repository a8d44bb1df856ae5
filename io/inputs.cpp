#include "io/inputs.hpp"

#include <algorithm>
#include <filesystem>
#include <map>

#include "io/alice/o2_dump.hpp"
#include "io/alice/time_frames.hpp"
#include "io/files/text.hpp"

namespace driftline::io {
namespace {

namespace fs = std::filesystem;

/// Hidden files, unfinished outputs, and the list of its files that O2 leaves beside raw pages.
bool is_passed_over(const fs::path& file) {
  const std::string name = file.filename();
  return name.front() == '.' || file.extension() == ".parts" ||
         file.extension().string().rfind(".partial-", 0) == 0 || name == "TPCraw.cfg";
}

/// Nothing if it is a file or a dump.
std::vector<std::string> files_in(const std::string& folder) {
  std::vector<std::string> files;
  std::error_code not_a_folder;
  for (const fs::path& file : fs::directory_iterator(folder, not_a_folder)) {
    if (dump::is_member(file.filename())) return {};
    if (!is_passed_over(file)) files.push_back(file);
  }
  if (!not_a_folder && files.empty()) throw Error("{}: it is an empty folder", folder);
  std::sort(files.begin(), files.end(), comes_before);
  return files;
}

/// Puts files of raw pages together that lie in one folder, begin at about one time, and have no stream in
/// common.
class Grouping {
 public:
  void add(const std::string& path) {
    const std::optional<PageSample> sample = sample_if_pages(path);
    if (!sample) return inputs_.push_back({path, {path}});
    auto& groups = groups_[fs::path(path).parent_path()];
    const int64_t orbit = sample->first_orbit;
    // Simulated frames may all begin at one orbit, and no file is to be compared with thousands.
    constexpr int most_tried = 8;
    auto group = groups.lower_bound(orbit + shortest_time_frame);
    for (int tried = 0; tried < most_tried && group != groups.begin(); ++tried) {
      if ((--group)->first <= orbit - shortest_time_frame) break;
      if ((group->second.streams & sample->streams).any()) continue;
      group->second.streams |= sample->streams;
      return inputs_[group->second.input].paths.push_back(path);
    }
    groups.emplace(orbit, Group{inputs_.size(), sample->streams});
    inputs_.push_back({path, {path}});
  }

  std::vector<Input> finish() {
    for (Input& input : inputs_) {
      if (input.paths.size() > 1) input.name += fmt::format(" and {} more", input.paths.size() - 1);
    }
    return std::move(inputs_);
  }

 private:
  struct Group {
    size_t input;
    StreamSet streams;
  };

  std::vector<Input> inputs_;
  std::map<std::string, std::multimap<int64_t, Group>> groups_;  ///< By folder and first orbit.
};

}  // namespace

std::vector<Input> list_inputs(const std::vector<std::string>& paths) {
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    const std::vector<std::string> members = files_in(path);
    if (members.empty()) files.push_back(path);
    files.insert(files.end(), members.begin(), members.end());
  }
  if (files.size() == 1) return {{files.front(), files}};
  Grouping grouping;
  for (const std::string& file : files) grouping.add(file);
  return grouping.finish();
}

}  // namespace driftline::io
