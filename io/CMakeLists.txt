driftline_library(io
  HOST bytes.cpp source.cpp page_index.cpp page_encoder.cpp pad_map.cpp dump_reader.cpp dump_writer.cpp
    dlz_file.cpp hdf5.cpp event_reader.cpp event_writer.cpp output_file.cpp toml_values.cpp settings_file.cpp
    policies_file.cpp calibration_file.cpp
  USES driftline_core)
target_link_libraries(driftline_io PUBLIC HDF5::HDF5)
# Headers only, so that the executable can be copied to a farm node that has just HDF5.
target_include_directories(driftline_io SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR}
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(driftline_io PUBLIC DRIFTLINE_VERSION="${PROJECT_VERSION}")
