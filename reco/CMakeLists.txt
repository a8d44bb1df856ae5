driftline_library(reco
  HOST graph/frame_parts.cpp graph/in_parts.cpp
  KERNELS graph/graph.cpp graph/stages.cpp
  USES driftline_clusterer driftline_tracker driftline_merger driftline_compression)

add_library(driftline_commands STATIC
  cli/command_line.cpp job/job.cpp cli/drawing.cpp cli/run_command.cpp cli/convert_command.cpp cli/bench_command.cpp cli/calibrate_command.cpp
  cli/detector_command.cpp cli/display_command.cpp cli/info_command.cpp cli/qa_command.cpp cli/simulate_command.cpp cli/tune_command.cpp
  cli/refit_command.cpp cli/straw_scene.cpp cli/tpc_scene.cpp production/frame_list.cpp production/journal.cpp production/records.cpp production/join.cpp
  production/part_files.cpp production/pipeline.cpp production/ranks.cpp production/signals.cpp production/folder_lock.cpp)
target_include_directories(driftline_commands SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(driftline_commands
  PUBLIC driftline_reco driftline_calibration driftline_io driftline_validation
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
if(DRIFTLINE_MPI AND MPI_C_FOUND)
  target_link_libraries(driftline_commands PRIVATE MPI::MPI_C)
  # Only the C interface is used.
  target_compile_definitions(driftline_commands PRIVATE DRIFTLINE_WITH_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()
set_property(SOURCE cli/drawing.cpp PROPERTY COMPILE_DEFINITIONS
  DRIFTLINE_PYTHON="${DRIFTLINE_PYTHON}" DRIFTLINE_MODULES="../${driftline_modules}")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${driftline_modules})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/driftline ${PROJECT_BINARY_DIR}/${driftline_modules}/driftline SYMBOLIC)

add_executable(reco cli/main.cpp)
target_link_libraries(reco PRIVATE driftline_commands)

# The public library is one archive that needs only Kokkos, and passes none of our compiler options on.
add_library(driftline STATIC)
add_library(Driftline::Driftline ALIAS driftline)
driftline_kernel_sources(driftline library/library.cpp)
target_include_directories(driftline_kernels PRIVATE include)
target_sources(driftline PRIVATE $<TARGET_OBJECTS:driftline_descriptions> $<TARGET_OBJECTS:driftline_core>
  $<TARGET_OBJECTS:driftline_policies>)
foreach(folder policies core clusterer tracker merger compression reco)
  target_sources(driftline PRIVATE $<TARGET_OBJECTS:driftline_${folder}_kernels>)
endforeach()
set_target_properties(driftline PROPERTIES EXPORT_NAME Driftline LINKER_LANGUAGE CXX)
target_compile_features(driftline INTERFACE cxx_std_17)
target_include_directories(driftline INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_link_libraries(driftline INTERFACE Kokkos::kokkos Threads::Threads)
target_link_options(driftline INTERFACE ${sanitizers})
