#include "io/calibration_file.hpp"

#include <algorithm>
#include <map>

#include "io/hdf5.hpp"

namespace driftline::io {
namespace {

constexpr const char* format_name = "driftline-calibration";
constexpr int32_t format_version = 1;

constexpr std::pair<const char*, float Layer::*> layer_columns[] = {
    {"radius", &Layer::radius},
    {"half_length", &Layer::half_length},
    {"radiation_lengths", &Layer::radiation_lengths},
    {"areal_density", &Layer::areal_density}};

Grid read_grid(const Group& group, const char* name) {
  const Dataset dataset = group.dataset(name);
  Grid grid{dataset.shape(), {}};
  dataset.read(grid.values, max_grid_values);
  return grid;
}

float number(const Group& group, const char* name) { return static_cast<float>(group.required_number(name)); }

Drift read_drift(const Group& group, const Detector& detector) {
  const std::optional<double> velocity = group.number("cm_per_time_bin");
  const std::optional<double> offset = group.number("time_offset");
  if (!velocity && !offset)
    throw Error("drift has neither of the attributes cm_per_time_bin and time_offset");
  return {static_cast<float>(velocity.value_or(detector.cm_per_time_bin)),
          static_cast<float>(offset.value_or(0))};
}

std::vector<Layer> read_layers(const Group& group) {
  std::vector<float> values;
  group.dataset("radius").read(values, max_layers);
  std::vector<Layer> layers(values.size());
  for (const auto& [name, member] : layer_columns) {
    group.dataset(name).read(values, max_layers);
    if (values.size() != layers.size())
      throw Error("material/{} has {} entries, and material/radius {}", name, values.size(), layers.size());
    for (size_t i = 0; i < layers.size(); ++i) layers[i].*member = values[i];
  }
  return layers;
}

void read_part(const Group& root, const std::string& part, const Detector& detector, Calibration& into) {
  if (part == "gain") {
    into.gain = read_grid(root, "gain");
  } else if (part == "drift") {
    into.drift = read_drift(root.group(part), detector);
  } else if (part == "distortion") {
    const Group group = root.group(part);
    into.distortion = {read_grid(group, "shift"), number(group, "last_time")};
  } else if (part == "field") {
    const Group group = root.group(part);
    into.field = {read_grid(group, "b"), number(group, "max_r"), number(group, "max_z"),
                  number(group, "nominal_bz")};
  } else if (part == "material") {
    into.material = read_layers(root.group(part));
  } else {
    // Passing over a misspelt part would leave the detector uncalibrated without a word.
    throw Error("'{}' is not one of the parts gain, drift, distortion, field and material", part);
  }
}

Group open_checked(const std::string& path, const Detector& detector) {
  Group root = Group::open_file(path);
  if (root.text("format") != format_name) throw Error("its format attribute is not '{}'", format_name);
  if (const double version = root.required_number("version"); version != format_version)
    throw Error("it has format version {}, and this program reads version {}", version, format_version);
  if (const std::string named = root.text("detector").value_or(detector.name); named != detector.name)
    throw Error("it is for {}, not for {}", named, detector.name);
  return root;
}

}  // namespace

Calibration read_calibration(const std::vector<std::string>& paths, const Detector& detector) {
  Calibration calibration;
  std::map<std::string, std::string> given_by;
  for (const std::string& path : paths) {
    within(path, [&] {
      const Group root = open_checked(path, detector);
      for (const std::string& part : root.members()) {
        if (!given_by.emplace(part, path).second) throw Error("{} is also given by {}", part, given_by[part]);
        read_part(root, part, detector, calibration);
      }
      validate(calibration, detector);
    });
  }
  if (calibration.material) {
    std::stable_sort(calibration.material->begin(), calibration.material->end(),
                     [](const Layer& a, const Layer& b) { return a.radius < b.radius; });
  }
  return calibration;
}

void write_calibration(const OutputFile& output, const Calibration& calibration, const Detector& detector) {
  within(output.path(), [&] {
    const Group root = Group::create_file(output.working_path());
    root.set_text("format", format_name);
    root.set_number("version", format_version);
    root.set_text("detector", detector.name);
    if (const auto& gain = calibration.gain) root.write<float>("gain", gain->values, gain->shape);
    if (const auto& drift = calibration.drift) {
      const Group group = root.create_group("drift");
      group.set_number("cm_per_time_bin", drift->cm_per_time_bin);
      group.set_number("time_offset", drift->time_offset);
    }
    if (const auto& distortion = calibration.distortion) {
      const Group group = root.create_group("distortion");
      group.write<float>("shift", distortion->shift.values, distortion->shift.shape);
      group.set_number("last_time", distortion->last_time);
    }
    if (const auto& field = calibration.field) {
      const Group group = root.create_group("field");
      group.write<float>("b", field->b.values, field->b.shape);
      group.set_number("max_r", field->max_r);
      group.set_number("max_z", field->max_z);
      group.set_number("nominal_bz", field->nominal_bz);
    }
    if (const auto& layers = calibration.material) {
      const Group group = root.create_group("material");
      std::vector<float> values(layers->size());
      for (const auto& [name, member] : layer_columns) {
        for (size_t i = 0; i < values.size(); ++i) values[i] = (*layers)[i].*member;
        group.write<float>(name, values, {values.size()});
      }
    }
    root.flush();
  });
}

}  // namespace driftline::io
