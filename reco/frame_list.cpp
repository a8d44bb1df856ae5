#include "reco/frame_list.hpp"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

namespace driftline {
namespace {

/// A folder stands for what is in it, by name, unless it is an O2 dump.
void add_input(const std::filesystem::path& path, std::vector<std::string>& files) {
  std::set<std::filesystem::path> entries;
  bool dump = false;
  std::error_code not_a_folder;
  for (const auto& entry : std::filesystem::directory_iterator(path, not_a_folder)) {
    const std::string name = entry.path().filename();
    dump = dump || name.find(".dump") != std::string::npos;
    if (name.front() != '.' && entry.path().extension() != ".parts") entries.insert(entry.path());
  }
  if (not_a_folder || dump) return files.push_back(path);
  if (entries.empty()) throw Error("{}: it is an empty folder", path.string());
  files.insert(files.end(), entries.begin(), entries.end());
}

std::pair<size_t, size_t> parse_range(const std::string& text, size_t n) {
  const auto number = [&](const std::string& digits, size_t value) {
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value);
    if (!digits.empty() && (stop != end || error != std::errc()))
      throw Error("--frames {}: it must be A:B, A:, :B or one number", text);
    return value;
  };
  const size_t colon = text.find(':');
  const size_t first = number(text.substr(0, colon), 0);
  const size_t end = std::min(colon == std::string::npos ? first + 1 : number(text.substr(colon + 1), n), n);
  if (first >= end)
    throw Error("--frames {}: that is none of the {}; A:B counts from 0, and leaves out B", text,
                counted(n, "frame"));
  return {first, end};
}

}  // namespace

FrameList::FrameList(const std::vector<std::string>& paths, const std::string& range,
                     const JobOptions& options) {
  for (const std::string& path : paths) add_input(path, files_);
  std::exception_ptr first_error;
  for (size_t file = 0; file < files_.size(); ++file) {
    try {
      const std::shared_ptr<const io::Source> source = open_input(options, files_[file]);
      for (const std::string& name : source->frame_names()) frames_.push_back({file, name, name});
      if (!first_) first_ = source;
    } catch (const Error&) {
      if (!first_error) first_error = std::current_exception();
      frames_.push_back({file, "", ""});
    }
  }
  if (!first_) std::rethrow_exception(first_error);
  const size_t digits = std::max<size_t>(std::to_string(frames_.size()).size(), 6);
  for (size_t i = 0; files_.size() > 1 && i < frames_.size(); ++i)
    frames_[i].output_name = fmt::format("{:0{}}", i, digits);
  if (range.empty()) return;
  const auto [begin, end] = parse_range(range, frames_.size());
  frames_ = std::vector(frames_.data() + begin, frames_.data() + end);
}

std::string FrameList::place(size_t i) const {
  return files_[frames_[i].file] + ", frame " + frames_[i].name;
}

Frame ListReader::read(size_t i) {
  const std::string& path = list_.files()[list_[i].file];
  if (!open_ || open_->path() != path) {
    std::shared_ptr<const io::Source> source =
        path == list_.first()->path() ? list_.first() : open_input(job_.options(), path);
    if (source != list_.first()) job_.check_detector(*source);
    open_ = std::move(source);
  }
  const std::vector<std::string>& names = open_->frame_names();
  if (list_[i].name.empty() && !names.empty())
    throw Error("{}: it could not be opened when the run began", path);
  assumed_field_ = assumed_field_ || !open_->has_field();
  return job_.read(*open_, list_[i].name, parts_);
}

}  // namespace driftline
