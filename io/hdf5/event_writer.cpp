#include <algorithm>

#include "io/csv/tube_map.hpp"
#include "io/hdf5/event_file.hpp"

namespace driftline::io {
namespace {

/// Adds the columns that are filled or `required`: an empty table still shows what it would hold.
template <class Table, class Required>
void add_table(std::vector<Block>& blocks, const std::string& name, const std::optional<Table>& table,
               Required required) {
  if (!table) return;
  Table::columns(
      [&](const std::string& column, const auto& values) {
        using Value = typename std::decay_t<decltype(values)>::value_type;
        if (!values.empty() || required(column))
          blocks.push_back(block_of(fmt::format("{}/{} {}", name, column, type_code<Value>()), values));
      },
      *table);
}

Block narrowed(const HostColumn<uint16_t>& pads) {
  std::vector<uint8_t> narrow(pads.size());
  std::transform(pads.begin(), pads.end(), narrow.begin(),
                 [](uint16_t pad) { return std::min<uint16_t>(pad, 255); });
  return owning_block("digits/pad u1", std::move(narrow));
}

}  // namespace

EventWriter::EventWriter(const std::string& path, const Detector& detector, const std::string& settings,
                         const std::string& kept_as)
    : FrameWriter(path, kept_as), narrow_pads_(detector.max_pads() <= 256) {
  within(path, [&] {
    root_.emplace(Group::create_file(output_.working_path()));
    root_->set_text("format", event_format);
    root_->set_number("version", int32_t{event_format_version});
    root_->set_text("detector", detector.name);
    if (!detector.description.empty()) root_->write_text("detector", detector.description);
    if (detector.has_straws()) write_tubes(root_->create_group("tubes"), detector.tubes);
    root_->set_text("made_by", "Driftline " DRIFTLINE_VERSION);
    root_->set_text("settings", settings);
    root_->create_group("frames");
  });
}

std::vector<Block> EventWriter::encode(const FrameHead& /*head*/, const Frame& frame) const {
  const auto all = [](const std::string& /*column*/) { return true; };
  const auto measured = [](const std::string& column) { return !is_label(column); };
  std::vector<Block> blocks;
  add_table(blocks, "digits", frame.digits, measured);
  for (Block& block : blocks) {
    if (narrow_pads_ && block.label == "digits/pad u2") block = narrowed(frame.digits->pad);
  }
  add_table(blocks, "clusters", frame.clusters, [&](const std::string& column) {
    return frame.clusters->row_offsets.back() == 0 && measured(column) && column.size() > 1 &&
           column != "charge" && column != "line";
  });
  add_table(blocks, "tracks", frame.tracks,
            [&](const std::string& column) { return frame.tracks->x.empty() && !is_on_request(column); });
  add_table(blocks, "trd_tracklets", frame.trd_tracklets, measured);
  add_table(blocks, "trd_matches", frame.trd_matches, all);
  add_table(blocks, "straw_hits", frame.straw_hits, measured);
  add_table(blocks, "straw_tracks", frame.straw_tracks, all);
  add_table(blocks, "particles", frame.particles, [&](const std::string& column) {
    return frame.straw_hits ? !is_of_rows(column) : column != "n_layers";
  });
  add_table(blocks, "collisions", frame.collisions, all);
  return blocks;
}

std::vector<uint64_t> EventWriter::append(const FrameHead& head, const std::vector<Block>& blocks) {
  return within(output_.path(), [&] {
    const Group frame = root_->group("frames").create_group(head.name);
    if (!head.source.empty()) frame.set_text("source", head.source);
    frame.set_number("bz", head.info.bz);
    frame.set_number("continuous", int32_t{head.info.continuous ? 1 : 0});
    frame.set_number("n_time_bins", head.info.n_time_bins);

    std::vector<uint64_t> offsets;
    std::vector<Piece> placed;
    for (const Block& block : blocks) {
      const std::string table = block.label.substr(0, block.label.find('/'));
      const std::string column = block.label.substr(0, block.label.find(' '));
      const hid_t type = native_type(block.label.substr(column.size() + 1));
      std::vector<size_t> shape{block.bytes.size() / H5Tget_size(type)};
      if (is_covariance(column)) shape = {shape.front() / covariance_terms, covariance_terms};
      if (!frame.has(table)) frame.create_group(table);
      offsets.push_back(frame.write(column, type, block.bytes.data(), shape, placed));
    }
    frame.write_placed(placed);
    return offsets;
  });
}

void EventWriter::note(const std::string& attribute, const std::string& text) {
  if (!text.empty()) within(output_.path(), [&] { root_->set_text(attribute, text); });
}

void EventWriter::close() {
  within(output_.path(), [&] { root_->close_file(); });
  root_.reset();
}

}  // namespace driftline::io
