#include "io/hdf5/training_file.hpp"

namespace driftline::io {

TrainingWriter::TrainingWriter(const std::string& path, const Detector& detector, const Settings& settings)
    : output_(path) {
  within(path, [&] {
    root_.emplace(Group::create_file(output_.working_path()));
    root_->set_text("format", "driftline-training");
    root_->set_number("version", int32_t{1});
    root_->set_text("detector", detector.name);
    root_->set_text("settings", settings.to_toml(false));
    root_->create_group("frames");
  });
}

void TrainingWriter::write(const std::string& name, const Windows& windows, const Answers& truth) {
  within(output_.path(), [&] {
    const size_t n = windows.peaks.size();
    if (n == 0) return;
    const Group frame = root_->group("frames").create_group(name);
    const auto write_rows = [&](const std::string& dataset, const std::vector<float>& values) {
      frame.write<float>(dataset, values, {n, values.size() / n});
    };
    write_rows("inputs", windows.inputs);
    frame.write<uint8_t>("count", truth.count, {n});
    write_rows("one", truth.one);
    write_rows("two", truth.two);
    for (size_t k = 0; k < windows.outputs.size(); ++k)
      write_rows(fmt::format("output{}", k), windows.outputs[k]);
  });
}

void TrainingWriter::commit(Sync how) {
  within(output_.path(), [&] { root_->close_file(); });
  output_.commit(how);
}

}  // namespace driftline::io
