// A sort of any length by comparisons. Short runs are sorted by one thread each, and then merged in pairs
// until one is left. In a merge each thread makes one short piece of the output, and finds by bisection where
// in the two runs that piece starts: the merge path of Odeh, Green, Mwassi, Shmueli and Birk (IPDPS
// workshops, 2012).
#pragma once

#include "core/parallel/primitives.hpp"

namespace driftline {
namespace detail {

/// A GPU wants many threads, and a host few bisections.
inline constexpr int64_t sorted_piece = policies::device_is_host ? 256 : 8;

template <class T, class Less>
struct SortPieces {
  Span<T> values;
  Less less;

  KOKKOS_FUNCTION void operator()(int64_t piece) const {
    const int64_t begin = piece * sorted_piece;
    serial_sort(values.part(begin, math::min(int64_t{sorted_piece}, values.size() - begin)), less);
  }
};

template <class T, class Less>
struct MergeRuns {
  ConstSpan<T> from;
  Span<T> to;
  int64_t run_length;
  Less less;

  KOKKOS_FUNCTION void operator()(int64_t piece) const {
    const int64_t begin = piece * sorted_piece;
    const int64_t pair = begin / (2 * run_length) * (2 * run_length);
    const ConstSpan<T> a = from.part(pair, math::min(run_length, from.size() - pair));
    const ConstSpan<T> b = from.part(pair + a.size(), math::min(run_length, from.size() - pair - a.size()));
    const int64_t before = begin - pair;
    int64_t i = partition_point(math::max(int64_t{0}, before - b.size()), math::min(before, a.size()),
                                [&](int64_t k) { return !less(b[before - k - 1], a[k]); });
    int64_t j = before - i;
    for (int64_t out = begin; out < math::min(begin + sorted_piece, to.size()); ++out)
      to[out] = j == b.size() || (i < a.size() && !less(b[j], a[i])) ? a[i++] : b[j++];
  }
};

}  // namespace detail

/// For whole numbers.
struct Rising {
  KOKKOS_FUNCTION bool operator()(uint64_t a, uint64_t b) const { return a < b; }
};

/// The sorted values, which lie either in `values` or in the arena. Equal ones come in any order.
template <class T, class Less>
Span<T> merge_sort(const Exec& exec, Span<T> values, const Less& less, Arena& arena) {
  const int64_t n_pieces = (values.size() + detail::sorted_piece - 1) / detail::sorted_piece;
  launch(exec, "core::sort_pieces", n_pieces, detail::SortPieces<T, Less>{values, less});
  Span<T> spare = arena.take<T>(values.size());
  for (int64_t run_length = detail::sorted_piece; run_length < values.size(); run_length *= 2) {
    launch(exec, "core::merge_runs", n_pieces, detail::MergeRuns<T, Less>{values, spare, run_length, less});
    std::swap(values, spare);
  }
  return values;
}

}  // namespace driftline
