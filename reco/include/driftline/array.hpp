// A column of numbers that goes into an engine or comes out of one (docs/library.md). It needs no Kokkos
// header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <vector>

namespace driftline::api {

enum class Type : uint8_t { int8, uint8, int16, uint16, int32, uint32, int64, uint64, float32, float64 };

template <class T>
constexpr Type type_of() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8, "an array holds numbers of at most 64 bits");
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? Type::float32 : Type::float64;
  const int rank = sizeof(T) == 1 ? 0 : sizeof(T) == 2 ? 1 : sizeof(T) == 4 ? 2 : 3;
  return static_cast<Type>(2 * rank + (std::is_unsigned_v<T> ? 1 : 0));
}

/// The device is where Kokkos' default execution space runs. In a build for CPUs both are the same memory.
enum class Memory : uint8_t { host, device };

/// Copies of an array share its values.
class Array {
 public:
  Array() = default;

  /// `stride` counts values. Whoever has no `owner` to give must keep the values alive.
  Array(const void* data, Type type, size_t size, Memory memory = Memory::host, std::ptrdiff_t stride = 1,
        std::shared_ptr<const void> owner = nullptr)
      : data_(data), type_(type), size_(size), memory_(memory), stride_(stride), owner_(std::move(owner)) {}

  /// A Kokkos View of rank 1, which the array keeps alive.
  template <class View, class = typename View::memory_space>
  Array(const View& view)
      : Array(view.data(), type_of<typename View::non_const_value_type>(), view.extent(0),
              std::is_same_v<typename View::memory_space, typename View::host_mirror_space::memory_space>
                  ? Memory::host
                  : Memory::device,
              static_cast<std::ptrdiff_t>(view.stride(0)), std::make_shared<View>(view)) {
    static_assert(View::rank == 1, "a column is a View of rank 1");
  }

  /// The vector must outlive the array.
  template <class T>
  Array(const std::vector<T>& values) : Array(values.data(), type_of<T>(), values.size()) {}

  /// It takes the vector over.
  template <class T>
  Array(std::vector<T>&& values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    *this = Array(kept->data(), type_of<T>(), kept->size(), Memory::host, 1, kept);
  }

  const void* data() const { return data_; }
  Type type() const { return type_; }
  size_t size() const { return size_; }
  Memory memory() const { return memory_; }
  std::ptrdiff_t stride() const { return stride_; }
  const std::shared_ptr<const void>& owner() const { return owner_; }

  /// The values where they are, such as for a View that does not own them. Throws unless they are contiguous
  /// and of that type.
  template <class T>
  const T* values() const {
    if (type_ != type_of<T>() || stride_ != 1)
      throw std::runtime_error("the array is not a contiguous one of the type that was asked for");
    return static_cast<const T*>(data_);
  }

  /// A copy on the host, from either memory, cast to any type.
  template <class T>
  std::vector<T> to_vector() const {
    const std::vector<double> numbers = to_doubles();
    return {numbers.begin(), numbers.end()};
  }

 private:
  std::vector<double> to_doubles() const;

  const void* data_ = nullptr;
  Type type_ = Type::float64;
  size_t size_ = 0;
  Memory memory_ = Memory::host;
  std::ptrdiff_t stride_ = 1;
  std::shared_ptr<const void> owner_;
};

}  // namespace driftline::api
