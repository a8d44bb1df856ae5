#include "core/parallel/primitives.hpp"

namespace driftline {
namespace {

template <class T>
struct ScanInPlace {
  using value_type = T;
  Span<T> values;
  uint64_t* total = nullptr;  ///< In the mailbox, if it is wanted.

  KOKKOS_FUNCTION void operator()(int64_t i, T& sum, bool final) const {
    const T count = i + 1 < values.size() ? values[i] : 0;
    if (final) values[i] = sum;
    if (final && total != nullptr && i + 1 == values.size()) *total = sum;
    sum += count;
  }
};

template <class T>
int64_t scan_and_fetch(const Exec& exec, Span<T> counts) {
  launch_scan(exec, "core::scan", counts.size(), ScanInPlace<T>{counts, exec.mailbox()});
  exec.fence();
  return static_cast<int64_t>(*exec.mailbox());
}

struct CountKeys {
  ConstSpan<uint32_t> keys;
  Span<uint32_t> counts, ranks;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (keys[i] < counts.size() - 1) ranks[i] = atomic::fetch_add(counts[keys[i]], 1U);
  }
};

struct PlaceMembers {
  ConstSpan<uint32_t> keys, offsets, ranks;
  Span<uint32_t> members;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (keys[i] < offsets.size() - 1) members[offsets[keys[i]] + ranks[i]] = static_cast<uint32_t>(i);
  }
};

struct ListMarked {
  using value_type = uint32_t;
  ConstSpan<uint16_t> marks;
  Span<uint32_t> chosen;
  uint64_t* count;

  KOKKOS_FUNCTION void operator()(int64_t run, uint32_t& slot, bool final) const {
    uint32_t next = slot;
    for (uint32_t bits = marks[run]; final && bits != 0; bits &= bits - 1)
      chosen[next++] = static_cast<uint32_t>(run * detail::select_run + math::lowest_bit(bits));
    slot += math::popcount(marks[run]);
    if (final && run + 1 == marks.size()) *count = slot;
  }
};

}  // namespace

ConstSpan<uint32_t> detail::select_marked(const Exec& exec, ConstSpan<uint16_t> marks, Arena& arena) {
  const ListMarked list{marks, arena.take<uint32_t>(marks.size() * select_run), exec.mailbox()};
  launch_scan(exec, "core::list_marked", marks.size(), list);
  exec.fence();
  return list.chosen.part(0, static_cast<int64_t>(*exec.mailbox()));
}

void counts_to_offsets(const Exec& exec, Span<uint32_t> counts) {
  launch_scan(exec, "core::scan", counts.size(), ScanInPlace<uint32_t>{counts});
}

void counts_to_offsets(const Exec& exec, Span<uint64_t> counts) {
  launch_scan(exec, "core::scan", counts.size(), ScanInPlace<uint64_t>{counts});
}

int64_t count_total(const Exec& exec, Span<uint32_t> counts) { return scan_and_fetch(exec, counts); }
int64_t count_total(const Exec& exec, Span<uint64_t> counts) { return scan_and_fetch(exec, counts); }

Groups group_by_key(const Context& context, ConstSpan<uint32_t> keys, int64_t n_groups, Arena& arena) {
  const Span<uint32_t> offsets = filled(context.exec, arena, n_groups + 1, 0U);
  const Span<uint32_t> members = arena.take<uint32_t>(keys.size());
  Arena scratch(context.pool);
  const Span<uint32_t> ranks = scratch.take<uint32_t>(keys.size());
  launch(context.exec, "core::count_keys", keys.size(), CountKeys{keys, offsets, ranks});
  counts_to_offsets(context.exec, offsets);
  launch(context.exec, "core::place_members", keys.size(), PlaceMembers{keys, offsets, ranks, members});
  return {offsets, members};
}

}  // namespace driftline
