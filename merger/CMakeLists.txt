driftline_library(merger
  KERNELS merge_tracks.cpp rebuild.cpp final_fit.cpp loopers.cpp dedx.cpp collisions.cpp beam_line.cpp
    write_tracks.cpp stored_tracks.cpp refit.cpp trd_match.cpp
  USES driftline_core)
