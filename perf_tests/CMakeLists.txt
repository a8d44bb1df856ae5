add_executable(library_bench EXCLUDE_FROM_ALL library_bench.cpp)
target_link_libraries(library_bench PRIVATE driftline_host_program)

find_package(Python3 COMPONENTS Interpreter)
find_program(VALGRIND valgrind)
if(NOT Python3_FOUND OR DRIFTLINE_SANITIZE)
  return()
endif()

add_executable(made_up_pad_map made_up_pad_map.cpp)
target_link_libraries(made_up_pad_map PRIVATE driftline_io)

# Counts are comparable only between builds of one kind.
string(REGEX MATCH "^[0-9]+" compiler_major "${CMAKE_CXX_COMPILER_VERSION}")
set(check ${Python3_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/check.py $<TARGET_FILE:reco>
  --build "${CMAKE_SYSTEM_PROCESSOR} ${CMAKE_CXX_COMPILER_ID}-${compiler_major} $<CONFIG>")
if(VALGRIND AND NOT DRIFTLINE_NATIVE)  # Valgrind does not know every instruction set.
  list(APPEND check --valgrind ${VALGRIND})
endif()

add_test(NAME performance COMMAND ${check})
set_tests_properties(performance PROPERTIES SKIP_RETURN_CODE 77)
add_custom_target(renew_baseline COMMAND ${check} --renew DEPENDS reco made_up_pad_map USES_TERMINAL VERBATIM)
