// The parallel building blocks: fill, scan, select and group. Their results never depend on which
// thread came first.
#pragma once

#include <algorithm>

#include "core/context/context.hpp"
#include "core/parallel/lane_runs.hpp"
#include "core/tables/transfer.hpp"
#include "policies/atomics.hpp"
#include "policies/launch.hpp"

namespace driftline {

namespace detail {

template <class T>
struct Fill {
  Span<T> values;
  T value;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if constexpr (alignof(T) == 16) {
      store_as(values[i], value);
    } else {
      values[i] = value;
    }
  }
};

template <class T>
struct alignas(16) SixteenBytes {
  static constexpr int size = 16 / sizeof(T);
  T values[size];
};

template <class Predicate>
struct Select {
  using value_type = uint32_t;
  Predicate keep;
  Span<uint32_t> chosen;
  uint64_t* count;

  KOKKOS_FUNCTION void operator()(int64_t i, uint32_t& slot, bool final) const {
    const uint32_t kept = keep(static_cast<uint32_t>(i)) ? 1 : 0;
    if (final && policies::device_is_host) {
      // Always storing spares a host a branch that it cannot predict.
      uint32_t unwanted = 0;
      uint32_t* const places[] = {&unwanted, chosen.data() + slot};
      *places[kept] = static_cast<uint32_t>(i);
    } else if (final && kept != 0) {
      chosen[slot] = static_cast<uint32_t>(i);
    }
    slot += kept;
    if (final && i + 1 == chosen.size()) *count = slot;
  }
};

/// A scan costs a GPU far more for each item than most predicates do. So with many items, a thread first asks
/// a run of them and keeps a bit for each, and only the runs are scanned.
inline constexpr int64_t many_to_select = 1 << 20;
inline constexpr int select_run = 16;

template <class Predicate>
struct MarkKept {
  Predicate keep;
  int64_t n;
  Span<uint16_t> marks;

  KOKKOS_FUNCTION void operator()(int64_t run) const {
    uint32_t bits = 0;
    for (int k = 0; k < select_run; ++k) {
      if (const int64_t i = run * select_run + k; i < n)
        bits |= (keep(static_cast<uint32_t>(i)) ? 1U : 0U) << k;
    }
    marks[run] = static_cast<uint16_t>(bits);
  }
};

/// Waits.
ConstSpan<uint32_t> select_marked(const Exec& exec, ConstSpan<uint16_t> marks, Arena& arena);

template <class T>
struct Gather {
  ConstSpan<T> from;
  ConstSpan<uint32_t> indices;
  Span<T> to;

  /// On a GPU, neighbouring threads copy neighbouring words of a large value.
  static constexpr int parts = policies::device_is_host || alignof(T) < 8 ? 1 : sizeof(T) / 8;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if constexpr (parts == 1) {
      to[i] = from[indices[i]];
    } else {
      reinterpret_cast<uint64_t*>(to.data())[i] =
          reinterpret_cast<const uint64_t*>(&from[indices[i / parts]])[i % parts];
    }
  }
};

}  // namespace detail

template <class T>
Span<T> filled(const Exec& exec, Arena& arena, int64_t n, T value) {
  const Span<T> values = arena.take<T>(n);
  if constexpr (!policies::device_is_host && std::is_arithmetic_v<T>) {
    // A GPU's thread stores 16 bytes. An arena's arrays have room for that at their ends.
    using Many = detail::SixteenBytes<T>;
    Many many{};
    std::fill_n(many.values, Many::size, value);
    const Span<Many> all(reinterpret_cast<Many*>(values.data()), (n + Many::size - 1) / Many::size);
    launch(exec, "core::fill", all.size(), detail::Fill<Many>{all, many});
  } else {
    launch(exec, "core::fill", n, detail::Fill<T>{values, value});
  }
  return values;
}

/// Turns n counts, followed by one spare entry, into n + 1 offsets.
void counts_to_offsets(const Exec& exec, Span<uint32_t> counts);
void counts_to_offsets(const Exec& exec, Span<uint64_t> counts);

