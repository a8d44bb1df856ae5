// Layer by layer, a network spends its time on writing values to memory and reading them back. Here a warp
// takes 16 samples through all layers, and only the input and the outputs are in memory. A layer is cut into
// products of 16 x 16 matrices: samples by inputs, times inputs by outputs. The units leave each thread just
// that part of a product which it must supply of the next left factor, so a hidden layer stays in the
// registers, and no thread needs another's. No sample's sums depend on the other samples.
//
// A team first copies the weights to scratch memory, as far as they fit, and its warps then take turns at the
// samples. From the cache, each load of weights would queue behind those of the input.
#include "clusterer/neural/warp_network.hpp"

#include <algorithm>

namespace driftline::clusterer {
namespace {

using policies::Fragment;
constexpr int warp = Fragment::warp, side = Fragment::side;

/// Of a layer's outputs. Each takes 12 of a thread's 128 registers, for its sums and for the layer before.
/// With the most some values spill to memory, so narrow networks have a kernel of their own.
constexpr int most_tiles = 8, few_tiles = 6;
/// Their biases must leave most of the scratch memory to the weights.
constexpr size_t most_layers = 16;
/// What Kokkos leaves to a team of the 48 KB that every card gives it.
constexpr size_t scratch_bytes = 47'600;

KOKKOS_INLINE_FUNCTION int tiles_for(int n) { return (n + side - 1) / side; }

bool feeds_others(const Network& network, int layer) {
  return std::any_of(network.layers.begin(), network.layers.end(),
                     [&](const DenseLayer& other) { return other.source == layer; });
}

struct FullFragment {
  float numbers[Fragment::size];
};

void append_weights(const DenseLayer& layer, std::vector<FullFragment>& all) {
  for (int first_in = 0; first_in < layer.n_in; first_in += side) {
    for (int first_out = 0; first_out < layer.n_out; first_out += side) {
      for (int thread = 0; thread < warp; ++thread) {
        FullFragment& own = all.emplace_back();
        for (int k = 0; k < Fragment::size; ++k) {
          const int in = first_in + Fragment::right_row(thread, k);
          const int out = first_out + Fragment::right_column(thread, k);
          if (in < layer.n_in && out < layer.n_out)
            own.numbers[k] = layer.weights[size_t{1} * in * layer.n_out + out];
        }
      }
    }
  }
}

struct RoundWeights {
  ConstSpan<FullFragment> full;
  Span<Fragment> halves;
  KOKKOS_FUNCTION void operator()(int64_t i) const { halves[i] = policies::to_half(full[i].numbers); }
};

/// The outputs of all layers, one after another.
struct Outputs {
  Span<float> values;
  int64_t n_samples;  ///< In whole blocks.

  KOKKOS_FORCEINLINE_FUNCTION Samples of(const WarpLayer& layer) const {
    return {values.part(layer.first_output * n_samples, layer.n_out * n_samples), layer.n_out};
  }
};

template <int MostTiles>
struct RunNetwork {
  using Sums = float[MostTiles][Fragment::size];

  Samples input;
  ConstSpan<WarpLayer> layers;
  ConstSpan<Fragment> weights;
  ConstSpan<float> biases;
  Outputs outputs;
  int n_teams;

  /// A team's copies.
  struct Near {
    const WarpLayer* layers;
    const float* biases;
    const Fragment* weights;
    int n_weights;
  };

  template <class T>
  KOKKOS_FORCEINLINE_FUNCTION static const T* copy_near(const Team& team, Span<const T> from, char*& room) {
    auto* to = reinterpret_cast<T*>(room + (0 - reinterpret_cast<uintptr_t>(room)) % alignof(Fragment));
    for (int i = team.rank(); i < from.size(); i += team.size()) to[i] = from[i];
    room = reinterpret_cast<char*>(to + from.size());
    return to;
  }

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    char* room = team.scratch<char>(scratch_bytes);
    const char* end = room + scratch_bytes - alignof(Fragment);
    Near near{copy_near(team, layers, room), copy_near(team, biases, room), nullptr, 0};
    near.n_weights = static_cast<int>(math::min(weights.size(), (end - room) / int64_t{sizeof(Fragment)}));
    near.weights = copy_near(team, weights.part(0, near.n_weights), room);
    team.barrier();
    const int thread = team.rank() % warp;
    const int n_warps = math::max(team.size() / warp, 1);
    for (uint32_t first = (team.item() * n_warps + team.rank() / warp) * side; first < outputs.n_samples;
         first += n_teams * n_warps * side)
      run(near, thread, first + 2 * Fragment::row(thread, 0));
  }

