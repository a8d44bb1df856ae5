driftline_library(calibration KERNELS errors/error_fit.cpp USES driftline_core)
