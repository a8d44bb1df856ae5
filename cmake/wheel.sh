# For bootstrap.sh: a wheel that has all its libraries in it. conda-forge's compilers build for glibc 2.28,
# whatever the machine has.

# build_wheel [CMake options]
build_wheel() {
  local tools=$deps/wheel-tools version option
  # A wheel for 3.12 serves all later versions.
  version=${PYTHON_VERSION:-$(python3 -c 'import sys; print("%d.%d" % min(sys.version_info[:2], (3, 12)))')}
  if ! command -v micromamba >/dev/null; then
    echo "A wheel is built with conda-forge's compilers, so micromamba must be on the PATH." >&2
    return 1
  fi
  install_packages libcsv-dev libonnx-dev
  # These versions of curl, which HDF5 links, and of protobuf need no newer C++ library than glibc 2.28 came with.
  [[ -x $tools/bin/python$version ]] ||
    micromamba create --yes --quiet --prefix "$tools" --override-channels --channel conda-forge \
      "python=$version" pip gcc_linux-64=13 gxx_linux-64=13 sysroot_linux-64=2.28 cmake ninja patchelf \
      'hdf5=1.14.*=nompi*' 'libcurl<8.19' 'libprotobuf=3.14' zlib cli11 fmt nlohmann_json tomlplusplus xxhash eigen
  # Debian's libcsv asks for next to nothing of glibc. Its folder must stay off the search path.
  cp -a /usr/lib/x86_64-linux-gnu/libcsv.so* "$tools/lib"
  cp /usr/include/csv.h "$tools/include"
  "$tools/bin/python" -m pip install --quiet auditwheel

  export PATH=$tools/bin:$PATH CC=x86_64-conda-linux-gnu-gcc CXX=x86_64-conda-linux-gnu-g++
  local settings=(-DCMAKE_PREFIX_PATH="$tools" -DDRIFTLINE_MPI=OFF -DONNX_SCHEMA=/usr/include/onnx/onnx.proto
    -DCMAKE_{EXE,MODULE}_LINKER_FLAGS="-static-libstdc++ -static-libgcc")
  if [[ -z ${Kokkos_ROOT:-} ]]; then
    build_kokkos wheel -DKokkos_ENABLE_OPENMP=ON
    build_kokkos_kernels wheel
    Kokkos_ROOT=$deps/wheel
  fi
  local options=()
  for option in "${settings[@]}" -DKokkos_ROOT="$Kokkos_ROOT" "$@"; do
    options+=(--config-settings=cmake.args="$option")
  done
  rm -rf build-wheel/unrepaired
  python -m pip wheel --no-deps --wheel-dir build-wheel/unrepaired --config-settings=build-dir="build-wheel/$version" \
    "${options[@]}" .
  # A GPU's driver belongs to the machine.
  python -m auditwheel repair --plat manylinux_2_28_x86_64 --exclude libcuda.so.1 --wheel-dir dist build-wheel/unrepaired/*.whl
}
