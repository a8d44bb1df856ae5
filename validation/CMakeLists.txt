driftline_library(validation
  HOST true_detector.cpp species.cpp transport.cpp digitiser.cpp simulate.cpp figures.cpp qa.cpp same_input.cpp qa_report.cpp
    residuals.cpp straw_simulation.cpp straw_qa.cpp true_clusters.cpp trd_simulation.cpp trd_qa.cpp
  KERNELS error_fit.cpp
  USES driftline_core)
target_link_libraries(driftline_validation PRIVATE nlohmann_json::nlohmann_json)
