#include "policies/runtime.hpp"

#include <stdexcept>

#include "policies/devices.hpp"
#include "policies/spaces.hpp"
#include "policies/turn.hpp"

namespace driftline::policies {

const char* backend_name() { return Space::name(); }

int count_devices() {
  int count = 1;
#if defined(KOKKOS_ENABLE_CUDA)
  if (cudaGetDeviceCount(&count) != cudaSuccess) count = 0;
#elif defined(KOKKOS_ENABLE_HIP)
  if (hipGetDeviceCount(&count) != hipSuccess) count = 0;
#endif
  return count;
}

Runtime::Runtime(int threads, int device) : owner_(!Kokkos::is_initialized()) {
  const int devices = count_devices();
  if (devices == 0 || device >= devices) {
    throw std::runtime_error("there is no device " + std::to_string(device < 0 ? 0 : device) + ": this " +
                             Space::name() + " build sees " + std::to_string(devices));
  }
  if (!owner_) return;
#if KOKKOS_VERSION >= 30700
  Kokkos::InitializationSettings settings;
  if (threads > 0) settings.set_num_threads(threads);
  if (device >= 0) settings.set_device_id(device);
  settings.set_disable_warnings(true);
#else
  Kokkos::InitArguments settings;
  if (threads > 0) settings.num_threads = threads;
  settings.device_id = device;
  settings.disable_warnings = true;
#endif
  Kokkos::initialize(settings);
}

Runtime::~Runtime() {
  if (owner_) stop_kokkos();
}

bool kokkos_is_running() { return Kokkos::is_initialized(); }

void stop_kokkos() {
  if (!kokkos_is_running()) return;
  const Turn turn;  // Another thread may have started it.
  Kokkos::finalize();
}

std::string describe_backend() {
  if (!device_is_host || single_threaded) return Space::name();
  const int threads = Space().concurrency();  // NOLINT(readability-static-accessed-through-instance)
  return std::string(Space::name()) + ", " + std::to_string(threads) +
         (threads == 1 ? " thread" : " threads");
}

}  // namespace driftline::policies
