driftline_library(io
  HOST hdf5.cpp event_reader.cpp event_writer.cpp output_file.cpp settings_file.cpp
  USES driftline_core)
target_link_libraries(driftline_io PUBLIC HDF5::HDF5)
# Headers only, so that the executable can be copied to a farm node that has just HDF5.
target_include_directories(driftline_io SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(driftline_io PUBLIC DRIFTLINE_VERSION="${PROJECT_VERSION}")
