driftline_library(core
  HOST calibration.cpp compressed.cpp detector.cpp raw_pages.cpp settings.cpp validate.cpp
  KERNELS arena.cpp conditions.cpp geometry.cpp primitives.cpp
  USES driftline_policies)