/// The same, and returns the total. Waits.
int64_t count_total(const Exec& exec, Span<uint32_t> counts);
int64_t count_total(const Exec& exec, Span<uint64_t> counts);

/// The indices below n for which `keep` holds, in rising order. Hosts ask `keep` twice. Waits.
template <class Predicate>
ConstSpan<uint32_t> select(const Exec& exec, const char* label, int64_t n, const Predicate& keep,
                           Arena& arena) {
  if (n == 0) return {};
  if constexpr (!policies::device_is_host) {
    if (n >= detail::many_to_select) {
      const Span<uint16_t> marks = arena.take<uint16_t>((n - 1) / detail::select_run + 1);
      launch(exec, label, marks.size(), detail::MarkKept<Predicate>{keep, n, marks});
      return detail::select_marked(exec, marks, arena);
    }
  }
  const detail::Select<Predicate> functor{keep, arena.take<uint32_t>(n), exec.mailbox()};
  launch_scan(exec, label, n, functor);
  exec.fence();
  return functor.chosen.part(0, static_cast<int64_t>(*exec.mailbox()));
}

/// A predicate for `select`, where a kernel has worked out the answers.
struct IsFlagged {
  ConstSpan<uint8_t> flags;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return flags[i] != 0; }
};

/// The values at some indices.
template <class T>
Span<T> gather(const Exec& exec, ConstSpan<T> from, ConstSpan<uint32_t> indices, Arena& arena) {
  const Span<T> to = arena.take<T>(indices.size());
  launch(exec, "core::gather", to.size() * detail::Gather<T>::parts, detail::Gather<T>{from, indices, to});
  return to;
}

/// All the parts, one after the other.
template <class T>
Span<T> concatenate(const Exec& exec, const std::vector<ConstSpan<T>>& parts, Arena& arena) {
  int64_t n = 0;
  for (const ConstSpan<T>& part : parts) n += part.size();
  const Span<T> whole = arena.take<T>(n);
  n = 0;
  for (const ConstSpan<T>& part : parts) {
    copy_bytes<policies::DeviceSpace, policies::DeviceSpace>(exec, whole.data() + n, part.data(),
                                                             part.size() * sizeof(T));
    n += part.size();
  }
  return whole;
}

/// Has a host fetch the values at some indices, all at once. An index that is out of range is passed over.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION void prefetch_at(ConstSpan<uint32_t> indices, Span<T> values) {
  if constexpr (policies::device_is_host) {
    for (int64_t k = 0; k < indices.size(); ++k)
      prefetch(values.data() + math::min(int64_t{indices[k]}, values.size()));
  }
}

/// A range of indices.
struct alignas(8) Range {
  uint32_t begin, end;
};

struct Groups {
  ConstSpan<uint32_t> offsets;  ///< Where each group starts in `members`, and the end.
  Span<uint32_t> members;
};

/// A counting sort of the indices of `keys`, without those whose key is `n_groups` or more. The order within
/// a group is arbitrary, so a caller either sorts it or breaks its ties by index.
Groups group_by_key(const Context& context, ConstSpan<uint32_t> keys, int64_t n_groups, Arena& arena);

/// The first index in [begin, end) for which `before` is false; it must be true for all earlier ones.
template <class Index, class Predicate>
KOKKOS_FORCEINLINE_FUNCTION Index partition_point(Index begin, Index end, const Predicate& before) {
  while (begin < end) {
    const Index middle = begin + (end - begin) / 2;
    if (before(middle)) {
      begin = middle + 1;
    } else {
      end = middle;
    }
  }
  return begin;
}

/// Sorts within one thread. A Shell sort: no stack, and an insertion sort for the usual few values.
template <class T, class Less>
KOKKOS_FUNCTION void serial_sort(Span<T> values, const Less& less) {
  int64_t gap = 1;
  while (gap * 9 < values.size()) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (int64_t i = gap; i < values.size(); ++i) {
      const T value = values[i];
      int64_t j = i;
      for (; j >= gap && less(value, values[j - gap]); j -= gap) values[j] = values[j - gap];
      values[j] = value;
    }
  }
}

}  // namespace driftline