  /// A thread's numbers lie in pairs of columns, and in two rows, which stand for neighbouring samples.
  struct alignas(8) Two {
    float first, second;
  };

  KOKKOS_FORCEINLINE_FUNCTION Fragment read_input(const float* own, int thread, int tile) const {
    Fragment read;
    DRIFTLINE_UNROLL
    for (int k = 0; k < Fragment::size; k += 4) {
      const int pair = math::min((tile * side + Fragment::column(thread, k)) / 2, input.width - 1);
      const Two two = *reinterpret_cast<const Two*>(own + ptrdiff_t{pair} * Samples::block);
      read.pairs[k / 2] = same_bits<uint32_t>(two.first);
      read.pairs[k / 2 + 1] = same_bits<uint32_t>(two.second);
    }
    return read;
  }

  /// Adds what one tile of inputs gives to all outputs.
  KOKKOS_FORCEINLINE_FUNCTION void add_inputs(const Near& near, const WarpLayer& layer, int thread,
                                              int in_tile, const Fragment& values, Sums& sums) const {
    const int n_tiles = tiles_for(layer.n_out);
    const int start = layer.first_weight + in_tile * n_tiles * warp;
    const Fragment* from =
        (start + n_tiles * warp <= near.n_weights ? near.weights : weights.data()) + start + thread;
    Fragment own[MostTiles / 2];
    DRIFTLINE_UNROLL
    for (int first = 0; first < MostTiles; first += MostTiles / 2) {
      if (first >= n_tiles) continue;
      // Several loads come first, so that they wait together.
      DRIFTLINE_UNROLL
      for (int k = 0; k < MostTiles / 2; ++k) {
        if (first + k < n_tiles) own[k] = from[int64_t{first + k} * warp];
      }
      DRIFTLINE_UNROLL
      for (int k = 0; k < MostTiles / 2; ++k) {
        if (first + k < n_tiles) policies::add_matrix_product(values, own[k], sums[first + k]);
      }
    }
  }

  /// For a thread's two samples.
  KOKKOS_FORCEINLINE_FUNCTION void run(const Near& near, int thread, uint32_t sample) const {
    Fragment hidden[MostTiles]{};
    for (int l = 0; l < layers.size(); ++l) {
      const WarpLayer layer = near.layers[l];
      const int n_tiles = tiles_for(layer.n_out);
      Sums sums;
      DRIFTLINE_UNROLL
      for (int tile = 0; tile < MostTiles; ++tile) {
        DRIFTLINE_UNROLL
        for (int k = 0; k < Fragment::size; ++k)
          sums[tile][k] =
              tile < n_tiles ? near.biases[layer.first_bias + tile * side + Fragment::column(thread, k)] : 0;
      }
      if (layer.reads_input) {
        constexpr int at_once = 5;  // Tiles, so that their loads wait together.
        for (int first = 0; first < tiles_for(layer.n_in); first += at_once) {
          Fragment values[at_once];
          DRIFTLINE_UNROLL
          for (int k = 0; k < at_once; ++k) values[k] = read_input(&input(sample, 0), thread, first + k);
          DRIFTLINE_UNROLL
          for (int k = 0; k < at_once; ++k) {
            if (first + k < tiles_for(layer.n_in))
              add_inputs(near, layer, thread, first + k, values[k], sums);
          }
        }
      } else {
        DRIFTLINE_UNROLL
        for (int tile = 0; tile < MostTiles; ++tile) {
          if (tile < tiles_for(layer.n_in)) add_inputs(near, layer, thread, tile, hidden[tile], sums);
        }
      }
      DRIFTLINE_UNROLL
      for (int tile = 0; tile < MostTiles; ++tile) {
        if (tile >= n_tiles) continue;
        DRIFTLINE_UNROLL
        for (float& sum : sums[tile]) sum = fmaxf(sum, layer.slope * sum);
        if (layer.feeds_others) hidden[tile] = policies::to_half(sums[tile]);
        if (layer.first_output >= 0) write_output(layer, sample, thread, tile, sums[tile]);
      }
    }
  }

