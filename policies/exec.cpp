#include "policies/exec.hpp"

#include <algorithm>
#include <stdexcept>

#include "policies/devices.hpp"
#include "policies/simd/lanes.hpp"

namespace driftline {

Exec::Exec() : tuning(policies::architecture), mailbox_("driftline::mailbox", mailbox_words) {
  policies::note_launching_thread();
}

int Exec::width() const {
  constexpr int threads_per_multiprocessor = 2048;
  const int threads = space_.concurrency();  // NOLINT(readability-static-accessed-through-instance)
  return policies::device_is_host ? threads : std::max(threads / threads_per_multiprocessor, 1);
}

Exec Exec::with_own_queue(bool urgent) {
  [[maybe_unused]] const int priority = urgent ? -1 : 0;
  Exec exec;
#if defined(KOKKOS_ENABLE_CUDA)
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority) != cudaSuccess)
    throw std::runtime_error("cannot create a CUDA stream");
  exec.stream_.reset(stream, [](cudaStream_t done) { static_cast<void>(cudaStreamDestroy(done)); });
  exec.space_ = policies::Space(stream);
#elif defined(KOKKOS_ENABLE_HIP)
  hipStream_t stream = nullptr;
  if (hipStreamCreateWithPriority(&stream, hipStreamNonBlocking, priority) != hipSuccess)
    throw std::runtime_error("cannot create a HIP stream");
  exec.stream_.reset(stream, [](hipStream_t done) { static_cast<void>(hipStreamDestroy(done)); });
  exec.space_ = policies::Space(stream);
#endif
  return exec;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): only a host has no queue.
Exec::Mark Exec::mark() const {
#if defined(KOKKOS_ENABLE_CUDA)
  cudaEvent_t event = nullptr;
  if (cudaEventCreateWithFlags(&event, cudaEventDisableTiming) != cudaSuccess ||
      cudaEventRecord(event, space_.cuda_stream()) != cudaSuccess)
    throw std::runtime_error("cannot record a CUDA event");
  return {event, [](cudaEvent_t done) { static_cast<void>(cudaEventDestroy(done)); }};
#elif defined(KOKKOS_ENABLE_HIP)
  hipEvent_t event = nullptr;
  if (hipEventCreateWithFlags(&event, hipEventDisableTiming) != hipSuccess ||
      hipEventRecord(event, space_.hip_stream()) != hipSuccess)
    throw std::runtime_error("cannot record a HIP event");
  return {event, [](hipEvent_t done) { static_cast<void>(hipEventDestroy(done)); }};
#else
  return {};
#endif
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static)
void Exec::queue_behind([[maybe_unused]] const Mark& mark) const {
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaStreamWaitEvent(space_.cuda_stream(), static_cast<cudaEvent_t>(mark.get()), 0) != cudaSuccess)
    throw std::runtime_error("cannot wait for a CUDA event");
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipStreamWaitEvent(space_.hip_stream(), static_cast<hipEvent_t>(mark.get()), 0) != hipSuccess)
    throw std::runtime_error("cannot wait for a HIP event");
#endif
}

size_t policies::device_bytes() {
  static const size_t total = [] {
    [[maybe_unused]] size_t idle = 0;
    size_t all = SIZE_MAX;  // NOLINT(misc-const-correctness)
#if defined(KOKKOS_ENABLE_CUDA)
    static_cast<void>(cudaMemGetInfo(&idle, &all));
#elif defined(KOKKOS_ENABLE_HIP)
    static_cast<void>(hipMemGetInfo(&idle, &all));
#endif
    return all;
  }();
  return total;
}

bool policies::is_profiled() { return Kokkos::Profiling::profileLibraryLoaded(); }

policies::Architecture policies::built_for() { return architecture; }

int policies::lanes_built_for() { return lane_count; }

}  // namespace driftline
