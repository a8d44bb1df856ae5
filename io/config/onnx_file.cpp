// Every operator is folded into a dense layer: its weights, its bias or its activation.
#include "io/config/onnx_file.hpp"

#include <onnx.pb.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>

#include <fmt/ranges.h>
#include "io/files/input_file.hpp"

namespace driftline::io {
namespace {

constexpr size_t max_model_bytes = 32 << 20;

struct Tensor {
  std::vector<int64_t> shape;
  std::vector<float> values;
};

/// PyTorch puts large tensors into a file beside the model.
std::string external_bytes(const onnx::TensorProto& tensor, const std::filesystem::path& folder,
                           size_t size) {
  std::map<std::string, std::string> entries;
  for (const auto& entry : tensor.external_data()) entries[entry.key()] = entry.value();
  const std::filesystem::path name = entries["location"];
  if (name != name.filename()) throw Error("it is in '{}', which is not beside the model", name.string());
  const Bytes bytes = within(name.string(), [&] {
    return read_file(folder / name, std::strtoull(entries["offset"].c_str(), nullptr, 10), size);
  });
  return {bytes.begin(), bytes.end()};
}

Tensor read_tensor(const onnx::TensorProto& stored, const std::filesystem::path& folder) {
  if (stored.data_type() != onnx::TensorProto::FLOAT)
    throw Error("it is of type {}, and only FLOAT is read",
                onnx::TensorProto::DataType_Name(stored.data_type()));
  Tensor tensor{{stored.dims().begin(), stored.dims().end()},
                {stored.float_data().begin(), stored.float_data().end()}};
  size_t size = 1;
  for (const int64_t length : tensor.shape) {
    size *= length;
    if (length < 1 || length > Network::max_width || size > Network::max_weights)
      throw Error("its shape is [{}]; a layer has 1 to {} values", fmt::join(tensor.shape, ", "),
                  Network::max_width);
  }
  if (tensor.values.empty()) {
    const std::string bytes = stored.data_location() == onnx::TensorProto::EXTERNAL
                                  ? external_bytes(stored, folder, size * sizeof(float))
                                  : stored.raw_data();
    tensor.values.resize(bytes.size() / sizeof(float));
    std::copy_n(bytes.data(), tensor.values.size() * sizeof(float),
                reinterpret_cast<char*>(tensor.values.data()));
  }
  if (tensor.values.size() != size)
    throw Error("it has {} values, but its shape calls for {}", tensor.values.size(), size);
  return tensor;
}

const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, const std::string& name) {
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name() == name) return &attribute;
  }
  return nullptr;
}

float number(const onnx::NodeProto& node, const std::string& name, float usual) {
  const onnx::AttributeProto* found = find_attribute(node, name);
  return found == nullptr ? usual : found->has_i() ? static_cast<float>(found->i()) : found->f();
}

/// Adds one graph's layers to a network.
class GraphReader {
 public:
  GraphReader(const onnx::GraphProto& graph, std::filesystem::path folder, Network& network)
      : graph_(graph), folder_(std::move(folder)), network_(network) {}

  void read() {
    for (const onnx::TensorProto& tensor : graph_.initializer()) constants_[tensor.name()] = &tensor;
    read_input();
    for (const onnx::NodeProto& node : graph_.node()) {
      for (const std::string& input : node.input()) ++uses_[input];
    }
    for (const onnx::ValueInfoProto& output : graph_.output()) ++uses_[output.name()];
    for (const onnx::NodeProto& node : graph_.node())
      within(fmt::format("{} '{}'", node.op_type(), node.name()), [&] { read_node(node); });
    for (const onnx::ValueInfoProto& output : graph_.output()) {
      if (layer_of(output.name()) == Network::input)
        throw Error("its output '{}' is its input", output.name());
      network_.outputs.push_back(layer_of(output.name()));
    }
  }

 private:
  void read_input() {
    for (const onnx::ValueInfoProto& input : graph_.input()) {
      if (constants_.count(input.name()) > 0) continue;
      const auto& shape = input.type().tensor_type().shape().dim();
      const int64_t width = shape.size() == 2 ? shape[1].dim_value() : 0;
      if (!layers_.empty() || width < 1 || width > Network::max_width)
        throw Error("it must have one input, of the shape [batch, 1 to {}]", Network::max_width);
      if (network_.n_inputs != 0 && network_.n_inputs != width)
        throw Error("it takes {} inputs, and the model before it {}", width, network_.n_inputs);
      network_.n_inputs = static_cast<int>(width);
      layers_[input.name()] = Network::input;
    }
  }