  KOKKOS_FORCEINLINE_FUNCTION void write_output(const WarpLayer& layer, uint32_t sample, int thread, int tile,
                                                const float (&sums)[Fragment::size]) const {
    DRIFTLINE_UNROLL
    for (int k = 0; k < Fragment::size; ++k) {
      const int value = tile * side + Fragment::column(thread, k);
      if (Fragment::row(0, k) == 0 && value < layer.n_out)
        *reinterpret_cast<Two*>(&outputs.of(layer)(sample, value)) = {sums[k], sums[k + 2]};
    }
  }
};

}  // namespace

bool WarpNetwork::suits(const Network& network) {
  // Half precision ends at 65504. With inputs near 1, trained weights below this keep the values far from it.
  constexpr float largest_weight = 100;
  const auto is_moderate = [](float weight) { return std::fabs(weight) < largest_weight; };
  int hidden = Network::input;
  for (int l = 0; l < static_cast<int>(network.layers.size()); ++l) {
    const DenseLayer& layer = network.layers[l];
    if (layer.n_out > most_tiles * side || (layer.source != Network::input && layer.source != hidden) ||
        !std::all_of(layer.weights.begin(), layer.weights.end(), is_moderate) ||
        !std::all_of(layer.bias.begin(), layer.bias.end(), is_moderate))
      return false;
    if (layer.activation == Activation::leaky_relu && layer.alpha > 1) return false;
    if (!feeds_others(network, l)) continue;
    if (layer.activation != Activation::none && layer.activation != Activation::leaky_relu) return false;
    hidden = l;
  }
  return policies::has_matrix_units && network.layers.size() <= most_layers;
}

WarpNetwork::WarpNetwork(const Exec& exec, const Network& network, Arena& arena)
    : layers_(network.layers.size()) {
  std::vector<FullFragment> weights;
  std::vector<float> biases;
  // The first layer comes last. If it does not all fit in scratch memory, it waits for the input anyway.
  for (int l = static_cast<int>(layers_.size()) - 1; l >= 0; --l) {
    const DenseLayer& layer = network.layers[l];
    const bool is_output = std::count(network.outputs.begin(), network.outputs.end(), l) > 0;
    layers_[l] = {static_cast<int>(weights.size()),
                  static_cast<int>(biases.size()),
                  layer.n_in,
                  layer.n_out,
                  layer.activation == Activation::leaky_relu ? layer.alpha : 1,
                  layer.source == Network::input,
                  feeds_others(network, l),
                  is_output ? n_outputs_ : -1};
    n_outputs_ += is_output ? layer.n_out : 0;
    append_weights(layer, weights);
    biases.insert(biases.end(), layer.bias.begin(), layer.bias.end());
    biases.resize(size_t{side} * tiles_for(static_cast<int>(biases.size())));
  }
  const RoundWeights round{copy_to_device(exec, weights, arena),
                           arena.take<Fragment>(static_cast<int64_t>(weights.size()))};
  launch(exec, "clusterer::round_weights", round.full.size(), round);
  weights_ = round.halves;
  biases_ = copy_to_device(exec, biases, arena);
  on_device_ = copy_to_device(exec, layers_, arena);
  exec.fence();
}

std::vector<Samples> WarpNetwork::evaluate(const Exec& exec, const Samples& input, int64_t n,
                                           Arena& arena) const {
  const int64_t n_samples = Samples::count_blocks(n) * Samples::block;
  const Outputs outputs{arena.take<float>(n_samples * n_outputs_), n_samples};
  // All run at once. One team more would take as long again.
  const int n_teams = exec.width() * policies::Shape<Kernel::multiply>::launch.min_teams;
  const auto run = [&](const auto& kernel) {
    launch_teams<Kernel::multiply>(exec, "clusterer::run_network", n_teams, scratch_bytes, kernel);
  };
  if (std::all_of(layers_.begin(), layers_.end(),
                  [](const WarpLayer& layer) { return tiles_for(layer.n_out) <= few_tiles; })) {
    run(RunNetwork<few_tiles>{input, on_device_, weights_, biases_, outputs, n_teams});
  } else {
    run(RunNetwork<most_tiles>{input, on_device_, weights_, biases_, outputs, n_teams});
  }
  std::vector<Samples> results(layers_.size());
  for (size_t l = 0; l < layers_.size(); ++l) {
    if (layers_[l].first_output >= 0) results[l] = outputs.of(layers_[l]);
  }
  return results;
}

}  // namespace driftline::clusterer
