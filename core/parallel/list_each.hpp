// Count, scan and fill, for work in which each item gives any number of values.
#pragma once

#include "core/parallel/primitives.hpp"

namespace driftline {

template <class T>
struct Lists {
  ConstSpan<uint64_t> offsets;  ///< Where each item's values start, and the end.
  ConstSpan<T> values;

  KOKKOS_FUNCTION ConstSpan<T> operator[](int64_t item) const { return values.slice(offsets, item); }
};

/// Takes one item's values. While they are only counted, it has no room.
template <class T>
struct Sink {
  Span<T> room;
  int64_t size = 0;

  KOKKOS_FORCEINLINE_FUNCTION void add(const T& value) {
    if (size < room.size()) room[size] = value;
    ++size;
  }
};

namespace detail {

/// One kernel serves both passes, so that they round alike and agree on every cut.
template <class T, class Make>
struct ListEach {
  Make make;
  Span<uint64_t> offsets;
  Span<T> values;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    Sink<T> sink{values.empty() ? values : values.slice(offsets, i)};
    if (!values.empty() && sink.room.empty()) return;
    make(i, sink);
    if (values.empty()) offsets[i] = sink.size;
  }
};

}  // namespace detail

/// Calls `make(i, sink)` twice for each of n items, and gives what they add, in order. Waits for the device,
/// to size the lists.
template <class T, Kernel K, class Make>
Lists<T> list_each(const Exec& exec, const char* label, int64_t n, const Make& make, Arena& arena) {
  detail::ListEach<T, Make> functor{make, arena.take<uint64_t>(n + 1), {}};
  launch<K>(exec, label, n, functor);
  functor.values = arena.take<T>(count_total(exec, functor.offsets));
  if (!functor.values.empty()) launch<K>(exec, label, n, functor);
  return {functor.offsets, functor.values};
}

}  // namespace driftline
