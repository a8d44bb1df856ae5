driftline_library(clusterer
  KERNELS slabs.cpp tile_digits.cpp check_pages.cpp tile_pages.cpp untile_digits.cpp correct_gains.cpp noisy_pads.cpp
    cut_tails.cpp find_peaks.cpp build_clusters.cpp dense.cpp neural_windows.cpp neural_clusters.cpp
  USES driftline_core)
# The GEMM is all in headers, so nothing that uses Driftline has to link Kokkos Kernels.
target_include_directories(driftline_clusterer_kernels SYSTEM PRIVATE
  $<TARGET_PROPERTY:Kokkos::kokkoskernels,INTERFACE_INCLUDE_DIRECTORIES>)
