driftline_library(core
  HOST calibration.cpp compressed.cpp detector.cpp lists.cpp readout.cpp strays.cpp network.cpp panda_tubes.cpp raw_pages.cpp refit.cpp
    settings.cpp track_summary.cpp tubes.cpp validate.cpp
  KERNELS arena.cpp conditions.cpp geometry.cpp primitives.cpp
  USES driftline_policies)