  int layer_of(const std::string& value) const {
    if (layers_.count(value) == 0) throw Error("'{}' does not come from the input", value);
    return layers_.at(value);
  }
  int width_of(int layer) const {
    return layer == Network::input ? network_.n_inputs : network_.layers[layer].n_out;
  }

  Tensor constant(const onnx::NodeProto& node, int input) const {
    if (input >= node.input_size() || constants_.count(node.input(input)) == 0)
      throw Error("its input {} must be a constant", input + 1);
    return within(node.input(input), [&] { return read_tensor(*constants_.at(node.input(input)), folder_); });
  }

  /// A constant with a value for each of a layer's outputs.
  std::vector<float> for_each_output(const onnx::NodeProto& node, int input, size_t width) const {
    Tensor tensor = constant(node, input);
    if (tensor.values.size() == 1) tensor.values.resize(width, tensor.values[0]);
    if (tensor.values.size() != width)
      throw Error("it has {} constants for {} values", tensor.values.size(), width);
    return tensor.values;
  }

  DenseLayer& add_layer(const onnx::NodeProto& node, int source, int n_out) {
    size_t n_weights = size_t{1} * width_of(source) * n_out;
    for (const DenseLayer& layer : network_.layers) n_weights += layer.weights.size();
    if (network_.layers.size() == Network::max_layers || n_weights > Network::max_weights)
      throw Error("a model has at most {} layers and {} weights", Network::max_layers, Network::max_weights);
    layers_[node.output(0)] = static_cast<int>(network_.layers.size());
    return network_.layers.emplace_back(DenseLayer{source, width_of(source), n_out,
                                                   std::vector<float>(size_t{1} * width_of(source) * n_out),
                                                   std::vector<float>(n_out)});
  }

  /// The layer that gives a value, if nothing else needs that and it is still linear. Otherwise a copying
  /// one.
  DenseLayer& open_layer(const onnx::NodeProto& node, const std::string& value) {
    const int source = layer_of(value);
    if (source != Network::input && uses_[value] == 1 &&
        network_.layers[source].activation == Activation::none) {
      layers_[node.output(0)] = source;
      return network_.layers[source];
    }
    DenseLayer& layer = add_layer(node, source, width_of(source));
    for (size_t i = 0; i < layer.bias.size(); ++i) layer.weights[i * (layer.n_out + 1)] = 1;
    return layer;
  }

  void multiply(const onnx::NodeProto& node) {
    const int source = layer_of(node.input(0));
    const Tensor matrix = constant(node, 1);
    const bool turned = number(node, "transB", 0) != 0;
    if (matrix.shape.size() != 2 || matrix.shape[turned ? 1 : 0] != width_of(source) ||
        number(node, "transA", 0) != 0)
      throw Error("its matrix [{}] does not fit rows of {} values", fmt::join(matrix.shape, ", "),
                  width_of(source));
    DenseLayer& layer = add_layer(node, source, static_cast<int>(matrix.shape[turned ? 0 : 1]));
    const size_t n_out = layer.n_out;
    const float factor = number(node, "alpha", 1);
    for (size_t k = 0; k < layer.weights.size(); ++k)
      layer.weights[k] = factor * matrix.values[turned ? k % n_out * layer.n_in + k / n_out : k];
    if (node.input_size() > 2 && !node.input(2).empty()) layer.bias = for_each_output(node, 2, n_out);
    for (float& bias : layer.bias) bias *= number(node, "beta", 1);
  }

  /// Add, Sub, Mul and Div with a constant, and BatchNormalization.
  void scale_and_shift(const onnx::NodeProto& node) {
    const std::string& op = node.op_type();
    const bool swapped =
        (op == "Add" || op == "Mul") && node.input_size() > 1 && constants_.count(node.input(0)) > 0;
    DenseLayer& layer = open_layer(node, node.input(swapped ? 1 : 0));
    const size_t n = layer.n_out;
    const std::vector<float> given = for_each_output(node, swapped ? 0 : 1, n);
    std::vector<float> scale(n, 1);
    std::vector<float> shift(n, 0);
    if (op == "BatchNormalization") {
      shift = for_each_output(node, 2, n);
      const std::vector<float> mean = for_each_output(node, 3, n);
      const std::vector<float> variance = for_each_output(node, 4, n);
      for (size_t i = 0; i < n; ++i) {
        scale[i] = given[i] / std::sqrt(variance[i] + number(node, "epsilon", 1e-5F));
        shift[i] -= scale[i] * mean[i];
      }
    } else if (op == "Add" || op == "Sub") {
      for (size_t i = 0; i < n; ++i) shift[i] = op == "Add" ? given[i] : -given[i];
    } else {
      for (size_t i = 0; i < n; ++i) scale[i] = op == "Mul" ? given[i] : 1 / given[i];
    }
    for (size_t k = 0; k < layer.weights.size(); ++k) layer.weights[k] *= scale[k % n];
    for (size_t i = 0; i < n; ++i) layer.bias[i] = layer.bias[i] * scale[i] + shift[i];
  }

