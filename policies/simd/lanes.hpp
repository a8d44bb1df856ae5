// One value for each of the tracks, or hits, that a thread works on at once.
//
// On a GPU that is one, and `Lanes<T>` is plain T. On a host it is as many as a SIMD register holds. Code
// that serves both has no branch on a lane's value: a comparison gives a `Mask`, and `pick` chooses by it.
//
//   lane(a, l)          the value in one lane; `set_lane` changes it
//   lanes_of<T>(f)      f(l) in each lane l
//   load_lanes<T>(p)    successive values from memory; `store_lanes` puts them back
//   convert<T>(a)       each value cast to T
//   same_bits<T>(a)     each value's bits as a T
//   least_lane(a)       the least of the values
//   lane_bits(mask)     a bit for each lane
//   lanes_in(bits)      the numbers of the lanes that have their bit, in the first lanes
//   from_lanes(a, from) in each lane, the value of the lane that `from` names
#pragma once

#include "policies/simd/words.hpp"

#if defined(KOKKOS_ENABLE_CUDA) || defined(KOKKOS_ENABLE_HIP) || defined(KOKKOS_ENABLE_SYCL)
#define DRIFTLINE_LANES 1

namespace driftline {

inline constexpr int lane_count = 1;
template <class T>
using Lanes = T;
using Mask = bool;

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T lane(T a, int /*l*/) {
  return a;
}
template <class T>
KOKKOS_FORCEINLINE_FUNCTION void set_lane(T& a, int /*l*/, T value) {
  a = value;
}
template <class T, class Value>
KOKKOS_FORCEINLINE_FUNCTION T lanes_of(const Value& value) {
  return static_cast<T>(value(0));
}
template <class Pair, class Value>
KOKKOS_FORCEINLINE_FUNCTION Pair split_words(const Value& value) {
  const uint64_t both = value(0);
  return {static_cast<uint32_t>(both), static_cast<uint32_t>(both >> 32)};
}
template <class T, class Stored>
KOKKOS_FORCEINLINE_FUNCTION T load_lanes(const Stored* from) {
  return static_cast<T>(*from);
}
template <class Stored, class T>
KOKKOS_FORCEINLINE_FUNCTION void store_lanes(Stored* to, T value) {
  *to = static_cast<Stored>(value);
}
template <int N>
KOKKOS_FORCEINLINE_FUNCTION void add_first_lanes(uint32_t* values, uint32_t steps) {
  *values += steps;
}
template <class Pair, class Record>
KOKKOS_FORCEINLINE_FUNCTION Pair load_split(const Record* from) {
  return load_as<Pair>(*from);
}
template <class Quad, class Record>
KOKKOS_FORCEINLINE_FUNCTION Quad split_records(const Record& record) {
  return load_as<Quad>(record(0));
}
template <class Quad, class Record>
KOKKOS_FORCEINLINE_FUNCTION void join_records(const Quad& quad, const Record& record) {
  store_as(record(0), quad);
}
template <class Pair, class Record>
KOKKOS_FORCEINLINE_FUNCTION void join_words(const Pair& pair, const Record& record) {
  join_records(pair, record);
}
KOKKOS_FORCEINLINE_FUNCTION int32_t lanes_in(uint32_t /*bits*/) { return 0; }
KOKKOS_FORCEINLINE_FUNCTION uint32_t from_lanes(uint32_t values, int32_t /*from*/) { return values; }
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T least_lane(T a) {
  return a;
}

}  // namespace driftline
#else
#include "policies/simd/simd.hpp"
#endif

