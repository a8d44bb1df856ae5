// Evaluates a dense network layer by layer, for a batch of samples. A layer is a product of its weights with
// the matrix of all samples, plus a bias. One thread makes a tile of 8 outputs for 8 samples with Kokkos
// Kernels' serial GEMM, so each number that it loads is used 8 times. It sums over the inputs in order, and
// shares no result with another thread. A leaky ReLU is applied in the same kernel. A GPU with matrix units
// has a quicker way for small networks (warp_network.cpp).
#include "clusterer/neural/dense.hpp"

#include <KokkosBatched_Gemm_Decl.hpp>
#include <KokkosBatched_Gemm_Serial_Impl.hpp>

namespace driftline::clusterer {
namespace {

int count_tiles(const DenseLayer& layer) { return (layer.n_out + Samples::tile - 1) / Samples::tile; }

/// The activations that act on one value and are not linear in pieces. The last is GELU.
KOKKOS_INLINE_FUNCTION float activate(Activation activation, float alpha, float x) {
  constexpr float root_half = 0.70710678F;
  switch (activation) {
    case Activation::elu: return x > 0 ? x : alpha * (math::exp(x) - 1);
    case Activation::sigmoid: return 1 / (1 + math::exp(-x));
    case Activation::tanh: return 1 - 2 / (1 + math::exp(2 * x));
    case Activation::softplus: return math::max(x, 0.0F) + math::log(1 + math::exp(-math::fabs(x)));
    default: return 0.5F * x * (1 + math::erf(x * root_half));
  }
}

/// A thread makes 8 x 8 results. The GEMM's sizes are constants, so they stay in registers.
struct MultiplyTile {
  static constexpr int tile = Samples::tile;
  Samples in, out;
  ConstSpan<TileFactors> weights;
  int n_in;
  float slope;  ///< Below zero. Any other activation has a kernel of its own.

  template <class T>
  using Matrix = Kokkos::View<T**, Kokkos::LayoutStride, Kokkos::AnonymousSpace, Kokkos::MemoryUnmanaged>;

  /// Adds what N inputs give.
  template <int N>
  KOKKOS_FORCEINLINE_FUNCTION static void add_product(const TileFactors* factors, const float* values,
                                                      float* sums) {
    // Copied whole, they come in wide loads.
    float own[N * tile];
    DRIFTLINE_UNROLL
    for (int k = 0; k < N; ++k) {
      const TileFactors whole = factors[k];
      DRIFTLINE_UNROLL
      for (int out = 0; out < tile; ++out) own[k * tile + out] = whole.of[out];
    }
    using Kokkos::LayoutStride;
    using Plain = KokkosBatched::Trans::NoTranspose;
    KokkosBatched::SerialGemm<Plain, Plain, KokkosBatched::Algo::Gemm::Unblocked>::invoke(
        1.0F, Matrix<const float>(own, LayoutStride(tile, 1, N, tile)),
        Matrix<const float>(values, LayoutStride(N, Samples::block, tile, Samples::spread)), 1.0F,
        Matrix<float>(sums, LayoutStride(tile, tile, tile, 1)));
  }

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const auto item = static_cast<uint32_t>(i / Samples::spread);
    const uint32_t n_tiles = out.width / tile;
    const auto first_value = static_cast<int>(item % n_tiles * tile);
    const uint32_t first_sample =
        item / n_tiles * Samples::block + static_cast<uint32_t>(i % Samples::spread);
    const TileFactors* own = &weights[int64_t{item % n_tiles} * (n_in + 1)];
    float sums[tile * tile];
    DRIFTLINE_UNROLL
    for (int k = 0; k < tile * tile; ++k) sums[k] = own->of[k / tile];

    // A few inputs at a time, so that a GPU has all their loads under way at once.
    constexpr int run = 4;
    const float* values = &in(first_sample, 0);
    int first = 0;
    for (; first + run <= n_in; first += run)
      add_product<run>(own + 1 + first, values + first * Samples::block, sums);
    for (; first < n_in; ++first) add_product<1>(own + 1 + first, values + first * Samples::block, sums);

