// Many short sorts at once. A team takes one group through all the passes of merge_sort.hpp, with a barrier
// between them, so the group stays in the cache.
#pragma once

#include "core/parallel/merge_sort.hpp"

namespace driftline {
namespace detail {

template <class T, class Less>
struct SortGroups {
  ConstSpan<uint32_t> offsets;
  Span<T> values, spare;
  Less less;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const Span<T> own = values.slice(offsets, team.item());
    Span<T> from = own;
    Span<T> to = spare.slice(offsets, team.item());
    const auto each_piece = [&](const auto& work) {
      for (int64_t piece = team.rank(); piece * sorted_piece < own.size(); piece += team.size()) work(piece);
      team.barrier();
    };
    each_piece(SortPieces<T, Less>{own, less});
    for (int64_t run_length = sorted_piece; run_length < own.size(); run_length *= 2) {
      each_piece(MergeRuns<T, Less>{from, to, run_length, less});
      const Span<T> merged = to;
      to = from;
      from = merged;
    }
    for (int64_t i = team.rank(); from.data() != own.data() && i < own.size(); i += team.size())
      own[i] = from[i];
  }
};

}  // namespace detail

/// Sorts the values between each offset and the next, in place.
template <class T, class Less>
void sort_groups(const Context& context, ConstSpan<uint32_t> offsets, Span<T> values, const Less& less) {
  Arena work(context.pool);
  launch_teams<Kernel::whole_row>(
      context.exec, "core::sort_groups", static_cast<int>(offsets.size() - 1), 0,
      detail::SortGroups<T, Less>{offsets, values, work.take<T>(values.size()), less});
}

}  // namespace driftline
