# Finds the libraries, and names all that are missing at once.

set(missing_on_debian "")
set(missing_on_conda "")
# driftline_need(FOUND DEBIAN CONDA): FOUND is the variable that a search has set, and the others are packages.
macro(driftline_need found debian conda)
  if(NOT ${found})
    string(APPEND missing_on_debian " ${debian}")
    string(APPEND missing_on_conda " ${conda}")
  endif()
endmacro()

set(HDF5_NO_FIND_PACKAGE_CONFIG_FILE ON)  # That way gives no paths, which the installed package needs.
find_package(HDF5 COMPONENTS C)
driftline_need(HDF5_FOUND libhdf5-dev hdf5)
find_package(ZLIB)
driftline_need(ZLIB_FOUND zlib1g-dev zlib)
find_package(CLI11 QUIET)
driftline_need(CLI11_FOUND libcli11-dev cli11)
find_package(fmt QUIET)
driftline_need(fmt_FOUND libfmt-dev fmt)
find_package(nlohmann_json QUIET)
driftline_need(nlohmann_json_FOUND nlohmann-json3-dev nlohmann_json)
find_package(tomlplusplus QUIET)
driftline_need(tomlplusplus_FOUND libtomlplusplus-dev tomlplusplus)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
driftline_need(XXHASH_INCLUDE_DIR libxxhash-dev xxhash)
find_path(EIGEN_INCLUDE_DIR Eigen/SparseCholesky PATH_SUFFIXES eigen3)
driftline_need(EIGEN_INCLUDE_DIR libeigen3-dev eigen)
file(GLOB conda_modules $ENV{CONDA_PREFIX}/lib/python3.*/site-packages)  # conda has it only in the Python package.
find_file(ONNX_SCHEMA onnx/onnx.proto HINTS ${conda_modules})
driftline_need(ONNX_SCHEMA libonnx-dev onnx)

# `reco` takes archives where there are any, so that it can be copied to a farm node. Those of Debian cannot go
# into a shared object, so the library takes the shared ones.
find_file(CSV_HEADER csv.h)
set(system_libraries /usr/lib64 /usr/lib/${CMAKE_SYSTEM_PROCESSOR}-linux-gnu)  # conda's compilers do not know them.
find_library(CSV_LIBRARY NAMES libcsv.a csv NAMES_PER_DIR PATHS ${system_libraries})
find_library(CSV_SHARED_LIBRARY csv PATHS ${system_libraries})
if(CSV_HEADER AND CSV_SHARED_LIBRARY)
  # Its folder may be the system's, whose other headers must stay hidden from a compiler that has its own.
  set(CSV_INCLUDE_DIR ${PROJECT_BINARY_DIR}/libcsv)
  configure_file(${CSV_HEADER} ${CSV_INCLUDE_DIR}/csv.h COPYONLY)
  set(csv_found ON)
endif()
driftline_need(csv_found libcsv-dev "(not there: libcsv-devel from EPEL)")

# From version 22 on, protobuf needs Abseil, and only its own CMake package knows which parts.
find_package(Protobuf CONFIG QUIET)
if(Protobuf_FOUND)
  set(PROTOC protobuf::protoc)
  set(PROTOBUF_LIBRARY protobuf::libprotobuf-lite)
  set(PROTOBUF_SHARED_LIBRARY protobuf::libprotobuf-lite)
else()
  find_program(PROTOC protoc)
  find_path(PROTOBUF_INCLUDE_DIR google/protobuf/message_lite.h)
  find_library(PROTOBUF_LIBRARY NAMES libprotobuf-lite.a protobuf-lite NAMES_PER_DIR)
  find_library(PROTOBUF_SHARED_LIBRARY protobuf-lite)
endif()
driftline_need(PROTOBUF_LIBRARY libprotobuf-dev libprotobuf)
driftline_need(PROTOC protobuf-compiler libprotobuf)
if(DRIFTLINE_TESTS)
  find_package(doctest QUIET)
  driftline_need(doctest_FOUND doctest-dev doctest)
endif()
if(DRIFTLINE_BINDINGS)
  find_package(Python 3.10 COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
  driftline_need(Python_FOUND python3-dev python)
endif()

if(missing_on_debian)
  message(FATAL_ERROR "Driftline needs packages that are missing.\n"
    " On Debian or Ubuntu: sudo apt install${missing_on_debian}\n"
    " From conda-forge (see environment.yml):${missing_on_conda}\n")
endif()

find_package(Threads REQUIRED)
if(DRIFTLINE_MPI)
  find_package(MPI COMPONENTS C)
endif()

if(NOT TARGET Kokkos::kokkos)
  # A project that adds this one as a subdirectory must see it too.
  set(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL ON)
  find_package(Kokkos QUIET)
  if(NOT Kokkos_FOUND AND SKBUILD AND NOT Kokkos_ROOT AND NOT DEFINED ENV{Kokkos_ROOT})
    # pip has no bootstrap script before it, so it does that script's work.
    set(deps "$ENV{DRIFTLINE_DEPS}")
    if(NOT deps)
      set(deps ${PROJECT_BINARY_DIR}/deps)
    endif()
    execute_process(
      COMMAND ${CMAKE_COMMAND} -E env DRIFTLINE_DEPS=${deps} CXX=${CMAKE_CXX_COMPILER}
        bash -euc "source cmake/debian.sh; build_kokkos openmp -DKokkos_ENABLE_OPENMP=ON; build_kokkos_kernels openmp"
      WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} COMMAND_ERROR_IS_FATAL ANY)
    set(Kokkos_ROOT ${deps}/openmp)
  endif()
  find_package(Kokkos REQUIRED)
  unset(CMAKE_FIND_PACKAGE_TARGETS_GLOBAL)
endif()
# It is usually installed with Kokkos.
find_package(KokkosKernels REQUIRED HINTS ${Kokkos_ROOT} ${Kokkos_DIR}/../../..)
