#!/usr/bin/env bash
# Installs what is missing, builds Driftline, and tests or demonstrates it.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")"
source cmake/debian.sh

usage() {
  cat <<'TEXT'
usage: ./bootstrap.sh build|test|demo [CMake options]

  build   leave the executable in build/bin/reco
  test    build, then run the tests
  demo    build, simulate a Pb-Pb-like frame, reconstruct it, print efficiency and times

Set Kokkos_ROOT to use an installed Kokkos. Otherwise Kokkos and Kokkos Kernels are built with
OpenMP from Debian's source package, into .deps/ (or $DRIFTLINE_DEPS).
TEXT
}

action=${1:-}
case $action in
  build | test | demo) shift ;;
  -h | --help) usage && exit 0 ;;
  *) usage >&2 && exit 2 ;;
esac

install_packages g++ cmake ninja-build ccache libhdf5-dev libcli11-dev libtomlplusplus-dev \
  nlohmann-json3-dev libfmt-dev libxxhash-dev doctest-dev
[[ $action != test ]] || install_packages python3 valgrind
if [[ -z ${Kokkos_ROOT:-} ]]; then
  build_kokkos openmp -DKokkos_ENABLE_OPENMP=ON
  build_kokkos_kernels openmp
  Kokkos_ROOT=$deps/openmp
fi

# -U forgets the Kokkos of an earlier run.
cmake -S . -B build -G Ninja -UKokkos_DIR -DKokkos_ROOT="$Kokkos_ROOT" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache "$@"
if [[ $action == test ]]; then
  cmake --build build --parallel "$(nproc)"
  ctest --test-dir build --output-on-failure
else
  cmake --build build --parallel "$(nproc)" --target reco
fi

if [[ $action == demo ]]; then
  build/bin/reco simulate -o build/demo.h5 --collisions 4 --particles 1500 --time-bins 1000
  build/bin/reco run build/demo.h5 -o build/demo-tracks.h5
  build/bin/reco qa build/demo.h5 build/demo-tracks.h5
fi
