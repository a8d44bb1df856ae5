#include "io/source.hpp"

#include <algorithm>

#include "core/input/strays.hpp"
#include "core/input/validate.hpp"
#include "io/alice/o2_dump.hpp"
#include "io/alice/page_files.hpp"
#include "io/alice/page_headers.hpp"
#include "io/config/detector_file.hpp"
#include "io/csv/list_file.hpp"
#include "io/csv/tube_map.hpp"
#include "io/dlz/dlz_file.hpp"
#include "io/files/text.hpp"
#include "io/hdf5/event_file.hpp"
#include "io/tables/spool.hpp"

namespace driftline::io {
namespace {

/// Throws an Error that says what to do with a file of a format that is not read.
void refuse_foreign(const std::string& path, std::string_view text) {
  using namespace std::string_view_literals;
  for (const auto& [magic, packer] : {std::pair{"\x28\xB5\x2F\xFD", "zstd"},
                                      {"\3757zXZ", "xz"},
                                      {"BZh91AY", "bzip2"},
                                      {"\x04\x22\x4D\x18", "lz4"}}) {
    if (starts_with(text, magic))
      throw Error("{0}: it is compressed with {1}; unpack it with '{1} -d'", path, packer);
  }
  for (const auto& [magic, kind] : {std::pair{"PK\3\4"sv, "a workbook or a zip archive"},
                                    {"\xD0\xCF\x11\xE0"sv, "a workbook"},
                                    {"\x93NUMPY"sv, "a NumPy array"}}) {
    if (starts_with(text, magic)) throw Error("{}: it is {}; save the table as CSV in UTF-8", path, kind);
  }
  if (starts_with(text, dump::magic))
    throw Error("{}: it is one frame of an O2 dump; name its folder instead", path);
}

/// "ROOT", "Parquet" or nothing. A CSV file may start with the same letters, but not with the byte after
/// them.
std::string table_format(const InputFile& file) {
  const Bytes bytes = within(file.name(), [&] { return read_file(file.plain_path(), 0, 5); });
  const std::string_view start = as_text(bytes);
  if (start == std::string_view("root\0", 5)) return "ROOT";
  return start == "PAR1\x15" ? "Parquet" : "";
}

/// Null if it is plain text.
std::unique_ptr<Source> open_binary(const InputFile& file, std::optional<uint32_t> first_orbit) {
  const std::string& path = file.name();
  const Bytes bytes = within(path, [&] { return read_file(file.plain_path(), 0, 4 * readout::page_bytes); });
  const std::string_view text = as_text(bytes);
  if (text.empty()) throw Error("{}: it is empty", path);
  refuse_foreign(path, text);
  if (starts_with(text, "\x89HDF")) return std::make_unique<EventReader>(file);
  if (starts_with(text, dlz_magic) || ends_with(path, ".dlz")) return std::make_unique<DlzReader>(file);
  if (text.find('\0') == std::string_view::npos) return nullptr;
  if (starts_with(text, time_frame_magic)) return std::make_unique<TimeFrameFile>(file, first_orbit);
  if (find_first_header(text) < text.size())
    return std::make_unique<PageFiles>(path, std::vector{file}, first_orbit);
  if (H5Fis_hdf5(file.plain_path().c_str()) > 0)
    return std::make_unique<EventReader>(file);  // After a user block.
  throw Error(
      "{}: it is not an event file, ALICE raw pages, a .dlz file or plain text; save a table as CSV in UTF-8",
      path);
}

/// With tubes, an input may call its detector what it likes.
Detector named_detector(const Source& source, bool tubes_given) {
  const std::string description = source.attribute("description");
  if (!description.empty()) {
    return parse_detector(description, source.path() + ", detector",
                          [&](size_t module, const std::string& /*file*/, int /*axis*/) {
                            return module < source.pad_tables().size() ? source.pad_tables()[module]
                                                                       : std::vector<ListedPad>();
                          });
  }
  const std::string name = source.attribute("detector");
  const std::vector<std::string> tpcs = detector_names();
  if ((tubes_given || !source.tubes().empty()) && std::find(tpcs.begin(), tpcs.end(), name) == tpcs.end()) {
    Detector straws = built_in_detector(straw_detector);
    if (!name.empty()) straws.name = name;
    return straws;
  }
  if (name.empty()) throw Error("{}: it names no detector; give `detector`", source.path());
  return within(source.path(), [&] { return built_in_detector(name); });
}

}  // namespace

Detector Source::detector_of_list(const std::optional<Detector>& given, bool of_hits) {
  if (given) return *given;
  if (!of_hits) throw Error("{}: a list of digits names no detector; give `detector`", path_);
  attributes_["detector"] = point_cloud_name;
  warnings_.emplace_back("it names no detector, so it is taken as a cloud of points; `detector` gives one");
  return point_cloud();
}

Frame Source::read_unchecked(const std::string& name, const Parts& parts) const {
  if (const std::string fault = fault_of(name); !fault.empty()) throw Error("{}", fault);
  return within(place_of(path_, name), [&] { return read_parts(name, parts); });
}

Frame Source::read(const std::string& name, const Parts& parts, const Detector& detector) const {
  Frame frame = read_unchecked(name, parts);
  within(place_of(path_, name), [&] {
    if (frame.pages && !detector.has_straws() && !same_pads(detector, built_in_detector(page_detector)))
      throw Error("raw pages are of {}, and {} has other pads", page_detector, detector.name);
    if (parts.drop_strays) drop_strays(frame, detector);
    validate(frame, detector);
  });
  return frame;
}

FrameSummary Source::summary(const std::string& name) const {
  return summarise(read_unchecked(name, {true, true}));
}

FrameSummary summarise(const Frame& frame) {
  FrameSummary summary{frame.info, {}};
  if (frame.pages) {
    summary.tables["pages with data"] = frame.pages->entries.size();
    for (const PageEntry& page : frame.pages->entries) summary.tables["digits"] += page.n_samples;
  }
  if (frame.compressed)
    summary.tables[frame.compressed->rounded ? "rounded clusters" : "clusters"] =
        frame.compressed->n_clusters;
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        if (table) summary.tables[info.name] = count_rows(*table);
      },
      frame);
  return summary;
}

