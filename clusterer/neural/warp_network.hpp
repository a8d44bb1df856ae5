// A whole small network in one kernel, on a GPU's matrix units and in half precision.
#pragma once

#include "clusterer/neural/samples.hpp"
#include "core/tables/network.hpp"
#include "policies/matrix_units.hpp"

namespace driftline::clusterer {

/// A layer as a warp takes it, filled up with zeros to whole tiles of 16 inputs and outputs.
struct WarpLayer {
  int first_weight, first_bias;  ///< Its weights are by tile of inputs, by tile of outputs, and by thread.
  int n_in, n_out;
  float slope;  ///< Of the activation, below zero. It is at most 1.
  bool reads_input, feeds_others;
  int first_output;  ///< Its place among all layers' outputs; negative if it gives none.
};

class WarpNetwork {
 public:
  /// Whether the device has such units, and the network suits a warp's registers and half precision.
  static bool suits(const Network& network);

  /// Waits for the copies.
  WarpNetwork(const Exec& exec, const Network& network, Arena& arena);

  /// Of all layers together.
  int n_outputs() const { return n_outputs_; }

  /// Each layer's values for the first n samples, but empty unless it is an output. The input is in half
  /// precision. No activation is applied but a leaky ReLU.
  std::vector<Samples> evaluate(const Exec& exec, const Samples& input, int64_t n, Arena& arena) const;

 private:
  std::vector<WarpLayer> layers_;
  ConstSpan<WarpLayer> on_device_;
  ConstSpan<policies::Fragment> weights_;
  ConstSpan<float> biases_;
  int n_outputs_ = 0;
};

}  // namespace driftline::clusterer
