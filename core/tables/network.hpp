// The neural cluster finder's network, and what goes into it (docs/neural.md).
#pragma once

#include <cstdint>
#include <vector>

#include "core/detector/settings.hpp"

namespace driftline {

enum class Activation { none, leaky_relu, elu, sigmoid, tanh, softplus, gelu, softmax };

struct DenseLayer {
  int source;  ///< The earlier layer that feeds it, or `Network::input`.
  int n_in, n_out;
  std::vector<float> weights;  ///< By input, then by output.
  std::vector<float> bias;
  Activation activation = Activation::none;
  float alpha = 0;  ///< The factor below zero of `leaky_relu` and `elu`.
};

/// A tree of dense layers on one input.
struct Network {
  static constexpr int input = -1;
  static constexpr int max_width = 4096, max_layers = 64, max_weights = 1 << 22;

  int n_inputs = 0;
  std::vector<DenseLayer> layers;
  std::vector<int> outputs;  ///< The layers of the classifier, of one cluster and, if there is one, of two.
};

/// A regressor gives these for each cluster. That of two gives the first of both, then the second of both.
enum Regressed { pad_offset, time_offset, pad_width, time_width, charge_ratio, n_regressed };

/// In Driftline's layout these follow the window's cells. The first are what the moments make of the peak.
enum Extra { split_in_pad = n_regressed, split_in_time, peak_height, row_place, pad_place, n_extras };

/// No centre lies further than this from its peak, in pads and in time bins.
inline constexpr int farthest_centre = 3;

/// Each peak's input to the network, for training it.
struct Windows {
  struct Peak {
    uint32_t time;
    uint16_t pad, adc;
    uint8_t sector, row;
  };
  std::vector<Peak> peaks;
  int n_inputs = 0;
  std::vector<float> inputs;                ///< By peak.
  std::vector<std::vector<float>> outputs;  ///< Each of the network's by peak, if there is a network.
};

/// What the network should say of each peak. The regressors' values are 0 for a cluster that is not there.
struct Answers {
  std::vector<uint8_t> count;
  std::vector<float> one, two;  ///< By peak.
};

int count_inputs(const NeuralSettings& settings);

/// Throws an Error unless the network takes such windows, and gives what the finder needs.
void check_network(const Network& network, const NeuralSettings& settings);

}  // namespace driftline