std::unique_ptr<Source> open_source(const Input& input, const SourceOptions& options) {
  std::unique_ptr<Source> source;
  std::error_code absent;
  if (input.paths.size() > 1) {
    source = std::make_unique<PageFiles>(
        input.name, std::vector<InputFile>(input.paths.begin(), input.paths.end()), options.first_orbit);
  } else if (std::filesystem::is_directory(input.name, absent)) {
    source = std::make_unique<DumpReader>(input.name, options.first_orbit);
  } else {
    const InputFile file(input.name);
    if (const std::string format = table_format(file); !format.empty())
      return std::make_unique<SpoolReader>(file, format, options);
    if (!options.list.tree.empty()) throw Error("{}: `tree` applies only to a ROOT file", input.name);
    source = open_binary(file, options.first_orbit);
    if (!source) return std::make_unique<ListFile>(file, options);
  }
  if (!options.list.empty())
    throw Error("{}: `columns` and `where` apply only to a CSV, ROOT or Parquet file", input.name);
  return source;
}

std::unique_ptr<Source> open_source(const std::string& path, const SourceOptions& options) {
  const std::vector<Input> inputs = list_inputs({path});
  if (inputs.size() > 1) {
    throw Error(
        "{}: it is a folder of {} inputs, and has no event.0.dump as an O2 dump would; name one of them",
        path, inputs.size());
  }
  return open_source(inputs.front(), options);
}

Detector detector_of(const Source& source, const std::optional<Detector>& given,
                     const std::string& tube_map) {
  const std::string& path = source.path();
  Detector detector = given ? *given : named_detector(source, !tube_map.empty());
  apply_tube_map(tube_map, detector);
  if (!detector.has_straws()) return detector;
  if (tube_map.empty() && source.tubes().empty()) {
    throw Error("{}: it does not say which layout its tube numbers are of; give that table with `tube_map`",
                path);
  }
  if (tube_map.empty()) detector.tubes = source.tubes();
  if (!source.tubes().empty() && !same_layout(detector.tubes, source.tubes()))
    throw Error("{}: it was made for another layout than {}; without `tube_map` it uses its own", path,
                tube_map);
  return detector;
}

}  // namespace driftline::io
