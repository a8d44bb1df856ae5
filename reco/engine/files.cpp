#include "reco/engine/files.hpp"

#include "core/input/points.hpp"
#include "io/alice/pages.hpp"
#include "io/config/detector_file.hpp"
#include "io/config/onnx_file.hpp"
#include "io/config/policies_file.hpp"
#include "io/hdf5/calibration_file.hpp"

namespace driftline {

Calibration load_calibration(const std::vector<std::string>& paths, const Detector& detector,
                             const Warn& warn) {
  if (!detector.has_straws()) return io::read_calibration(paths, detector, warn);
  if (!paths.empty()) throw Error("`calibration` is for a TPC; the straws' drift curve is a setting");
  return {};
}

std::optional<Network> load_network(const std::vector<std::string>& models, const Detector& detector,
                                    const Settings& settings) {
  if (settings.clusterer.method != ClusterMethod::neural) return std::nullopt;
  if (!detector.is_barrel()) {
    throw Error("the neural cluster finder is for a {}, and {} is {}",
                detector.has_straws() ? "TPC" : "barrel", detector.name, detector.kind());
  }
  const bool built_in = models.empty();
  if (built_in && !same_pads(detector, io::built_in_detector(io::built_in_model_detector)))
    throw Error("the built-in model is for {}; train one for {}, and give `model`",
                io::built_in_model_detector, detector.name);
  Network network = built_in ? io::built_in_network() : io::read_network(models);
  within(built_in ? "the built-in model" : models.front(), [&] { check_network(network, settings.neural); });
  return network;
}

policies::Tuning load_tuning(const SetupOptions& options) {
  return options.policies.empty() ? policies::Tuning(policies::built_for())
                                  : io::read_policies(options.policies);
}

Pedestals load_pedestals(const std::string& path, const Detector& detector) {
  if (!detector.chamber)
    throw Error("`pedestals` is for digits by channel, and {} is {}", detector.name, detector.kind());
  const std::unique_ptr<io::Source> source = io::open_source(path, {{}, detector, {}, true});
  io::Parts parts;
  parts.digits = true;
  PedestalSums sums;
  for (const std::string& name : source->frame_names()) {
    const Frame frame = source->read(name, parts, detector);
    if (!frame.channel_digits)
      throw Error("{}: `pedestals` needs digits by channel, and it has none", io::place_of(path, name));
    sums.add(*frame.channel_digits);
  }
  return sums.pedestals();
}

Setup load_setup(const Detector& detector, const Settings& settings, const SetupOptions& options,
                 const Warn& warn) {
  Calibration calibration = load_calibration(options.calibrations, detector, warn);
  if (!options.pedestals.empty()) calibration.pedestals = load_pedestals(options.pedestals, detector);
  return {detector,
          settings,
          std::move(calibration),
          load_network(options.models, detector, settings),
          options.pad_map.empty() || detector.chamber ? PadMap() : io::read_pad_map(options.pad_map),
          load_tuning(options),
          options.max_memory,
          options.count_steps};
}

Frame read_frame(const Engine& engine, const io::Source& source, const std::string& name, io::Parts parts,
                 const std::string& from, const Stated& stated, const Remark& remark) {
  const Detector& detector = engine.setup().detector;
  parts.digits = from != "clusters";
  parts.clusters = from != "digits";
  parts.tracks = parts.tracks && parts.clusters;
  parts.drop_strays = stated.drop_strays;
  Frame frame = source.read(name, parts, detector);
  const std::string place = io::place_of(source.path(), name);
  if (detector.has_straws()) {
    if (!frame.straw_hits) throw Error("{}: it has no straw_hits", place);
  } else if (!frame.points && !frame.channel_digits && !frame.pages && !frame.digits && !frame.compressed &&
             !frame.clusters) {
    throw Error("{}: it has {}", place, from.empty() ? "neither digits nor clusters" : "no " + from);
  }
  const auto remark_at = [&](const std::string& where) -> Remark {
    return [&remark, where](const std::string& kind, const std::string& text) {
      remark(kind, where + ": " + text);
    };
  };
  if (stated.bz || !source.has_field())
    frame.info.bz =
        within(source.path(), [&] { return engine.choose_field(stated.bz, remark_at(source.path())); });
  if (stated.readout) engine.need_barrel("`readout`");
  if (stated.readout || !source.has_readout())
    within(place, [&] { engine.choose_readout(frame, stated.readout, remark_at(place)); });
  if (frame.pages) frame.pages->pad_map = engine.setup().pad_map;
  remark_on_strays(frame, remark_at(place));
  return frame;
}

}  // namespace driftline
