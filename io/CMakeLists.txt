driftline_library(io
  HOST hdf5.cpp event_reader.cpp event_writer.cpp output_file.cpp settings_file.cpp
  USES driftline_core)
target_link_libraries(driftline_io PUBLIC HDF5::HDF5 PRIVATE tomlplusplus::tomlplusplus)
target_compile_definitions(driftline_io PUBLIC DRIFTLINE_VERSION="${PROJECT_VERSION}")
