driftline_library(core
  HOST detector.cpp settings.cpp validate.cpp
  KERNELS arena.cpp geometry.cpp primitives.cpp
  USES driftline_policies)
