driftline_library(tracker
  KERNELS make_hits.cpp find_seeds.cpp follow_seeds.cpp select_tracklets.cpp tracker.cpp
  USES driftline_core)
