// Reads and writes a small record as whole words. nvcc copies a structure member by member, and `memcpy` byte
// by byte, and each of those accesses costs a GPU as much as one of 16 bytes.
#pragma once

#include "policies/math.hpp"

namespace driftline {
namespace policies {

template <class Record>
struct __attribute__((may_alias, aligned(alignof(Record)))) RawWords {
  static_assert(alignof(Record) >= alignof(uint32_t));
  uint32_t words[sizeof(Record) / sizeof(uint32_t)];
};

}  // namespace policies

/// The bytes of a record in memory, as a value of another type.
template <class To, class Record>
KOKKOS_FORCEINLINE_FUNCTION To load_as(const Record& record) {
  const auto raw = *reinterpret_cast<const policies::RawWords<Record>*>(&record);
  To value{};
  static_assert(sizeof value == sizeof raw);
  __builtin_memcpy(static_cast<void*>(&value), &raw, sizeof raw);
  return value;
}

/// Words at any address. A GPU loads the aligned ones round them, and so up to four bytes more.
template <int N>
class UnalignedWords {
 public:
  UnalignedWords() = default;
  KOKKOS_FORCEINLINE_FUNCTION explicit UnalignedWords(const uint8_t* bytes) {
#if defined(__CUDA_ARCH__)
    offset_ = static_cast<uint32_t>(reinterpret_cast<uintptr_t>(bytes) % sizeof(uint32_t));
    DRIFTLINE_UNROLL
    for (int k = 0; k <= N; ++k) words_[k] = reinterpret_cast<const uint32_t*>(bytes - offset_)[k];
#else
    __builtin_memcpy(words_, bytes, N * sizeof(uint32_t));
#endif
  }

  KOKKOS_FORCEINLINE_FUNCTION uint32_t operator[](int k) const {
    return static_cast<uint32_t>((uint64_t{words_[k + 1]} << 32 | words_[k]) >> (8 * offset_ & 31));
  }

 private:
  uint32_t words_[N + 1]{};
  uint32_t offset_ = 0;
};

/// At an aligned address. On a GPU it has no branch, where the compiler would jump over the work on the
/// address.
KOKKOS_FORCEINLINE_FUNCTION void store_if(bool wanted, void* memory, uint64_t value) {
#if defined(__CUDA_ARCH__)
  asm volatile("{.reg .pred p; setp.ne.s32 p, %0, 0; @p st.u64 [%1], %2;}" ::"r"(int{wanted}), "l"(memory),
               "l"(value));
#else
  if (wanted) __builtin_memcpy(memory, &value, sizeof value);
#endif
}

/// The reverse of `load_as`.
template <class Record, class From>
KOKKOS_FORCEINLINE_FUNCTION void store_as(Record& record, const From& value) {
  policies::RawWords<Record> raw{};
  static_assert(sizeof value == sizeof raw);
  __builtin_memcpy(&raw, &value, sizeof raw);
  *reinterpret_cast<policies::RawWords<Record>*>(&record) = raw;
}

}  // namespace driftline
