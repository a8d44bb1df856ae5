// A build for x86-64-v3 would die of an illegal instruction on an older CPU. This file is compiled for any
// CPU, and looks first: as `reco` starts, and for the Python package before that loads the engine.
#include <cstdio>
#include <cstdlib>

/// Null if this CPU can run the build.
extern "C" const char* driftline_cpu_complaint() {
#ifdef DRIFTLINE_NEEDS_AVX2
  __builtin_cpu_init();
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2") || !__builtin_cpu_supports("fma")) {
    return "this build of Driftline needs a CPU with AVX2, BMI2 and FMA (x86-64-v3), which this one lacks; "
           "build it from source on this machine";
  }
#endif
  return nullptr;
}

#ifdef DRIFTLINE_CHECK_AT_START
/// 101 is the earliest priority that a program may use, so it comes before all static objects.
[[gnu::constructor(101)]] static void refuse_older_cpu() {
  const char* complaint = driftline_cpu_complaint();
  if (complaint == nullptr) return;
  std::fprintf(stderr, "reco: %s\n", complaint);
  std::_Exit(1);
}
#endif