  void read_node(const onnx::NodeProto& node) {
    static const std::map<std::string, std::pair<Activation, float>> activations{
        {"Relu", {Activation::leaky_relu, 0}}, {"LeakyRelu", {Activation::leaky_relu, 0.01F}},
        {"Elu", {Activation::elu, 1}},         {"Sigmoid", {Activation::sigmoid, 0}},
        {"Tanh", {Activation::tanh, 0}},       {"Softplus", {Activation::softplus, 0}},
        {"Gelu", {Activation::gelu, 0}},       {"Softmax", {Activation::softmax, 0}}};
    const std::string& op = node.op_type();
    const auto is = [&](std::initializer_list<const char*> names) {
      return std::count(names.begin(), names.end(), op) > 0;
    };
    if (node.output_size() == 0 || (node.input_size() == 0 && op != "Constant"))
      throw Error("it lacks an input or an output");
    if (std::fabs(number(node, "axis", 1)) != 1) throw Error("only its axis 1 is supported");
    if (const auto* form = find_attribute(node, "approximate"); form != nullptr && form->s() != "none")
      throw Error("only its exact form is supported");

    if (const auto* value = find_attribute(node, "value"); op == "Constant" && value != nullptr) {
      constants_[node.output(0)] = &value->t();
    } else if (op == "Identity" && constants_.count(node.input(0)) > 0) {
      constants_[node.output(0)] = constants_.at(node.input(0));
    } else if (is({"Identity", "Flatten", "Dropout"})) {
      layers_[node.output(0)] = layer_of(node.input(0));
      uses_[node.output(0)] += uses_[node.input(0)] - 1;
    } else if (is({"Gemm", "MatMul"})) {
      multiply(node);
    } else if (is({"Add", "Sub", "Mul", "Div", "BatchNormalization"})) {
      scale_and_shift(node);
    } else if (activations.count(op) > 0) {
      DenseLayer& layer = open_layer(node, node.input(0));
      layer.activation = activations.at(op).first;
      layer.alpha = number(node, "alpha", activations.at(op).second);
    } else {
      throw Error("the operator {} is not supported; a model is dense layers and their activations", op);
    }
  }

  const onnx::GraphProto& graph_;
  std::filesystem::path folder_;
  Network& network_;
  std::map<std::string, const onnx::TensorProto*> constants_;
  std::map<std::string, int> layers_, uses_;  ///< By the name of a value.
};

void add_model(const void* bytes, size_t size, const std::filesystem::path& folder, Network& network) {
  if (size > max_model_bytes) throw Error("it is over {} MB, too large for a model", max_model_bytes >> 20);
  onnx::ModelProto model;
  if (!model.ParseFromArray(bytes, static_cast<int>(size)) || model.graph().output_size() == 0)
    throw Error("it is not an ONNX model");
  GraphReader(model.graph(), folder, network).read();
  const auto finite = [](const std::vector<float>& values) {
    return std::all_of(values.begin(), values.end(), [](float value) { return std::isfinite(value); });
  };
  for (const DenseLayer& layer : network.layers) {
    if (!finite(layer.weights) || !finite(layer.bias)) throw Error("it has a weight that is not finite");
  }
}

}  // namespace

Network read_network(const std::vector<std::string>& paths) {
  Network network;
  for (const std::string& path : paths) {
    const InputFile file(path);
    within(path, [&] {
      const Bytes bytes = read_file(file.plain_path(), 0, max_model_bytes + 1);
      add_model(bytes.data(), bytes.size(), std::filesystem::path(path).parent_path(), network);
    });
  }
  return network;
}

Network built_in_network() {
  Network network;
  add_model(built_in_model_bytes().data(), built_in_model_bytes().size(), {}, network);
  return network;
}

}  // namespace driftline::io
