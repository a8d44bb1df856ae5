driftline_library(reco
  HOST frame_parts.cpp in_parts.cpp
  KERNELS graph.cpp stages.cpp
  USES driftline_clusterer driftline_tracker driftline_merger driftline_compression)

add_library(driftline_commands STATIC
  command_line.cpp job.cpp drawing.cpp run_command.cpp convert_command.cpp bench_command.cpp calibrate_command.cpp
  detector_command.cpp display_command.cpp info_command.cpp qa_command.cpp simulate_command.cpp tune_command.cpp
  refit_command.cpp straw_scene.cpp tpc_scene.cpp frame_list.cpp journal.cpp records.cpp join.cpp
  volumes.cpp pipeline.cpp ranks.cpp signals.cpp folder_lock.cpp)
target_include_directories(driftline_commands SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})
target_link_libraries(driftline_commands
  PUBLIC driftline_reco driftline_io driftline_validation
  PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)
if(DRIFTLINE_MPI AND MPI_C_FOUND)
  target_link_libraries(driftline_commands PRIVATE MPI::MPI_C)
  # Only the C interface is used.
  target_compile_definitions(driftline_commands PRIVATE DRIFTLINE_WITH_MPI OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
endif()
set_property(SOURCE drawing.cpp PROPERTY COMPILE_DEFINITIONS
  DRIFTLINE_PYTHON="${DRIFTLINE_PYTHON}" DRIFTLINE_MODULES="../${driftline_modules}")
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${driftline_modules})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/validation/driftline ${PROJECT_BINARY_DIR}/${driftline_modules}/driftline SYMBOLIC)

add_executable(reco main.cpp)
target_link_libraries(reco PRIVATE driftline_commands)

# The public library is one archive that needs only Kokkos, and passes none of our compiler options on.
add_library(driftline STATIC)
add_library(Driftline::Driftline ALIAS driftline)
driftline_kernel_sources(driftline library.cpp)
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
