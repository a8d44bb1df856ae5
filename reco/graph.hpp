// The stage graph. Each stage declares the tables that it reads and the one that it writes; given the
// tables at hand and those wanted, the graph runs the stages between and owns all their memory.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/calibration.hpp"
#include "core/frame.hpp"
#include "core/settings.hpp"

namespace driftline {

/// The tables that are wanted in host memory.
struct Wanted {
  bool clusters = true, tracks = true;
  bool digits = false;
  bool compressed = false;
  bool round = false, reject = false;  ///< How they are compressed.
};

struct StageTime {
  std::string name;
  double ms;
};

class Graph {
 public:
  /// Kokkos must be running for as long as the graph lives. The calibration must have been validated.
  Graph(const Detector& detector, const Settings& settings, const Calibration& calibration = {});
  ~Graph();
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;

  void change_settings(const Settings& settings);

  /// Is told each stage's name as it starts, and the fraction of the stages that are done.
  using Progress = std::function<void(const char* stage, double done)>;

  /// Starts from the earliest table of a validated `input`. Puts those of the wanted tables that it had to
  /// make into `output`, whose memory it reuses, along with the faults of any pages. Compression follows
  /// the tracks that it finds or, if it starts from clusters and has no reason to find any, the input's.
  std::vector<StageTime> run(const Frame& input, const Wanted& wanted, Frame& output,
                             const Progress& progress = {});

  /// The most device memory held so far. On a CPU that leaves out the input and output tables.
  size_t peak_bytes() const;

  /// How often device memory has been allocated.
  int allocations() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace driftline
