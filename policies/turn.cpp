#include "policies/turn.hpp"

#include "policies/devices.hpp"
#include "policies/spaces.hpp"

#if defined(KOKKOS_ENABLE_OPENMP) && KOKKOS_VERSION < 30700
#define DRIFTLINE_POOL_IS_THREAD_LOCAL
#endif

namespace driftline::policies {
namespace {

std::recursive_mutex& turns() {
  static auto* const mutex =
      new std::recursive_mutex;  // Never destroyed: a static engine may outlive it otherwise.
  return *mutex;
}

}  // namespace

Turn::Turn() : lock_(turns()) {
#ifdef DRIFTLINE_POOL_IS_THREAD_LOCAL
  // This Kokkos keeps its threads' scratch memory in a variable that only the starting thread has. All other
  // threads share a second such pool.
  if (Kokkos::Impl::t_openmp_instance == nullptr) {
    static Kokkos::Impl::OpenMPExec* shared = nullptr;
    own_threads_ = omp_get_max_threads();
    if (shared == nullptr) {
      Kokkos::OpenMP::impl_initialize(Kokkos::Impl::g_openmp_hardware_max_threads);
      shared = Kokkos::Impl::t_openmp_instance;
    }
    Kokkos::Impl::t_openmp_instance = shared;
    omp_set_num_threads(Kokkos::Impl::g_openmp_hardware_max_threads);
  }
#endif
  note_launching_thread();
}

Turn::~Turn() {
  if (own_threads_ == 0) return;
#ifdef DRIFTLINE_POOL_IS_THREAD_LOCAL
  Kokkos::Impl::t_openmp_instance = nullptr;
  omp_set_num_threads(own_threads_);
#endif
}

}  // namespace driftline::policies
