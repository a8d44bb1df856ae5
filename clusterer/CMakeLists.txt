driftline_library(clusterer
  KERNELS slabs.cpp tile_digits.cpp check_pages.cpp tile_pages.cpp untile_digits.cpp correct_gains.cpp noisy_pads.cpp cut_tails.cpp find_peaks.cpp build_clusters.cpp
  USES driftline_core)
