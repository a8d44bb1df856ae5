# The Python package. The build tree has it where an installation would, as links to these files.
set(package ${PROJECT_BINARY_DIR}/${driftline_modules}/driftline)
if(IS_SYMLINK ${package})
  file(REMOVE ${package})
endif()
file(MAKE_DIRECTORY ${package})
file(GLOB modules LIST_DIRECTORIES false CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/driftline driftline/*)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/driftline/${module} ${package}/${module} SYMBOLIC)
endforeach()
if(NOT DRIFTLINE_BINDINGS)
  return()
endif()

execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_SUPPRESS_WARNINGS bindings.cpp)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(_core PRIVATE -Wall -Wextra $<$<BOOL:${DRIFTLINE_WERROR}>:-Werror>)
target_link_libraries(_core PRIVATE driftline_host_program)
# Another module of the process may have a Kokkos of its own.
target_link_options(_core PRIVATE -Wl,--exclude-libs,ALL)

add_library(driftline_cpu MODULE)
driftline_cpu_check(driftline_cpu)
set_target_properties(_core driftline_cpu PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})

add_custom_target(python_package DEPENDS _core driftline_cpu reco)
if(SKBUILD)
  set_target_properties(_core reco PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(FILES driftline_reco.py DESTINATION .)
  install(TARGETS _core driftline_cpu DESTINATION driftline)
  install(TARGETS reco DESTINATION driftline/bin)
endif()
