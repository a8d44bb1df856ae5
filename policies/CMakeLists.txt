driftline_library(policies KERNELS exec.cpp runtime.cpp host_memory.cpp)
