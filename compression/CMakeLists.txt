driftline_library(compression
  KERNELS make_records.cpp encode.cpp decode.cpp rebuild_clusters.cpp sort_clusters.cpp
  USES driftline_core)
