// What the steps of the intake share.
#pragma once

#include "core/intake/intake.hpp"
#include "core/parallel/primitives.hpp"

namespace driftline::intake {

/// What kernels have found, in the two words of the mailbox.
struct Findings {
  Span<uint32_t> words;

  Findings(const Exec& exec, Arena& arena) : words(filled(exec, arena, 2, 0U)) {}

  KOKKOS_FUNCTION void require(bool holds) const {
    if (!holds && words[0] == 0) atomic::raise(words[0], 1U);
  }
  KOKKOS_FUNCTION void note_time_bin(uint32_t bin) const {
    if (bin >= words[1]) atomic::raise(words[1], bin + 1);
  }

  /// These two wait for the kernels.
  bool all_hold(const Exec& exec) const { return fetch_few(exec, words)[0] == 0; }
  int64_t n_time_bins(const Exec& exec) const { return static_cast<int64_t>(fetch_few(exec, words)[1]); }
};

/// A host's thread takes a run of values, column by column, in loops that its compiler can vectorise.
inline constexpr int values_per_thread = policies::device_is_host ? 512 : 1;

struct Run {
  int64_t begin;
  int size;

  /// That of one thread, among n values.
  KOKKOS_FUNCTION Run(int64_t thread, int64_t n)
      : begin(thread * values_per_thread),
        size(static_cast<int>(math::min(int64_t{values_per_thread}, n - begin))) {}

  static int64_t threads_for(int64_t n) { return (n + values_per_thread - 1) / values_per_thread; }
};

/// Whether a number of any type is a whole one within bounds, which a double must hold exactly.
template <class T, class Bound>
KOKKOS_FORCEINLINE_FUNCTION bool is_whole(T value, Bound least, Bound most) {
  if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, uint64_t>) {
    const auto real = static_cast<double>(value);
    return math::floor(math::clamp<double>(real, least, most)) == real;
  } else {
    using Wide = std::conditional_t<(sizeof(T) < 4 && sizeof(Bound) <= 4), int, int64_t>;
    return math::clamp<Wide>(value, least, most) == value;
  }
}

/// A column's values where kernels can read them.
AnyValues readable(const Exec& exec, const AnyColumn& column, Arena& arena);

/// Lists as the tables that the host's `DigitList` and `HitList` make of them. They have yet to be checked as
/// tables, and are of no use if `findings` has a fault.
Digits list_digits(const Context& context, const NamedColumns& list, const Findings& findings, Arena& arena);
Clusters list_hits(const Context& context, const NamedColumns& list, const Findings& findings, Arena& arena);

/// The checks of `validate`. Columns that do not fit together throw its Errors.
void check(const Context& context, const Digits& digits, const Findings& findings);
void check(const Context& context, const Clusters& clusters, const Findings& findings);
void check(const Context& context, const StrawHits& hits, const Findings& findings);

/// The detector's, with its rows on the device.
Barrel device_barrel(const Context& context, Arena& arena);

}  // namespace driftline::intake
