#!/usr/bin/env bash
# Installs what is missing, builds Driftline, and tests or demonstrates it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
source cmake/debian.sh

usage() {
  cat <<'TEXT'
usage: ./bootstrap.sh build|test|demo|package|wheel [CMake options]

  build     leave the executable in build/bin/reco, ready for `cmake --install build`
  test      build, then run the tests
  demo      build, simulate a Pb-Pb-like frame, reconstruct it, print efficiency and times
  package   build, and leave a tarball and a .deb in build/
  wheel     leave a self-contained Python wheel in dist/; needs micromamba

Set Kokkos_ROOT to use an installed Kokkos and Kokkos Kernels, for a CPU or a GPU. Otherwise they
are built with OpenMP from Debian's source package, into .deps/ (or $DRIFTLINE_DEPS).
TEXT
}

action=${1:-}
case $action in
  build | test | demo | package) shift ;;
  wheel)
    source cmake/wheel.sh
    build_wheel "${@:2}"
    exit
    ;;
  -h | --help) usage && exit 0 ;;
  *) usage >&2 && exit 2 ;;
esac

install_packages g++ cmake ninja-build ccache libhdf5-dev zlib1g-dev libcli11-dev libtomlplusplus-dev \
  nlohmann-json3-dev libfmt-dev libxxhash-dev libeigen3-dev libcsv-dev doctest-dev libonnx-dev libprotobuf-dev protobuf-compiler
install_packages libopenmpi-dev openmpi-bin python3-dev python3-h5py python3-matplotlib python3-plotly
[[ $action != test ]] || install_packages valgrind
[[ $action != package ]] || install_packages dpkg-dev file
own=()
command -v apt-get >/dev/null && [[ -z ${CONDA_PREFIX:-} ]] && own+=(-DDRIFTLINE_PYTHON=/usr/bin/python3)
if [[ -z ${Kokkos_ROOT:-} ]]; then
  build_kokkos openmp -DKokkos_ENABLE_OPENMP=ON
  build_kokkos_kernels openmp
  Kokkos_ROOT=$deps/openmp
  own+=(-DDRIFTLINE_BUNDLE_KOKKOS="$Kokkos_ROOT")
fi

# Another Kokkos than that of an earlier run may need another compiler.
grep -qsxF -e "Kokkos_ROOT:UNINITIALIZED=$Kokkos_ROOT" build/CMakeCache.txt || rm -rf build/CMakeCache.txt build/CMakeFiles
cmake -S . -B build -G Ninja -DKokkos_ROOT="$Kokkos_ROOT" \
  -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache || true)" "${own[@]}" "$@"
if [[ $action == test ]]; then
  cmake --build build --parallel "$(nproc)"
  ctest --test-dir build --output-on-failure
else
  cmake --build build --parallel "$(nproc)" --target reco driftline
fi
[[ $action != package ]] || (cd build && cpack)

if [[ $action == demo ]]; then
  build/bin/reco simulate --force -o build/demo.h5 --collisions 4 --particles 1500 --time-bins 1000
  build/bin/reco run build/demo.h5 --force -o build/demo-tracks.h5
  build/bin/reco qa build/demo.h5 build/demo-tracks.h5
fi
