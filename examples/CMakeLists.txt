# Builds against an installed Driftline or, with -DDRIFTLINE_SOURCE=FOLDER, against a clone.
cmake_minimum_required(VERSION 3.21)
project(DriftlineExample LANGUAGES CXX)

if(DRIFTLINE_SOURCE)
  add_subdirectory(${DRIFTLINE_SOURCE} driftline)
elseif(NOT TARGET Driftline::Driftline)
  find_package(Driftline REQUIRED)
endif()

add_executable(find_tracks find_tracks.cpp)
target_link_libraries(find_tracks PRIVATE Driftline::Driftline)
add_library(plugin MODULE plugin/plugin.cpp)
target_link_libraries(plugin PRIVATE Driftline::Driftline)
if(CUDA IN_LIST Kokkos_DEVICES)
  # Kokkos redirects to nvcc only if the command starts with the compiler, not with ccache.
  set_property(TARGET find_tracks plugin PROPERTY CXX_COMPILER_LAUNCHER "")
endif()
