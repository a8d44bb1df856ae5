// Kokkos takes work from one thread at a time and, left alone, only from the thread that started it.
#pragma once

#include <mutex>

namespace driftline::policies {

/// While one lives, its thread may launch kernels and use the pools, and any other that wants a turn waits.
/// Turns may be nested. Kokkos must be running.
class Turn {
 public:
  Turn();
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

 private:
  std::unique_lock<std::recursive_mutex> lock_;
  int own_threads_ = 0;  ///< What OpenMP gave this thread before, if it has borrowed Kokkos' pool.
};

}  // namespace driftline::policies
