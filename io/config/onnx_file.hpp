// Dense networks from ONNX files (docs/neural.md).
#pragma once

#include <string>
#include <string_view>

#include "core/tables/network.hpp"

namespace driftline::io {

/// The files' networks side by side, with their outputs in order. Every Error names the file.
Network read_network(const std::vector<std::string>& paths);

/// The model that was trained for this detector.
inline constexpr const char* built_in_model_detector = "alice-run3";
Network built_in_network();
std::string_view built_in_model_bytes();

}  // namespace driftline::io
