// A file as the input of an engine (docs/library.md).
#pragma once

#include <cstdint>
#include <driftline/detector.hpp>
#include <optional>

namespace driftline::api {

/// What the file does not say, or what is to replace it.
struct FileOptions {
  std::optional<Detector> detector;
  std::string tube_map;
  std::optional<double> bz;
  std::optional<Readout> readout;
  std::optional<uint32_t> first_orbit;
  std::string start;                        ///< "digits", "clusters", or empty for the earliest table.
  std::vector<std::string> columns, where;  ///< For a CSV file, such as "x=posX" and "layer>3".
  bool drop_strays = false;
};

/// An event file, a CSV file, ALICE's raw pages, an O2 dump or a .dlz file.
class File {
 public:
  explicit File(const std::string& path, const FileOptions& options = {});

  /// The one of the options, or else the one that the file names.
  Detector detector() const;

  /// Their names, for `Engine::prepare`.
  const std::vector<std::string>& frames() const;

 private:
  friend class Engine;
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace driftline::api
