#include "unit_tests/reco/results.hpp"

#include <cmath>

#include "io/source.hpp"
#include "unit_tests/support/command.hpp"

namespace driftline::testing {
namespace {

void must_run(Results::Words command, const Results::Words& options) {
  command.insert(command.end(), options.begin(), options.end());
  if (const Outcome outcome = reco(command); outcome.status != 0) throw Error("{}", outcome.err);
}

api::Frame first_frame_of(const std::string& path) {
  const auto source = io::open_source(path);
  const Detector detector = io::detector_of(*source);
  const Frame stored = source->read(source->frame_names().front(), {true, true, true}, detector);
  api::Frame frame;
  frame.bz = stored.info.bz;
  if (!detector.has_straws())
    frame.readout = stored.info.continuous ? api::Readout::continuous : api::Readout::triggered;
  Frame::tables(
      [&](const TableInfo& info, const auto& table) {
        if (!table) return;
        ValueOf<decltype(table)>::columns(
            [&](const ColumnInfo& column, const auto& values) {
              if (!values.empty() && column.role != Role::label)
                frame.tables[info.name][std::string(column.name)] = std::vector(values.begin(), values.end());
            },
            *table);
      },
      stored);
  return frame;
}

}  // namespace

Results::Results(const Words& options) {
  must_run({"simulate", "-o", folder / "in.h5"}, options);
  input = first_frame_of(folder / "in.h5");
}

api::Frame Results::run(const Words& options, const std::string& from) const {
  must_run({"run", folder / from, "-o", folder / "out.h5"}, options);
  return first_frame_of(folder / "out.h5");
}

api::Frame Results::refit(const Words& options) const {
  must_run({"refit", folder / "out.h5", "-o", folder / "again.h5"}, options);
  return first_frame_of(folder / "again.h5");
}

std::string Results::convert(const Words& options, const std::string& to) const {
  must_run({"convert", folder / "in.h5", "-o", folder / to}, options);
  return to;
}

std::string differences(const api::Frame& found, const api::Frame& expected) {
  if (expected.tables.count("tracks") + expected.tables.count("straw_tracks") == 0) return "no tracks";
  const auto same = [](const std::vector<double>& a, const std::vector<double>& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                      [](double x, double y) { return x == y || (std::isnan(x) && std::isnan(y)); });
  };
  std::string names;
  for (const auto& [table, columns] : expected.tables) {
    for (const auto& [name, values] : columns) {
      if (found.tables.count(table) == 0 || found.tables.at(table).count(name) == 0 ||
          !same(found.tables.at(table).at(name).to_vector<double>(), values.to_vector<double>()))
        names += fmt::format("{}/{} ", table, name);
    }
  }
  return names;
}

}  // namespace driftline::testing
