#include <algorithm>

#include "io/csv/pad_table.hpp"
#include "io/csv/tube_map.hpp"
#include "io/hdf5/event_file.hpp"

namespace driftline::io {
namespace {

template <class Table>
void add_table(std::vector<Block>& blocks, const char* name, const Table& table, bool straws) {
  const size_t n_rows = count_rows(table);
  Table::columns(
      [&](const ColumnInfo& column, const auto& values) {
        if (!is_shown(column, values.size(), n_rows, straws)) return;
        const std::string type = type_code<ValueOf<decltype(values)>>();
        blocks.push_back(block_of(fmt::format("{}/{} {}", name, column.name, type), values));
      },
      table);
}

/// The values in each row of a column.
size_t width_of(std::string_view table_name, std::string_view column_name) {
  size_t width = 1;
  const StoredTables<HostColumn> none;
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        if (info.name != table_name) return;
        ValueOf<decltype(table)>::columns([&](const ColumnInfo& column) {
          if (column.name == column_name) width = column.width;
        });
      },
      none);
  return width;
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
    if (detector.chamber) write_pads(*root_, detector.chamber->pad_tables);
    root_->set_text("made_by", "Driftline " DRIFTLINE_VERSION);
    root_->set_text("settings", settings);
    root_->create_group("frames");
  });
}

std::vector<Block> EventWriter::encode(const FrameHead& /*head*/, const Frame& frame) const {
  std::vector<Block> blocks;
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        if (table) add_table(blocks, info.name, *table, frame.straw_hits.has_value());
      },
      frame);
  for (Block& block : blocks) {
    if (narrow_pads_ && block.label == "digits/pad u2") block = narrowed(frame.digits->pad);
  }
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
      if (const size_t width = width_of(table, column.substr(table.size() + 1)); width > 1)
        shape = {shape.front() / width, width};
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
