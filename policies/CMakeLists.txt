driftline_library(policies KERNELS exec.cpp runtime.cpp)
