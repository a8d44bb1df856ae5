#include "reco/records.hpp"

#include "reco/json_text.hpp"

namespace driftline {

namespace fs = std::filesystem;

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FrameInfo, bz, continuous, n_time_bins)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, label, offset, size, checksum)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredFrame, volume, info, extents)

OrderedJson json_list(const std::vector<BadFrame>& bad) {
  OrderedJson list = OrderedJson::array();
  for (const BadFrame& one : bad)
    list.push_back({{"name", one.name}, {"file", one.file}, {"frame", one.frame}, {"cause", one.cause}});
  return list;
}

std::string stamp_of(const std::string& path) {
  std::error_code absent;
  if (!fs::exists(path, absent)) return path;
  return fmt::format("{}, {} bytes, {}", fs::weakly_canonical(path).string(),
                     fs::is_regular_file(path) ? fs::file_size(path) : 0,
                     fs::last_write_time(path).time_since_epoch().count());
}

std::string Records::path_of(size_t frame, const char* kind) const {
  return fmt::format("{}/{}.{}", folder_, frame, kind);
}

std::string Records::origin(size_t frame) const {
  const ListedFrame& listed = frames_[frame];
  return json_text({stamp_of(frames_.files()[listed.file]), listed.name, listed.output_name});
}

std::optional<FinishedFrame> Records::find(size_t frame) const {
  try {
    const auto json = nlohmann::json::parse(std::ifstream(path_of(frame, "json")));
    if (json.at("origin") != origin(frame)) return std::nullopt;
    return FinishedFrame{json.at("counts"), json.at("stored")};
  } catch (const nlohmann::json::exception&) {
    return std::nullopt;
  }
}

void Records::write(size_t frame, const FinishedFrame& finished) const {
  const nlohmann::json json{
      {"origin", origin(frame)}, {"counts", finished.counts}, {"stored", finished.stored}};
  io::write_whole(path_of(frame, "json"), json.dump());
}

void Records::forget(size_t frame) const { fs::remove(path_of(frame, "json")); }

bool Records::is_bad(size_t frame) const { return fs::exists(path_of(frame, "bad")); }

void Records::write_bad(size_t frame, const std::string& cause) const {
  io::write_whole(path_of(frame, "bad"), cause);
}

Tally Records::tally() const {
  // NFS remembers that a name was missing, until its folder is opened again.
  std::error_code absent;
  const fs::directory_iterator opened(folder_, absent);
  Tally tally;
  for (size_t i = 0; i < frames_.size(); ++i) {
    if (const std::optional<FinishedFrame> found = find(i)) {
      ++tally.finished;
      for (const auto& [what, n] : found->counts) tally.counts[what] += n;
    } else if (std::ifstream cause{path_of(i, "bad")}) {
      tally.bad.push_back({frames_[i].output_name, frames_.files()[frames_[i].file], frames_[i].name,
                           std::string(std::istreambuf_iterator<char>(cause), {})});
    }
  }
  return tally;
}

}  // namespace driftline
