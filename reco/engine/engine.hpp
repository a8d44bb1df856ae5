// The one engine, which `reco` and the library both use. It has a detector with all that belongs to it,
// completes a frame from a file or from columns, and runs the stage graph within a limit of memory. An Error
// names an option in backticks, as the library spells it.
#pragma once

#include <deque>

#include "core/input/columns.hpp"
#include "reco/graph/graph.hpp"

namespace driftline {

struct Setup {
  Detector detector;  ///< Without the calibrated drift velocity.
  Settings settings;
  Calibration calibration{};
  std::optional<Network> network{};
  PadMap pad_map{};
  policies::Tuning tuning{policies::built_for()};
  size_t max_memory = 0;  ///< Bytes; 0 for no limit.
  bool count_steps = false;
};

/// What the user says of a frame.
struct Stated {
  std::optional<float> bz{};
  std::optional<Readout> readout{};
  std::optional<int64_t> n_time_bins{};
  bool drop_strays = false;
};

/// Is told what was assumed or left out. Remarks of one kind differ only in their numbers.
using Remark = std::function<void(const std::string& kind, const std::string& text)>;

class Engine {
 public:
  /// Kokkos must be running for as long as the engine lives.
  explicit Engine(Setup setup);

  const Setup& setup() const { return setup_; }
  const Graph& graph() const { return graph_; }

  void change_settings(const Settings& settings);
  void change_network(Network network);
  void change_calibration(Calibration calibration);
  void change_tuning(const policies::Tuning& tuning);

  /// Throws an Error, which names what was asked for, unless the detector is a barrel.
  void need_barrel(const std::string& what) const;

  /// The stated field, or else the detector's usual one.
  float choose_field(std::optional<float> stated, const Remark& remark) const;

  /// For a validated frame that does not say. What is stated comes first, then the detector's description,
  /// and then what the times suggest.
  void choose_readout(Frame& frame, std::optional<Readout> stated, const Remark& remark) const;

  /// A frame that is ready to be run. It starts from the clusters or hits if there are any. It may refer to
  /// the columns of digits, clusters and straw hits.
  Frame take(NamedTables tables, const Stated& stated, const Remark& remark) const;

  /// As `Graph::run`. The faults of pages have their places in their files. Threads may run frames at once,
  /// each in a lane of its own.
  std::vector<StageTime> run(const Frame& input, const Wanted& wanted, Frame& output,
                             const Graph::Progress& progress = {}, size_t lane = 0);

  /// Makes the lanes that pay and that frames like those so far leave room for, and returns their number. One
  /// frame leaves a GPU idle wherever its kernels wait for a few long tracks, and another fills those gaps.
  /// They last until the setup changes.
  size_t open_lanes();

  /// Of all lanes.
  size_t peak_bytes() const;

 private:
  void close_lanes();
  std::optional<Frame> take_in_kernels(NamedTables tables, const Stated& stated) const;
  Frame copy_to_frame(const NamedTables& tables, bool drop_strays) const;

  void prepare(Graph& graph) const;

  Setup setup_;
  Graph graph_;
  std::deque<Graph> other_lanes_;
};

/// Tells of a frame's strays, if any were dropped.
void remark_on_strays(const Frame& frame, const Remark& remark);

}  // namespace driftline
