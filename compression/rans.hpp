// Range asymmetric numeral systems (J. Duda, arXiv:1311.2540), with a 32-bit state and 16-bit words.
//
// The state is one integer that holds the message so far. Putting a symbol of probability p multiplies it by
// about 1 / p, and leaves its low bits within that symbol's interval, from which the decoder knows the symbol
// and can undo the step. Whenever the state would overflow, its low word goes to the output. The decoder gets
// the symbols back in the reverse of the order in which they were put.
#pragma once

#include "core/memory/span.hpp"
#include "core/tables/compressed.hpp"
#include "policies/simd/lanes.hpp"

namespace driftline::compression {

/// The state never falls below this between symbols. The encoder starts with it.
inline constexpr uint32_t least_state = 1U << 16;

/// A symbol's share of the 1 << probability_bits.
struct alignas(4) Interval {
  uint16_t start, frequency;

  /// That of a symbol which costs no bits.
  KOKKOS_FUNCTION static constexpr Interval certain() { return {0, 1 << coding::probability_bits}; }
  KOKKOS_FORCEINLINE_FUNCTION uint32_t as_word() const { return start | uint32_t{frequency} << 16; }
};

/// One in each lane.
class Intervals {
 public:
  Intervals() = default;
  KOKKOS_FORCEINLINE_FUNCTION explicit Intervals(Words words)
      : words_(words), per_half_frequency_(2 / convert<float>(frequency())) {}

  KOKKOS_FORCEINLINE_FUNCTION Words start() const { return words_ & 0xFFFFU; }
  KOKKOS_FORCEINLINE_FUNCTION Ints frequency() const { return convert<int32_t>(words_ >> 16); }

  /// Of a state that is below the frequency x 2^20. Floats give it to within 1, and its remainder tells.
  KOKKOS_FORCEINLINE_FUNCTION Words quotient(Words state) const {
    const Ints nearly = convert<int32_t>(convert<float>(convert<int32_t>(state >> 1)) * per_half_frequency_);
    const Ints rest = convert<int32_t>(state - convert<uint32_t>(nearly) * convert<uint32_t>(frequency()));
    return convert<uint32_t>(nearly + one_if(rest >= frequency()) + (rest >> 31));
  }

 private:
  Words words_;
  Floats per_half_frequency_;
};

/// One for each lane. Each writes from the end of its own part of the space towards the start.
class Encoder {
 public:
  KOKKOS_FORCEINLINE_FUNCTION Encoder(Span<uint16_t> space, int lane_words)
      : space_(space),
        lane_words_(lane_words),
        starts_(counting_from(0) * lane_words),
        at_(starts_ + lane_words) {}

  KOKKOS_FORCEINLINE_FUNCTION void put(const Intervals& symbol) {
    constexpr int whole = 1 << coding::probability_bits;
    make_room(convert<int32_t>(state_ >> (32 - coding::probability_bits)) >= symbol.frequency());
    state_ += symbol.quotient(state_) * convert<uint32_t>(whole - symbol.frequency()) + symbol.start();
  }

  /// Up to 16 bits, as they are.
  KOKKOS_FORCEINLINE_FUNCTION void put_bits(Words value, Ints n) {
    const auto bits = convert<uint32_t>(n);
    make_room((state_ >> 16 >> (16 - bits)) != 0);
    state_ = (state_ << bits) + (value & ((Words(1) << bits) - 1));
  }

  KOKKOS_FUNCTION Ints room() const { return at_ - starts_; }

  /// Returns the number of words, which end each part.
  KOKKOS_FUNCTION Ints finish() {
    make_room(true);
    make_room(true);
    for (int k = 0; lane_count == 1 && (lane(at_, 0) + k) % held_words != 0; ++k)
      space_[lane(at_, 0) + k] = static_cast<uint16_t>(held_ >> 16 * k);
    return lane_words_ - room();
  }

  /// A store costs a GPU the same for one word as for so many, so it holds them back. The space must be
  /// aligned for that, and each lane's a multiple of it.
  static constexpr int held_words = 4;

 private:
  KOKKOS_FORCEINLINE_FUNCTION void make_room(Mask needed) {
    if constexpr (lane_count == 1) {
      held_ = any_lane(needed) ? held_ << 16 | (lane(state_, 0) & 0xFFFFU) : held_;
      const int at = lane(at_, 0) - 1;
      store_if(any_lane(needed) && at % held_words == 0, space_.data() + at, held_);
    } else {
      // The store is unconditional, which spares a host a branch that it cannot predict.
      const Apart<int32_t> at(at_);
      const Apart<uint32_t> state(state_);
      DRIFTLINE_UNROLL
      for (int l = 0; l < lane_count; ++l) space_[at[l] - int64_t{1}] = static_cast<uint16_t>(state[l]);
    }
    at_ -= one_if(needed);
    state_ = pick(needed, state_ >> 16, state_);
  }

  Span<uint16_t> space_;
  int lane_words_;
  Ints starts_, at_;
  Words state_ = least_state;
  uint64_t held_ = 0;  ///< The latest words, with the last in the low bits.
};

/// Never reads outside its words, whatever they hold.
class Decoder {
 public:
  KOKKOS_FUNCTION explicit Decoder(ConstSpan<uint16_t> words) : words_(words) {
    state_ = next() << 16;
    state_ |= next();
  }

  /// `table` has the intervals of one context.
  KOKKOS_FORCEINLINE_FUNCTION uint32_t get(const Interval* table) {
    const uint32_t slot = state_ & ((1U << coding::probability_bits) - 1);
    uint32_t symbol = 0;
    for (uint32_t step = coding::alphabet / 2; step > 0; step /= 2)
      symbol += table[symbol + step].start <= slot ? step : 0;
    sound_ = sound_ && table[symbol].frequency != 0;
    state_ = table[symbol].frequency * (state_ >> coding::probability_bits) + slot - table[symbol].start;
    refill();
    return symbol;
  }

  KOKKOS_FORCEINLINE_FUNCTION uint32_t get_bits(int n) {
    const uint32_t value = state_ & ((1U << n) - 1);
    state_ >>= n;
    refill();
    return value;
  }

  /// Whether it has come back to where the encoder started, with no word to spare.
  KOKKOS_FUNCTION bool ends_well() const { return sound_ && state_ == least_state && at_ == words_.size(); }

 private:
  KOKKOS_FUNCTION uint32_t next() { return at_++ < words_.size() ? words_[at_ - 1] : 0; }
  KOKKOS_FUNCTION void refill() {
    if (state_ < least_state) state_ = state_ << 16 | next();
  }

  ConstSpan<uint16_t> words_;
  int64_t at_ = 0;
  uint32_t state_ = 0;
  bool sound_ = true;
};

}  // namespace driftline::compression
