driftline_library(tracker
  KERNELS make_hits.cpp find_seeds.cpp runners.cpp follow_seeds.cpp follow_turns.cpp select_tracklets.cpp tracker.cpp
    straw_layout.cpp straw_bunches.cpp straw_triplets.cpp straw_skewlets.cpp straw_associate.cpp straw_helix.cpp
    straw_dips.cpp straw_seeds.cpp straw_follow.cpp straw_fit.cpp straw_rounds.cpp straw_write.cpp
  USES driftline_core)
