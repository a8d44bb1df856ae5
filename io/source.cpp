#include "io/source.hpp"

#include <algorithm>

#include "core/validate.hpp"
#include "io/detector_file.hpp"
#include "io/dlz_file.hpp"
#include "io/event_file.hpp"
#include "io/list_file.hpp"
#include "io/o2_dump.hpp"
#include "io/pages.hpp"
#include "io/tube_map.hpp"

namespace driftline::io {
namespace {

/// One frame of continuous readout.
class PageFile : public Source {
 public:
  PageFile(const std::string& path, std::optional<uint32_t> first_orbit)
      : Source(path), first_orbit_(first_orbit) {
    frame_names_ = {frame_name(0)};
    attributes_ = {{"format", "ALICE raw pages"}, {"detector", page_detector}};
  }

  bool may_hold_pages() const override { return true; }
  bool has_field() const override { return false; }

 private:
  Frame read_parts(const std::string& /*name*/, const Parts& parts) const override {
    Frame frame;
    frame.info = {nominal_bz, true, 0};
    if (parts.digits) index_pages(read_file(path_), 0, Spacing::any, first_orbit_, frame);
    return frame;
  }

  std::optional<uint32_t> first_orbit_;
};

/// Null if it is text.
std::unique_ptr<Source> open_binary(const std::string& path, std::optional<uint32_t> first_orbit) {
  if (std::filesystem::is_directory(path)) return std::make_unique<DumpReader>(path, first_orbit);
  const Bytes start = within(path, [&] { return read_file(path, 0, 4 * readout::page_bytes); });
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  const auto begins = [&](std::string_view magic) { return text.substr(0, magic.size()) == magic; };
  if (start.empty()) throw Error("{}: it is empty", path);
  for (const auto& [magic, packer] :
       {std::pair{"\x28\xB5\x2F\xFD", "zstd"}, {"\3757zXZ", "xz"}, {"\x1F\x8B", "gzip"}}) {
    if (begins(magic)) throw Error("{0}: it is compressed with {1}; unpack it with '{1} -d'", path, packer);
  }
  if (begins("CAv1")) throw Error("{}: it is one frame of an O2 dump; name its folder instead", path);
  if (begins("\x89HDF")) return std::make_unique<EventReader>(path);
  if (begins(dlz_magic) || std::filesystem::path(path).extension() == ".dlz")
    return std::make_unique<DlzReader>(path);
  if (text.find('\0') == std::string_view::npos) return nullptr;
  if (has_page_header(start)) return std::make_unique<PageFile>(path, first_orbit);
  if (H5Fis_hdf5(path.c_str()) > 0) return std::make_unique<EventReader>(path);  // After a user block.
  throw Error(
      "{}: it is not an event file, ALICE raw pages, a .dlz file or plain text; save a table as CSV in UTF-8",
      path);
}

/// With tubes, an input may call its detector what it likes.
Detector named_detector(const Source& source, bool tubes_given) {
  const std::string description = source.attribute("description");
  if (!description.empty()) return parse_detector(description, source.path() + ", detector");
  const std::string name = source.attribute("detector");
  const std::vector<std::string> tpcs = detector_names();
  if ((tubes_given || !source.tubes().empty()) && std::find(tpcs.begin(), tpcs.end(), name) == tpcs.end()) {
    Detector straws = built_in_detector(straw_detector);
    if (!name.empty()) straws.name = name;
    return straws;
  }
  if (name.empty()) throw Error("{}: it names no detector; give --detector", source.path());
  return within(source.path(), [&] { return built_in_detector(name); });
}

}  // namespace

Frame Source::read(const std::string& name, const Parts& parts, const Detector& detector) const {
  return within(path_ + ", frame " + name, [&] {
    Frame frame = read_parts(name, parts);
    if (frame.pages && !detector.has_straws() && !same_pads(detector, built_in_detector(page_detector)))
      throw Error("raw pages are of {}, and {} has other pads", page_detector, detector.name);
    validate(frame, detector);
    return frame;
  });
}

FrameSummary Source::summary(const std::string& name) const {
  return within(path_ + ", frame " + name, [&] { return summarise(read_parts(name, {true, true})); });
}

FrameSummary summarise(const Frame& frame) {
  FrameSummary summary{frame.info, {}};
  if (frame.pages) {
    summary.tables["pages with data"] = frame.pages->entries.size();
    for (const PageEntry& page : frame.pages->entries) summary.tables["digits"] += page.n_samples;
  }
  if (frame.digits) summary.tables["digits"] = frame.digits->time.size();
  if (frame.clusters) summary.tables["clusters"] = frame.clusters->row_offsets.back();
  if (frame.compressed)
    summary.tables[frame.compressed->rounded ? "rounded clusters" : "clusters"] =
        frame.compressed->n_clusters;
  if (frame.tracks) summary.tables["tracks"] = frame.tracks->x.size();
  if (frame.trd_tracklets) summary.tables["trd_tracklets"] = frame.trd_tracklets->time.size();
  if (frame.trd_matches) summary.tables["trd_matches"] = frame.trd_matches->track.size();
  if (frame.straw_hits) summary.tables["straw_hits"] = frame.straw_hits->time.size();
  if (frame.straw_tracks) summary.tables["straw_tracks"] = frame.straw_tracks->phi.size();
  return summary;
}

std::unique_ptr<Source> open_source(const std::string& path, const SourceOptions& options) {
  std::unique_ptr<Source> source = open_binary(path, options.first_orbit);
  if (!source) return std::make_unique<ListFile>(path, options);
  if (!options.list.empty()) throw Error("{}: --columns and --where apply only to a CSV file", path);
  return source;
}

Detector detector_of(const Source& source, const std::string& given, const std::string& tube_map) {
  const std::string& path = source.path();
  Detector detector = given.empty() ? named_detector(source, !tube_map.empty()) : find_detector(given);
  apply_tube_map(tube_map, detector);
  if (!detector.has_straws()) return detector;
  if (tube_map.empty() && source.tubes().empty()) {
    throw Error("{}: it does not say which layout its tube numbers are of; give that table with --tube-map",
                path);
  }
  if (tube_map.empty()) detector.tubes = source.tubes();
  if (!source.tubes().empty() && !same_layout(detector.tubes, source.tubes()))
    throw Error("{}: it was made for another layout than {}; without --tube-map it uses its own", path,
                tube_map);
  return detector;
}

}  // namespace driftline::io
