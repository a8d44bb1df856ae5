// Tables as a program hands them over: columns by name, of any type of number, on the host or the device.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"

namespace driftline {

enum class ValueType : uint8_t { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32, float64 };

template <class T>
constexpr ValueType value_type_of() {
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? ValueType::float32 : ValueType::float64;
  const int rank = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
  return static_cast<ValueType>(2 * rank + (std::is_unsigned_v<T> ? 1 : 0));
}

constexpr int64_t bytes_of(ValueType type) {
  return type == ValueType::float32 ? 4 : type == ValueType::float64 ? 8 : 1 << (static_cast<int>(type) / 2);
}

/// Reads any type as a double, which holds every value that a table can.
struct AnyValues {
  const void* data = nullptr;
  ValueType type = ValueType::float64;
  int64_t size = 0;
  int64_t stride = 1;  ///< In values.

  DRIFTLINE_ANYWHERE double operator[](int64_t i) const {
    switch (type) {
      case ValueType::int8: return at<int8_t>(i);
      case ValueType::uint8: return at<uint8_t>(i);
      case ValueType::int16: return at<int16_t>(i);
      case ValueType::uint16: return at<uint16_t>(i);
      case ValueType::int32: return at<int32_t>(i);
      case ValueType::uint32: return at<uint32_t>(i);
      case ValueType::int64: return at<int64_t>(i);
      case ValueType::uint64: return at<uint64_t>(i);
      case ValueType::float32: return at<float>(i);
      default: return at<double>(i);
    }
  }

  template <class T>
  DRIFTLINE_ANYWHERE double at(int64_t i) const {
    return static_cast<double>(static_cast<const T*>(data)[i * stride]);
  }
};

struct AnyColumn {
  AnyValues values;
  bool on_device = false;
  std::shared_ptr<const void> owner{};
};

using NamedColumns = std::map<std::string, AnyColumn>;

/// They are the event file's, or one of two lists in any order and in the experiment's numbering: "hits", and
/// "digits" with a column `sector`.
using NamedTables = std::map<std::string, NamedColumns>;

/// An empty one if the table lacks it.
AnyColumn column_of(const NamedColumns& table, const std::string& name);

bool is_list(const std::string& name, const NamedColumns& table);

/// Throws an Error for an unknown table or column, and for a list whose columns do not fit together.
void check_names(const NamedTables& tables);

/// Copies checked tables, all in host memory, into a frame. Throws an Error for a value that its column
/// cannot hold, and for a stray in a list unless those are to be dropped. The frame has yet to be validated.
Frame frame_from(const NamedTables& tables, const Detector& detector, bool drop_strays);

}  // namespace driftline
