#include "core/tables/network.hpp"

#include <fmt/ranges.h>
#include "core/base/error.hpp"

namespace driftline {

int count_inputs(const NeuralSettings& settings) {
  constexpr int extras_of_o2 = 3;
  const float* window = settings.window.values;
  return static_cast<int>(window[0] * window[1] * window[2]) +
         (settings.layout == WindowLayout::o2 ? extras_of_o2 : int{n_extras});
}

void check_network(const Network& network, const NeuralSettings& settings) {
  if (network.n_inputs != count_inputs(settings)) {
    throw Error("the model takes {} inputs, but neural.window [{}] and neural.layout give {}",
                network.n_inputs, fmt::join(settings.window, ", "), count_inputs(settings));
  }
  if (network.outputs.size() != 2 && network.outputs.size() != 3) {
    throw Error(
        "the model has {} outputs; it needs a classifier, then a regressor of one cluster and perhaps one of "
        "two",
        network.outputs.size());
  }
  for (size_t k = 1; k < network.outputs.size(); ++k) {
    const int width = network.layers[network.outputs[k]].n_out;
    if (width != static_cast<int>(k) * n_regressed)
      throw Error("the model's output {} has {} values, but {} are expected", k + 1, width, k * n_regressed);
  }
}

}  // namespace driftline
