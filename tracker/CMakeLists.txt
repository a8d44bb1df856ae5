driftline_library(tracker
  KERNELS make_hits.cpp find_seeds.cpp runners.cpp follow_seeds.cpp follow_turns.cpp select_tracklets.cpp tracker.cpp
  USES driftline_core)
