driftline_library(core
  HOST compressed.cpp detector.cpp raw_pages.cpp settings.cpp validate.cpp
  KERNELS arena.cpp geometry.cpp primitives.cpp
  USES driftline_policies)
