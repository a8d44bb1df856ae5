// Between the library's arrays and Python's, by DLPack. No value is copied in either direction.
#pragma once

#include <nanobind/ndarray.h>

#include <array>
#include <driftline/engine.hpp>

#include "python/calls.hpp"

namespace driftline::python {

namespace nb = nanobind;

/// The GPU that Kokkos was started on.
inline int device_number = 0;

/// In the order of `api::Type`.
inline const std::array<nb::dlpack::dtype, 10> dtypes = {
    nb::dtype<int8_t>(),  nb::dtype<uint8_t>(),  nb::dtype<int16_t>(), nb::dtype<uint16_t>(),
    nb::dtype<int32_t>(), nb::dtype<uint32_t>(), nb::dtype<int64_t>(), nb::dtype<uint64_t>(),
    nb::dtype<float>(),   nb::dtype<double>()};

using Borrowed = nb::ndarray<nb::ro, nb::ndim<1>>;

inline std::optional<api::Array> from_python(const Borrowed& given) {
  const auto* const type = std::find(dtypes.begin(), dtypes.end(), given.dtype());
  if (type == dtypes.end()) return std::nullopt;
  const bool on_host =
      given.device_type() == nb::device::cpu::value || given.device_type() == nb::device::cuda_host::value;
  return api::Array(given.data(), static_cast<api::Type>(type - dtypes.begin()), given.size(),
                    on_host ? api::Memory::host : api::Memory::device, given.size() > 1 ? given.stride(0) : 1,
                    std::make_shared<Borrowed>(given));
}

/// A NumPy array or, for one on a GPU, an object that CuPy and PyTorch take by `from_dlpack`.
inline nb::object to_python(const api::Array& array) {
  using Owner = std::shared_ptr<const void>;
  const nb::capsule owner(new Owner(array.owner()), [](void* kept) noexcept {
    const std::unique_ptr<Owner> last(static_cast<Owner*>(kept));
    Call::free_when_idle(std::move(*last));
  });
  const size_t size = array.size();
  const nb::dlpack::dtype type = dtypes[static_cast<size_t>(array.type())];
  // The values are the result's own, and PyTorch knows no read-only tensors.
  void* data = const_cast<void*>(array.data());
  if (array.memory() == api::Memory::host)
    return nb::ndarray<nb::numpy>(data, 1, &size, owner, nullptr, type).cast();
  const int device = api::backend() == "HIP" ? nb::device::rocm::value : nb::device::cuda::value;
  return nb::ndarray<nb::array_api>(data, 1, &size, owner, nullptr, type, device, device_number).cast();
}

}  // namespace driftline::python

template <>
struct nanobind::detail::type_caster<driftline::api::Array> {
  NB_TYPE_CASTER(driftline::api::Array, const_name("ArrayLike"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    driftline::python::Borrowed given;
    const auto array = try_cast(source, given, false) ? driftline::python::from_python(given) : std::nullopt;
    if (array) value = *array;
    return array.has_value();
  }

  static handle from_cpp(const driftline::api::Array& array, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) {
    return driftline::python::to_python(array).release();
  }
};
