// Where kernels run and where their data live.
#pragma once

#include <Kokkos_Core.hpp>
#include <type_traits>

#include "policies/traits.hpp"

namespace driftline {

using Exec = Kokkos::DefaultExecutionSpace;

namespace policies {

using DeviceSpace = Exec::memory_space;
/// Whether kernels can read the host's tables in place.
inline constexpr bool device_is_host = std::is_same_v<DeviceSpace, Kokkos::HostSpace>;

#if defined(KOKKOS_ENABLE_CUDA)
inline constexpr Architecture architecture = Architecture::nvidia;
using PinnedSpace = Kokkos::CudaHostPinnedSpace;
#elif defined(KOKKOS_ENABLE_HIP)
inline constexpr Architecture architecture = Architecture::amd;
#if KOKKOS_VERSION >= 40000
using PinnedSpace = Kokkos::HIPHostPinnedSpace;
#else
using PinnedSpace = Kokkos::Experimental::HIPHostPinnedSpace;
#endif
#else
inline constexpr Architecture architecture = device_is_host ? Architecture::cpu : Architecture::other;
using PinnedSpace = Kokkos::HostSpace;
#endif

#if defined(KOKKOS_ENABLE_SERIAL)
inline constexpr bool single_threaded = std::is_same_v<Exec, Kokkos::Serial>;
#else
inline constexpr bool single_threaded = false;
#endif

/// Hosts run teams of one thread, which need neither barriers nor atomics among themselves.
inline constexpr bool solitary_teams = architecture == Architecture::cpu;

/// The fast scratch memory that a team may count on. A larger request goes to main memory.
inline constexpr size_t fast_scratch_bytes = solitary_teams ? 0 : size_t{46} * 1024;

}  // namespace policies
}  // namespace driftline
