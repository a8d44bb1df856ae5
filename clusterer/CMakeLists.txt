driftline_library(clusterer
  KERNELS slabs.cpp tile_digits.cpp check_pages.cpp tile_pages.cpp untile_digits.cpp noisy_pads.cpp find_peaks.cpp build_clusters.cpp
  USES driftline_core)
