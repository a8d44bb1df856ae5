// What the neural cluster finder is trained on (docs/neural.md).
#pragma once

#include "core/tables/network.hpp"
#include "io/files/output_file.hpp"
#include "io/hdf5/hdf5.hpp"

namespace driftline::io {

class TrainingWriter {
 public:
  TrainingWriter(const std::string& path, const Detector& detector, const Settings& settings);

  void write(const std::string& name, const Windows& windows, const Answers& truth);
  void commit(Sync how);

 private:
  OutputFile output_;
  std::optional<Group> root_;
};

}  // namespace driftline::io
