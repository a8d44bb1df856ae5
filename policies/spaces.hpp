// Where kernels run and where their data live.
#pragma once

#include <Kokkos_Core.hpp>
#include <type_traits>

#include "policies/traits.hpp"

namespace driftline::policies {

using Space = Kokkos::DefaultExecutionSpace;
using DeviceSpace = Space::memory_space;
/// Whether kernels can read the host's tables in place.
inline constexpr bool device_is_host = std::is_same_v<DeviceSpace, Kokkos::HostSpace>;

#if defined(KOKKOS_ENABLE_CUDA)
using PinnedSpace = Kokkos::CudaHostPinnedSpace;
#elif defined(KOKKOS_ENABLE_HIP)
#if KOKKOS_VERSION >= 40000
using PinnedSpace = Kokkos::HIPHostPinnedSpace;
#else
using PinnedSpace = Kokkos::Experimental::HIPHostPinnedSpace;
#endif
#else
using PinnedSpace = Kokkos::HostSpace;
#endif

inline constexpr Architecture architecture = device_is_host ? Architecture::cpu :
#if defined(KOKKOS_ARCH_AMPERE) || defined(KOKKOS_ARCH_AMPERE80) || defined(KOKKOS_ARCH_AMPERE86) || \
    defined(KOKKOS_ARCH_ADA89)
                                                            Architecture::ampere;
#elif defined(KOKKOS_ARCH_HOPPER)
                                                            Architecture::hopper;
#elif defined(KOKKOS_ARCH_BLACKWELL)
                                                            Architecture::blackwell;
#elif defined(KOKKOS_ARCH_NAVI) || defined(KOKKOS_ARCH_AMD_GFX1030) || defined(KOKKOS_ARCH_AMD_GFX1100)
                                                            Architecture::rdna;
#elif defined(KOKKOS_ENABLE_HIP)
                                                            Architecture::cdna;
#else
                                                            Architecture::other;
#endif

#if defined(KOKKOS_ENABLE_SERIAL)
inline constexpr bool single_threaded = std::is_same_v<Space, Kokkos::Serial>;
#else
inline constexpr bool single_threaded = false;
#endif

/// Hosts run teams of one thread, which need neither barriers nor atomics among themselves.
inline constexpr bool solitary_teams = architecture == Architecture::cpu;

/// So many successive threads of a launch run in step, and are quickest with neighbouring addresses.
inline constexpr int warp_threads = device_is_host ? 1 : 32;

/// The working space of a network's batch, for each unit of `Exec::width`.
inline constexpr size_t batch_bytes_per_team = size_t{4} << 20;

}  // namespace driftline::policies
