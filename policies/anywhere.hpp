#pragma once

/// Marks a function that both kernels and plain host code call. Unlike Kokkos' own mark it needs no Kokkos
/// header, so its file stays open to code that the device compiler never sees.
#if defined(__CUDACC__) || defined(__HIPCC__)
#define DRIFTLINE_ANYWHERE __attribute__((host, device, always_inline)) inline
#else
#define DRIFTLINE_ANYWHERE __attribute__((always_inline)) inline
#endif
