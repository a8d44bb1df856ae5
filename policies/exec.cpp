#include "policies/exec.hpp"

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
  return policies::device_is_host ? threads : threads / threads_per_multiprocessor + 1;
}

Exec Exec::for_copies() {
  Exec exec;
#if defined(KOKKOS_ENABLE_CUDA)
  cudaStream_t stream = nullptr;
  if (cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) != cudaSuccess)
    throw std::runtime_error("cannot create a CUDA stream");
  exec.stream_.reset(stream, [](cudaStream_t done) { static_cast<void>(cudaStreamDestroy(done)); });
  exec.space_ = policies::Space(stream);
#elif defined(KOKKOS_ENABLE_HIP)
  hipStream_t stream = nullptr;
  if (hipStreamCreateWithFlags(&stream, hipStreamNonBlocking) != hipSuccess)
    throw std::runtime_error("cannot create a HIP stream");
  exec.stream_.reset(stream, [](hipStream_t done) { static_cast<void>(hipStreamDestroy(done)); });
  exec.space_ = policies::Space(stream);
#endif
  return exec;
}

policies::Architecture policies::built_for() { return architecture; }

int policies::lanes_built_for() { return lane_count; }

}  // namespace driftline
