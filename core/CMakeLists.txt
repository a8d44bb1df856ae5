driftline_library(core
  HOST calibration.cpp compressed.cpp detector.cpp lists.cpp network.cpp track_summary.cpp raw_pages.cpp refit.cpp settings.cpp tubes.cpp
    validate.cpp
  KERNELS arena.cpp conditions.cpp geometry.cpp primitives.cpp
  USES driftline_policies)