namespace driftline {

using Floats = Lanes<float>;
using Ints = Lanes<int32_t>;
using Words = Lanes<uint32_t>;

/// What a comparison of two such values gives.
template <class Real>
using MaskOf = decltype(Real() < Real());

/// For a parameter that takes its type from another, so that a plain number may stand for it.
template <class T>
using Same = typename std::enable_if<true, T>::type;

// The same functions for plain numbers.
template <class T>
KOKKOS_FORCEINLINE_FUNCTION T pick(bool which, T yes, Same<T> no) {
  return which ? yes : no;
}
template <class To, class From, class = std::enable_if_t<std::is_arithmetic_v<From>>>
KOKKOS_FORCEINLINE_FUNCTION To convert(From from) {
  return static_cast<To>(from);
}
template <class To, class From, class = std::enable_if_t<std::is_arithmetic_v<From>>>
KOKKOS_FORCEINLINE_FUNCTION To same_bits(From from) {
  To to{};
  __builtin_memcpy(&to, &from, sizeof to);
  return to;
}
KOKKOS_FORCEINLINE_FUNCTION uint32_t lane_bits(bool mask) { return mask ? 1 : 0; }

template <class AnyMask>
KOKKOS_FORCEINLINE_FUNCTION bool any_lane(AnyMask mask) {
  return lane_bits(mask) != 0;
}

/// Exact if the quotient lies from 0 to 2^20 and the divisor is positive. Lanes can divide only floats, and a
/// GPU divides those far more quickly.
template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION Whole small_quotient(Whole a, Whole b) {
  const auto near = convert<int32_t>(convert<float>(a) / convert<float>(b) + 0.5F);
  return pick(near * b > a, near - 1, near);
}

/// 1 where the mask holds, and 0 elsewhere.
KOKKOS_FORCEINLINE_FUNCTION Ints one_if(Mask mask) { return pick(mask, Ints(1), 0); }

/// Calls `visit(l)` for the lanes in which the mask holds.
template <class Visit>
KOKKOS_FORCEINLINE_FUNCTION void each_lane(Mask mask, const Visit& visit) {
  if constexpr (lane_count == 1) {
    if (any_lane(mask)) visit(0);
  } else {
    for (uint32_t bits = lane_bits(mask); bits != 0; bits &= bits - 1) visit(math::lowest_bit(bits));
  }
}

template <class T>
KOKKOS_FORCEINLINE_FUNCTION T greatest_lane(Lanes<T> a) {
  return -least_lane(-a);
}

/// The halves of an 8-byte record in each lane.
struct WordPairs {
  Words low, high;
};

/// `record(l)` gives a record for each lane, which costs one load.
template <class Load>
KOKKOS_FORCEINLINE_FUNCTION WordPairs pairs_of(const Load& record) {
  return split_words<WordPairs>([&](int l) {
    const auto value = record(l);
    uint64_t both = 0;
    static_assert(sizeof value == sizeof both);
    __builtin_memcpy(&both, &value, sizeof both);
    return both;
  });
}

/// Of successive records.
template <class Record>
KOKKOS_FORCEINLINE_FUNCTION WordPairs load_pairs(const Record* from) {
  static_assert(sizeof(Record) == 8);
  return load_split<WordPairs>(from);
}

/// `record(l)` gives a reference to each lane's record.
template <class Record>
KOKKOS_FORCEINLINE_FUNCTION void store_pairs(const WordPairs& pairs, const Record& record) {
  static_assert(sizeof(record(0)) == 8);
  join_words(pairs, record);
}

/// The words of a 16-byte record in each lane.
struct WordQuads {
  Words word[4];
};

/// `record(l)` gives a reference to each lane's record.
template <class Record>
KOKKOS_FORCEINLINE_FUNCTION WordQuads quads_of(const Record& record) {
  static_assert(sizeof(record(0)) == 16);
  return split_records<WordQuads>(record);
}

/// The reverse.
template <class Record>
KOKKOS_FORCEINLINE_FUNCTION void store_quads(const WordQuads& quads, const Record& record) {
  static_assert(sizeof(record(0)) == 16);
  join_records(quads, record);
}

/// The values of all lanes, for code that takes each in turn.
template <class T>
class Apart {
 public:
  KOKKOS_FORCEINLINE_FUNCTION explicit Apart(Lanes<T> values) {
    store_lanes(values_, values);
#if DRIFTLINE_LANES > 1
    // A host reads them from memory more quickly than it picks them out of a register, as compilers would.
    asm("" : "+m"(values_));
#endif
  }
  KOKKOS_FORCEINLINE_FUNCTION T operator[](int l) const { return values_[l]; }

