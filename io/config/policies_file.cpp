#include "io/config/policies_file.hpp"

#include <algorithm>

#include "io/config/toml_values.hpp"

namespace driftline::io {
namespace {

using policies::traits_table;
using policies::Tuning;

constexpr size_t megabyte = 1'000'000;
constexpr int most_group_mb = 100'000, most_frames_in_flight = 8;

const char* name_of(const Tuning& tuning) {
  return policies::architecture_names[static_cast<size_t>(tuning.architecture)];
}

int whole_value(const std::string& key, const TomlValue& value, int least, int most) {
  const double* number = std::get_if<double>(&value);
  if (number == nullptr || !(*number >= least && *number <= most) || *number != static_cast<int>(*number))
    throw Error("{} must be a whole number from {} to {}", key, least, most);
  return static_cast<int>(*number);
}

void choose(const std::string& key, const TomlValue& value, const char* yes, const char* no, bool& choice) {
  const std::string* word = std::get_if<std::string>(&value);
  if (word == nullptr || (lower_case(*word) != yes && lower_case(*word) != no))
    throw Error(R"({} must be "{}" or "{}")", key, yes, no);
  choice = lower_case(*word) == yes;
}

void set(const std::string& key, const TomlValue& value, Tuning& tuning) {
  if (key == "architecture") {
    const std::string* name = std::get_if<std::string>(&value);
    if (name == nullptr || lower_case(*name) != lower_case(name_of(tuning)))
      throw Error("it is for another architecture: this build is for {}", name_of(tuning));
    return;
  }
  if (key == "follow_rows") {
    tuning.follow_rows = whole_value(key, value, least_follow_rows, most_follow_rows);
    return;
  }
  if (key == "group_mb") {
    tuning.group_bytes = megabyte * whole_value(key, value, 0, most_group_mb);
    return;
  }
  if (key == "frames_in_flight" && tuning.architecture != policies::Architecture::cpu) {
    tuning.frames_in_flight = whole_value(key, value, 1, most_frames_in_flight);
    return;
  }
  if (key == "straw_tubes") return choose(key, value, "raster", "shared", tuning.straws.raster);
  if (key == "straw_skewlets") return choose(key, value, "binned", "all", tuning.straws.binned);
  const Tuning built(tuning.architecture);
  for (size_t k = 0; k < policies::n_kernels; ++k) {
    const std::string name = traits_table[k].name;
    if (key == "chunk." + name && has_chunk(built, k)) {
      tuning.launches[k].chunk = whole_value(key, value, 1, most_chunk);
      return;
    }
    if (key == "team_size." + name && has_team_size(built, k)) {
      const int size = whole_value(key, value, least_gpu_team, most_gpu_team);
      if ((size & (size - 1)) != 0) throw Error("{} must be a power of two", key);
      // The file may be from a build with a higher bound.
      tuning.launches[k].team_size = std::min(size, built.launches[k].team_size);
      return;
    }
  }
  throw Error("this build has no parameter '{}'; 'reco policies' lists them", key);
}

}  // namespace

std::string to_toml(const Tuning& tuning) {
  const bool host = tuning.architecture == policies::Architecture::cpu;
  std::string text = fmt::format(
      "architecture = \"{}\"  # A thread steps {} at once.\n\n"
      "# Tracklets are packed anew after this many rows; {} takes each from start to finish.\nfollow_rows = "
      "{}\n\n"
      "# How a straw candidate finds its hits: raster or shared, and binned or all.\n"
      "straw_tubes = \"{}\"\nstraw_skewlets = \"{}\"\n\n"
      "# Pages are decoded in groups of sectors, each of about this size; 0 takes all at "
      "once.\ngroup_mb = {}\n\n{}{}\n",
      name_of(tuning),
      policies::lanes_built_for() == 1 ? "1 track" : fmt::format("{} tracks", policies::lanes_built_for()),
      most_follow_rows, tuning.follow_rows, tuning.straws.raster ? "raster" : "shared",
      tuning.straws.binned ? "binned" : "all", tuning.group_bytes / megabyte,
      host ? "" : fmt::format("frames_in_flight = {}\n\n", tuning.frames_in_flight),
      host ? "# The work items that a thread takes at a time.\n[chunk]"
           : "# The threads of a team, with the launch bounds that it was compiled for.\n[team_size]");
  const Tuning built(tuning.architecture);
  for (size_t k = 0; k < policies::n_kernels; ++k) {
    const char* name = traits_table[k].name;
    const std::string bounds =
        fmt::format("bounds <{}, {}>", built.launches[k].team_size, built.launches[k].min_teams);
    text += has_chunk(tuning, k) ? fmt::format("{} = {}\n", name, tuning.launches[k].chunk)
            : has_team_size(tuning, k)
                ? fmt::format("{} = {}  # {}\n", name, tuning.launches[k].team_size, bounds)
                : fmt::format("# {}: {}\n", name, host ? "split evenly" : "no teams; " + bounds);
  }
  return text;
}

Tuning read_policies(const std::string& path) {
  Tuning tuning(policies::built_for());
  each_toml_value_in_file(path,
                          [&](const std::string& key, const TomlValue& value) { set(key, value, tuning); });
  return tuning;
}

}  // namespace driftline::io
