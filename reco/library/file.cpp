#include "reco/library/file.hpp"

#include "io/config/detector_file.hpp"
#include "io/csv/pad_table.hpp"
#include "reco/library/states.hpp"

namespace driftline::api {
namespace {

std::optional<driftline::Detector> given_detector(const FileOptions& options) {
  return options.detector ? std::optional(Inside::of(*options.detector)) : std::nullopt;
}

}  // namespace

Detector Detector::load(const std::string& name_or_path) {
  return Inside::wrap(io::find_detector(name_or_path, io::read_pad_table));
}

File::File(const std::string& path, const FileOptions& options) {
  if (!options.start.empty() && options.start != "digits" && options.start != "clusters")
    throw Error("`start` is '{}', but must be digits or clusters", options.start);
  state_ = std::make_shared<State>(State{options, io::open_source(path, {options.first_orbit,
                                                                         given_detector(options),
                                                                         {options.columns, options.where, ""},
                                                                         options.start == "digits",
                                                                         options.drop_strays})});
}

Detector File::detector() const {
  const FileOptions& options = state_->options;
  return Inside::wrap(io::detector_of(*state_->source, given_detector(options), options.tube_map));
}

const std::vector<std::string>& File::frames() const { return state_->source->frame_names(); }

}  // namespace driftline::api
