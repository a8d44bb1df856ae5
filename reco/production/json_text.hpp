#pragma once

#include <nlohmann/json.hpp>

namespace driftline {

using OrderedJson = nlohmann::ordered_json;

/// File names need not be UTF-8, so bytes that are not are replaced.
inline std::string json_text(const OrderedJson& value) {
  return value.dump(2, ' ', false, OrderedJson::error_handler_t::replace);
}

}  // namespace driftline
