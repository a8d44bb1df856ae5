driftline_library(policies KERNELS runtime.cpp)
