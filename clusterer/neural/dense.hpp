// A dense network on the device, evaluated for many samples at once.
#pragma once

#include <optional>

#include "clusterer/neural/warp_network.hpp"

namespace driftline::clusterer {

/// One input's weights, or the bias, for a tile of outputs.
struct alignas(16) TileFactors {
  float of[Samples::tile];
};

class DeviceNetwork {
 public:
  /// Regroups the weights by tiles of outputs, and copies them into the arena. Waits for the copies.
  DeviceNetwork(const Exec& exec, Network network, Arena& arena);

  const Network& description() const { return network_; }

  /// That is half where a WarpNetwork suits.
  Precision quickest_precision() const { return in_warps_ ? Precision::half : Precision::single; }

  /// The most values that a sample takes up on its way, with its input.
  int footprint(Precision precision) const;

  /// Each of the network's outputs, for the first n samples. Their whole last block must have been written.
  std::vector<Samples> evaluate(const Exec& exec, const Samples& input, int64_t n, Precision precision,
                                Arena& arena) const;

 private:
  Samples multiply(const Exec& exec, size_t layer, const Samples& in, int64_t n, Arena& arena) const;

  Network network_;
  /// For each tile of a layer's outputs: its bias, then by input.
  std::vector<ConstSpan<TileFactors>> weights_;
  std::optional<WarpNetwork> in_warps_;
};

/// The first `width` values of n samples, added to a host table by sample. Waits.
void append_samples(const Exec& exec, const Samples& samples, int64_t n, int width,
                    std::vector<float>& table);

}  // namespace driftline::clusterer
