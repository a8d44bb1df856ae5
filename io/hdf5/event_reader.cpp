#include <cmath>
#include <string_view>

#include "io/csv/tube_map.hpp"
#include "io/files/text.hpp"
#include "io/hdf5/event_file.hpp"

namespace driftline::io {
namespace {

FrameInfo read_info(const Group& frame) {
  const double bz = frame.required_number("bz");
  const double continuous = frame.required_number("continuous");
  const double n_time_bins = frame.required_number("n_time_bins");
  if (continuous != 0 && continuous != 1) throw Error("continuous is {}, but must be 0 or 1", continuous);
  const bool straws = frame.has("straw_hits") || frame.has("straw_tracks");
  const double most = straws ? max_straw_time : max_time_bins;
  if (!(n_time_bins >= 0 && n_time_bins <= most) || n_time_bins != std::floor(n_time_bins)) {
    throw Error("n_time_bins is {}, but must be a whole number from 0 to {}", n_time_bins, most);
  }
  return {static_cast<float>(bz), continuous == 1, static_cast<int64_t>(n_time_bins)};
}

template <class Table>
void read_table(const Group& frame, const char* name, int64_t limit, bool labels,
                std::optional<Table>& table) {
  if (!frame.has(name)) return;
  const Group group = frame.group(name);
  size_t longest = 0;
  Table::columns(
      [&](const std::string& column, auto& values) {
        if ((labels || !is_label(column)) && group.has(column))
          group.dataset(column).read(values, limit, longest);
        longest = std::max(longest, values.size());
      },
      table.emplace());
}

}  // namespace

EventReader::EventReader(const InputFile& file)
    : Source(file.name()),
      file_(file),
      root_(within(path_, [&] { return Group::open_file(file.plain_path()); })) {
  within(path_, [&] {
    if (root_.text("format") != event_format)
      throw Error("it is HDF5, but its format attribute is not '{}'", event_format);
    const double version = root_.required_number("version");
    if (version != event_format_version) {
      throw Error("it has format version {}, and this program reads version {}", version,
                  event_format_version);
    }
    if (!root_.has("frames")) throw Error("it has no group named frames");
    frame_names_ = root_.group("frames").members();
    std::sort(frame_names_.begin(), frame_names_.end(), comes_before);
    attributes_["format"] = fmt::format("{} version {}", event_format, event_format_version);
    for (const char* name : {"detector", "made_by", "settings", "calibration", "bad_frames", "run"})
      attributes_[name] = root_.text(name).value_or("");
    if (root_.has("detector")) attributes_["description"] = root_.dataset("detector").text();
    if (root_.has("tubes")) tubes_ = within("tubes", [&] { return read_tubes(root_.group("tubes")); });
  });
}

FrameSummary EventReader::summary(const std::string& name) const {
  return within(place_of(path_, name), [&] {
    const Group frame = root_.group("frames/" + name);
    FrameSummary summary{read_info(frame), {}};
    for (const char* table : {"digits", "clusters", "tracks", "trd_tracklets", "trd_matches", "straw_hits",
                              "straw_tracks", "particles", "collisions"}) {
      if (!frame.has(table)) continue;
      const Group group = frame.group(table);
      size_t& length = summary.tables[table];
      for (const char* column : {"time", "x", "phi", "pdg", "track"}) {
        if (group.has(column)) length = std::max(length, group.dataset(column).size());
      }
    }
    return summary;
  });
}

std::string EventReader::source_of(const std::string& name) const {
  return within(place_of(path_, name),
                [&] { return root_.group("frames/" + name).text("source").value_or(""); });
}

Frame EventReader::read_parts(const std::string& name, const Parts& parts) const {
  const Group group = root_.group("frames/" + name);
  Frame frame;
  frame.info = read_info(group);
  if (parts.digits && !(parts.prefer == Prefer::clusters && parts.clusters && group.has("clusters")))
    read_table(group, "digits", max_digits, parts.labels, frame.digits);
  if (!(parts.prefer == Prefer::digits && frame.digits)) {
    if (parts.clusters || parts.tracks)
      read_table(group, "clusters", max_clusters, parts.labels, frame.clusters);
    if (parts.tracks) read_table(group, "tracks", max_clusters, false, frame.tracks);
  }
  if (parts.digits || parts.clusters || parts.tracks) {
    read_table(group, "trd_tracklets", max_clusters, parts.labels, frame.trd_tracklets);
    read_table(group, "straw_hits", max_clusters, parts.labels, frame.straw_hits);
  }
  if (frame.tracks) read_table(group, "trd_matches", max_clusters, false, frame.trd_matches);
  if (parts.tracks) read_table(group, "straw_tracks", max_digits, false, frame.straw_tracks);
  if (parts.truth) read_table(group, "particles", max_clusters, false, frame.particles);
  if (parts.truth) read_table(group, "collisions", max_clusters, false, frame.collisions);
  return frame;
}

}  // namespace driftline::io