    float* results = &out(first_sample, first_value);
    DRIFTLINE_UNROLL
    for (int k = 0; k < tile * tile; ++k)
      results[k * Samples::spread] = math::max(sums[k], 0.0F) + slope * math::min(sums[k], 0.0F);
  }
};

struct Activate {
  Span<float> values;
  Activation activation;
  float alpha;
  KOKKOS_FUNCTION void operator()(int64_t i) const { values[i] = activate(activation, alpha, values[i]); }
};

/// Turns each sample's values into probabilities. Taking off the highest keeps the exponentials finite.
struct Softmax {
  Samples samples;
  int width;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const auto sample = static_cast<uint32_t>(i);
    float highest = samples(sample, 0);
    for (int k = 1; k < width; ++k) highest = math::max(highest, samples(sample, k));
    float sum = 0;
    for (int k = 0; k < width; ++k) sum += samples(sample, k) = math::exp(samples(sample, k) - highest);
    for (int k = 0; k < width; ++k) samples(sample, k) /= sum;
  }
};

}  // namespace

DeviceNetwork::DeviceNetwork(const Exec& exec, Network network, Arena& arena) : network_(std::move(network)) {
  if (WarpNetwork::suits(network_)) in_warps_.emplace(exec, network_, arena);
  constexpr size_t tile = Samples::tile;
  for (const DenseLayer& layer : network_.layers) {
    const size_t n_in = layer.n_in;
    const size_t n_out = layer.n_out;
    std::vector<TileFactors> tiled(count_tiles(layer) * (n_in + 1));
    for (size_t out = 0; out < n_out; ++out) {
      TileFactors* own = &tiled[out / tile * (n_in + 1)];
      own[0].of[out % tile] = layer.bias[out];
      for (size_t in = 0; in < n_in; ++in) own[in + 1].of[out % tile] = layer.weights[in * n_out + out];
    }
    weights_.emplace_back(copy_to_device(exec, tiled, arena));
    exec.fence();
  }
}

int DeviceNetwork::footprint(Precision precision) const {
  if (precision == Precision::half) return network_.n_inputs + in_warps_->n_outputs();
  int sum = network_.n_inputs;
  for (const DenseLayer& layer : network_.layers) sum += count_tiles(layer) * Samples::tile;
  return sum;
}

Samples DeviceNetwork::multiply(const Exec& exec, size_t layer, const Samples& in, int64_t n,
                                Arena& arena) const {
  const DenseLayer& own = network_.layers[layer];
  const Samples out = take_samples(arena, n, count_tiles(own) * Samples::tile);
  const float slope = own.activation == Activation::leaky_relu ? own.alpha : 1;
  launch<Kernel::multiply>(exec, "clusterer::multiply",
                           Samples::count_blocks(n) * Samples::spread * count_tiles(own),
                           MultiplyTile{in, out, weights_[layer], own.n_in, slope});
  return out;
}

std::vector<Samples> DeviceNetwork::evaluate(const Exec& exec, const Samples& input, int64_t n,
                                             Precision precision, Arena& arena) const {
  const bool at_once = precision == Precision::half;
  std::vector<Samples> results =
      at_once ? in_warps_->evaluate(exec, input, n, arena) : std::vector<Samples>(network_.layers.size());
  for (size_t l = 0; l < results.size(); ++l) {
    const DenseLayer& layer = network_.layers[l];
    if (!at_once)
      results[l] =
          multiply(exec, l, layer.source == Network::input ? input : results[layer.source], n, arena);
    const Samples out = results[l];
    if (out.values.empty()) continue;
    if (layer.activation == Activation::softmax) {
      launch(exec, "clusterer::softmax", n, Softmax{out, layer.n_out});
    } else if (layer.activation != Activation::leaky_relu && layer.activation != Activation::none) {
      launch(exec, "clusterer::activate", out.values.size(),
             Activate{out.values, layer.activation, layer.alpha});
    }
  }
  std::vector<Samples> outputs(network_.outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = results[network_.outputs[i]];
  return outputs;
}

void append_samples(const Exec& exec, const Samples& samples, int64_t n, int width,
                    std::vector<float>& table) {
  std::vector<float> blocks;
  copy_to_host(exec, samples.values, blocks);
  exec.fence();
  const Samples on_host{{blocks.data(), samples.values.size()}, samples.width};
  for (uint32_t sample = 0; sample < n; ++sample) {
    for (int k = 0; k < width; ++k) table.push_back(on_host(sample, k));
  }
}

}  // namespace driftline::clusterer
