driftline_library(reco
  HOST frame_parts.cpp in_parts.cpp
  KERNELS graph.cpp
  USES driftline_clusterer driftline_tracker driftline_merger driftline_compression)

add_library(driftline_commands STATIC
  command_line.cpp job.cpp run_command.cpp convert_command.cpp bench_command.cpp calibrate_command.cpp info_command.cpp qa_command.cpp 
  simulate_command.cpp tune_command.cpp)
target_link_libraries(driftline_commands
  PUBLIC driftline_reco driftline_io driftline_validation
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(reco main.cpp)
target_link_libraries(reco PRIVATE driftline_commands)
