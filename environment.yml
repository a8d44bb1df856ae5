# The compiler and the libraries, for a machine without apt (docs/building.md). Kokkos and libcsv are not among them.
name: driftline
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gcc_linux-64=15
  - gxx_linux-64=15
  - cmake
  - ninja
  - pkg-config
  - hdf5
  - zlib
  - cli11
  - fmt
  - nlohmann_json
  - tomlplusplus
  - xxhash
  - eigen
  - libprotobuf
  - doctest
  - python
  - pip
  - h5py
  - matplotlib-base
  - plotly
  - pip:
      - onnx # Only for its schema. That of conda-forge would hold protobuf back.
