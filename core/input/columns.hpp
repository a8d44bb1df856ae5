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
    double value = 0;
    each(i, 1, [&](int /*k*/, auto read) { value = static_cast<double>(read); });
    return value;
  }

  /// Calls `use(k, value)` for the n values from `begin` on, in their own type. That is looked at once for
  /// all of them.
  template <class Use>
  DRIFTLINE_ANYWHERE void each(int64_t begin, int n, const Use& use) const {
    switch (type) {
      case ValueType::int8: return each_as<int8_t>(begin, n, use);
      case ValueType::uint8: return each_as<uint8_t>(begin, n, use);
      case ValueType::int16: return each_as<int16_t>(begin, n, use);
      case ValueType::uint16: return each_as<uint16_t>(begin, n, use);
      case ValueType::int32: return each_as<int32_t>(begin, n, use);
      case ValueType::uint32: return each_as<uint32_t>(begin, n, use);
      case ValueType::int64: return each_as<int64_t>(begin, n, use);
      case ValueType::uint64: return each_as<uint64_t>(begin, n, use);
      case ValueType::float32: return each_as<float>(begin, n, use);
      default: return each_as<double>(begin, n, use);
    }
  }

  template <class T, class Use>
  DRIFTLINE_ANYWHERE void each_as(int64_t begin, int n, const Use& use) const {
    const T* first = static_cast<const T*>(data) + begin * stride;
    const int64_t step = stride;
    if (step == 1) {
      for (int k = 0; k < n; ++k) use(k, first[k]);
    } else {
      for (int k = 0; k < n; ++k) use(k, first[k * step]);
    }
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
