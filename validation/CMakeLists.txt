driftline_library(validation
  HOST transport.cpp digitiser.cpp simulate.cpp qa.cpp
  USES driftline_core)