 private:
  /// A store that straddled two cache lines would stall the loads after it.
  alignas(Lanes<T>) T values_[lane_count];
};

/// `table[index]` in each lane.
template <class T, class Table, class Index>
KOKKOS_FORCEINLINE_FUNCTION Lanes<T> look_up(const Table& table, Index index) {
  const Apart<decltype(lane(index, 0))> at(index);
  return lanes_of<T>([&](int l) { return table[at[l]]; });
}

/// The same for records of 8 bytes.
template <class Table, class Index>
KOKKOS_FORCEINLINE_FUNCTION WordPairs look_up_pairs(const Table& table, Index index) {
  const Apart<decltype(lane(index, 0))> at(index);
  return pairs_of([&](int l) { return load_as<uint64_t>(table[at[l]]); });
}

/// `first`, `first` + 1, and so on.
KOKKOS_FORCEINLINE_FUNCTION Ints counting_from(int32_t first) {
  return lanes_of<int32_t>([](int l) { return l; }) + first;
}

/// The signed 16-bit numbers in a word.
KOKKOS_FORCEINLINE_FUNCTION Floats low_half(Words word) {
  return convert<float>(convert<int32_t>(word << 16) >> 16);
}
KOKKOS_FORCEINLINE_FUNCTION Floats high_half(Words word) {
  return convert<float>(convert<int32_t>(word) >> 16);
}

/// Asks a host to fetch memory that it will soon read. A GPU has other threads to run instead.
KOKKOS_FORCEINLINE_FUNCTION void prefetch([[maybe_unused]] const void* memory) {
#if !defined(__CUDA_ARCH__) && !defined(__HIP_DEVICE_COMPILE__)
  __builtin_prefetch(memory);
#endif
}

/// The same on a GPU too. There it seldom pays, unless the threads of a warp ask for neighbouring lines.
KOKKOS_FORCEINLINE_FUNCTION void prefetch_anywhere(const void* memory) {
#if defined(__CUDA_ARCH__)
  asm volatile("prefetch.global.L2 [%0];" ::"l"(memory));
#else
  prefetch(memory);
#endif
}

namespace math {

/// The natural logarithm of a positive number to within 0.03, read off its bit pattern.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real rough_log(Real value) {
  static_assert(!std::is_integral_v<Real>);
  return convert<float>(same_bits<int32_t>(value)) * 8.262958e-8F - 88.0F;
}

/// To within 1e-4 (Abramowitz and Stegun, 4.4.45). An argument beyond +-1 counts as that.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real rough_asin(Real sine) {
  const Real x = min(fabs(sine), Real(1.0F));
  const Real angle =
      pi / 2 - sqrt(1 - x) * (1.5707288F + x * (-0.2121144F + x * (0.074261F - 0.0187293F * x)));
  return pick(sine < 0, -angle, angle);
}

/// The square root, rounded down. Exact on every backend for values below 2^30.
template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION Whole integer_sqrt(Whole value) {
  auto root = convert<int32_t>(sqrt(convert<float>(value)));
  root = pick(root * root > value, root - 1, root);
  return pick((root + 1) * (root + 1) <= value, root + 1, root);
}

/// The position of each lane's lowest set bit, which is the exponent of that bit as a float.
KOKKOS_FORCEINLINE_FUNCTION Ints lowest_bits(Words bits) {
  return ((same_bits<int32_t>(convert<float>(convert<int32_t>(bits & (0U - bits)))) >> 23) & 0xFF) - 127;
}

/// The inverse of `rough_log`, for arguments within +-80.
template <class Real>
KOKKOS_FORCEINLINE_FUNCTION Real rough_exp(Real value) {
  return same_bits<float>(convert<int32_t>((value + 88.0F) * (1 / 8.262958e-8F)));
}

}  // namespace math
}  // namespace driftline
