# Shell functions that get the dependencies on Debian and Ubuntu. For bootstrap.sh, pip and .ci/run.

deps=$(realpath -m "${DRIFTLINE_DEPS:-.deps}")

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_packages NAME...
install_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "There is no apt here, so these must be installed already: $*" >&2
    return
  fi
  local package missing=()
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  # An unreachable third-party source must not stop us; a missing package fails the next command.
  as_root apt-get update -qq || true
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Debian's binary Kokkos is Serial only, so we take the source, which is part of Trilinos. apt gets a
# private copy of the machine's sources with deb turned into deb-src; its own lists are not touched.
unpack_kokkos() {
  grep -qs '<cstdint>' "$deps/source/kokkos/core/src/Kokkos_Macros.hpp" && return
  if ! command -v apt-get >/dev/null; then
    echo "Kokkos cannot be fetched without apt. Install it and set Kokkos_ROOT." >&2
    return 1
  fi
  local work=$deps/download file list parts
  rm -rf "$work" "$deps/source"
  mkdir -p "$work"/{sources,lists/partial,unpacked}
  eval "$(apt-config shell list Dir::Etc::SourceList/f parts Dir::Etc::SourceParts/d)"
  for file in "$list" "$parts"/*.list "$parts"/*.sources; do
    [[ -f $file ]] || continue
    sed -E '/^\s*deb-src\s/d; s/^\s*deb\s/deb-src /; s/^Types:.*/Types: deb-src/' "$file" \
      >"$work/sources/${file##*/}"
  done
  local apt=(apt-get -qq -o Dir::Etc::SourceList=/dev/null -o Dir::Etc::SourceParts="$work/sources"
    -o Dir::State::Lists="$work/lists" -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache=
    -o APT::Sandbox::User="$(id -un)")
  echo "Fetching Kokkos from the trilinos source package"
  "${apt[@]}" update 2>"$work/update.log" || true # Some sources have no source packages.
  (cd "$work" && "${apt[@]}" source --download-only trilinos) || { cat "$work/update.log" >&2 && return 1; }
  tar -xf "$work"/trilinos_*.orig.tar.* -C "$work/unpacked" --strip-components=2 --no-same-owner \
    --wildcards --no-wildcards-match-slash '*/packages/kokkos' '*/packages/kokkos-kernels'
  # Kokkos 3.4 relies on a header that GCC 13 no longer includes by the way.
  sed -i 's|^#define KOKKOS_MACROS_HPP|&\n#include <cstdint>|' "$work/unpacked/kokkos/core/src/Kokkos_Macros.hpp"
  mv "$work/unpacked" "$deps/source"
  rm -rf "$work"
}

# install_project PROJECT FLAVOUR [CMake options]: builds once, into $deps/FLAVOUR.
install_project() {
  # The marker names the recipe, so that a build by an earlier one is made again.
  local project=$1 prefix=$deps/$2 work=$deps/build-$1-$2 marker=$deps/$2/$1-pic.done
  shift 2
  [[ -f $marker ]] && return
  unpack_kokkos
  echo "Building $project in $prefix"
  rm -rf "$work"
  if ! { cmake -S "$deps/source/$project" -B "$work" -G Ninja -DCMAKE_BUILD_TYPE=Release \
    -DCMAKE_CXX_STANDARD=17 -DCMAKE_POSITION_INDEPENDENT_CODE=ON -DCMAKE_INSTALL_PREFIX="$prefix" "$@" &&
    cmake --build "$work" --parallel "$(nproc)" --target install; } >"$work.log" 2>&1; then
    tail -n 40 "$work.log" >&2
    return 1
  fi
  rm -rf "$work" "$work.log"
  touch "$marker"
}

# build_kokkos FLAVOUR [CMake options]
build_kokkos() { install_project kokkos "$@"; }

# build_kokkos_kernels FLAVOUR [CMake options]
build_kokkos_kernels() {
  install_project kokkos-kernels "$1" -DKokkos_ROOT="$deps/$1" -DKokkosKernels_ADD_DEFAULT_ETI=OFF "${@:2}"
}
