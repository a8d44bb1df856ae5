#include "io/event_file.hpp"
#include "io/tube_map.hpp"

namespace driftline::io {
namespace {

/// Writes the columns that are filled or `required`: an empty table still shows what it would hold.
template <class Table, class Required>
void write_table(const Group& frame, const std::string& name, const std::optional<Table>& table,
                 bool narrow_pads, Required required) {
  if (!table) return;
  const Group group = frame.create_group(name);
  Table::columns(
      [&](const std::string& column, const auto& values) {
        using Value = typename std::decay_t<decltype(values)>::value_type;
        if (values.empty() && !required(column)) return;
        if (narrow_pads && column == "pad") {
          group.write<uint8_t>(column, values, {values.size()});
          return;
        }
        std::vector<size_t> shape{values.size()};
        if (is_covariance(column)) shape = {values.size() / covariance_terms, covariance_terms};
        group.write<Value>(column, values, shape);
      },
      *table);
}

}  // namespace

EventWriter::EventWriter(const std::string& path, const Detector& detector, const std::string& settings)
    : output_(path), narrow_pads_(detector.max_pads() <= 256) {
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

void EventWriter::write(const std::string& name, const Frame& frame, const std::string& source) {
  within(output_.path(), [&] {
    const Group group = root_->group("frames").create_group(name);
    if (!source.empty()) group.set_text("source", source);
    group.set_number("bz", frame.info.bz);
    group.set_number("continuous", int32_t{frame.info.continuous ? 1 : 0});
    group.set_number("n_time_bins", frame.info.n_time_bins);

    const auto all = [](const std::string& /*column*/) { return true; };
    const auto measured = [](const std::string& column) { return !is_label(column); };
    write_table(group, "digits", frame.digits, narrow_pads_, measured);
    write_table(group, "clusters", frame.clusters, false, [&](const std::string& column) {
      return frame.clusters->row_offsets.back() == 0 && measured(column) && column.size() > 1 &&
             column != "charge" && column != "line";
    });
    write_table(group, "tracks", frame.tracks, false,
                [&](const std::string& column) { return frame.tracks->x.empty() && !is_on_request(column); });
    write_table(group, "trd_tracklets", frame.trd_tracklets, false, measured);
    write_table(group, "trd_matches", frame.trd_matches, false, all);
    write_table(group, "straw_hits", frame.straw_hits, false, measured);
    write_table(group, "straw_tracks", frame.straw_tracks, false, all);
    write_table(group, "particles", frame.particles, false, [&](const std::string& column) {
      return frame.straw_hits ? !is_of_rows(column) : column != "n_layers";
    });
    write_table(group, "collisions", frame.collisions, false, all);
  });
}

void EventWriter::note(const std::string& attribute, const std::string& text) {
  within(output_.path(), [&] { root_->set_text(attribute, text); });
}

void EventWriter::commit() {
  within(output_.path(), [&] { root_->flush(); });
  root_.reset();
  output_.commit();
}

}  // namespace driftline::io
