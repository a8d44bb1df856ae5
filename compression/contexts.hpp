// The contexts, which choose a frequency table for each field of a record.
//
// A symbol costs -log2 of its probability in bits, so the better its table fits, the smaller the file. A
// context is a class of what the decoder already knows when it comes to a field: the record's earlier fields,
// and the four records before it in its chunk. More contexts predict better, but each one's table is stored
// with every frame. A search on a simulated frame chose the classes' bounds, for the least size.
//
// `Whole` is an int, or one for each lane (policies/simd/lanes.hpp). This file is part of the format: any
// change to a number or a formula in it needs a new version.
#pragma once

#include "compression/record.hpp"

namespace driftline::compression {

/// The order in which the fields are decoded. The flags go before q_tot, since a shared cluster has less.
KOKKOS_FORCEINLINE_FUNCTION constexpr int field_at(int place) {
  return place == f_q_tot ? f_flags : place == f_flags ? f_q_tot : place;
}

/// `magnitude(value, significant).index`, read off the value as a float.
template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION Whole class_of(Whole value, int significant) {
  const int fraction_bits = significant - 1;
  const Whole leading = same_bits<int32_t>(convert<float>(value)) >> (23 - fraction_bits);
  return pick(value < (1 << fraction_bits), value, leading - ((126 + fraction_bits) << fraction_bits));
}

/// The low bits that such a class leaves out.
template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION Whole raw_bits_of(Whole index, int significant) {
  return math::max((index >> (significant - 1)) - 1, Whole(0));
}

/// A record as its five words.
template <class Whole>
struct Fields {
  Whole time_step, steps, charges, marks, digest;

  KOKKOS_FORCEINLINE_FUNCTION Whole pad_step() const { return steps & 0xFFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole row_step() const { return steps >> 16 & 0xFFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole q_max() const { return charges & 0xFFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole q_tot() const { return charges >> 16 & 0xFFFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole kind() const { return marks & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole flags() const { return marks >> 8 & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole pad_fine() const { return marks >> 16 & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole time_fine() const { return marks >> 24 & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole sigma_pad() const { return digest & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole sigma_time() const { return digest >> 8 & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole charge_class() const { return digest >> 16 & 0xFF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole small_pad_step() const { return digest >> 24 & 0xF; }
  KOKKOS_FORCEINLINE_FUNCTION Whole small_time_step() const { return digest >> 28 & 0xF; }

  KOKKOS_FORCEINLINE_FUNCTION MaskOf<Whole> is_split() const {
    return (flags() & (cluster_flag::split_pad | cluster_flag::split_time)) != 0;
  }

  KOKKOS_FORCEINLINE_FUNCTION Whole operator[](int field) const {
    switch (field) {
      case f_kind: return kind();
      case f_row_step: return row_step();
      case f_q_max: return q_max();
      case f_sigma_pad: return sigma_pad();
      case f_sigma_time: return sigma_time();
      case f_q_tot: return q_tot();
      case f_flags: return flags();
      case f_pad_fine: return pad_fine();
      case f_pad_step: return pad_step();
      case f_time_fine: return time_fine();
      default: return time_step;
    }
  }
};

KOKKOS_FORCEINLINE_FUNCTION Fields<int32_t> fields_of(const Record& record) {
  Fields<int32_t> fields{};
  static_assert(sizeof fields == sizeof record);
  __builtin_memcpy(&fields, &record, sizeof fields);
  return fields;
}

KOKKOS_FORCEINLINE_FUNCTION Record record_of(const Fields<int32_t>& fields) {
  Record record{};
  __builtin_memcpy(&record, &fields, sizeof fields);
  return record;
}

/// Fills in what the contexts of later records need of this one.
template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION Fields<Whole> with_digest(Fields<Whole> r) {
  // So that four of them add up within their bits.
  constexpr int most_class = 63;
  constexpr int most_step = 3;
  const auto small = [&](Whole step) {
    const auto reaches = [&](uint32_t least) { return pick(convert<uint32_t>(step) >= least, Whole(1), 0); };
    const Whole powers_of_4 = reaches(2) + reaches(8) + reaches(32);
    return pick(r.kind() < int{kind::loose_start},
                pick(step < 0, Whole(most_step), math::min(step, Whole(most_step))), powers_of_4);
  };
  r.digest |= math::min(class_of(r.q_max(), charge_bits), Whole(most_class)) << 16 |
              small(r.pad_step()) << 24 | small(r.time_step) << 28;
  return r;
}

/// What is known of the records before one. Where a chunk has none, they count as all 0.
template <class Whole>
struct History {
  static constexpr int length = 4;

  Fields<Whole> before;
  /// Its digest is the sum of theirs. A very wide cluster carries into the next byte, which only costs some
  /// bits.
  Fields<Whole> sums{};
  Whole n_split;

  /// `earlier(back)` gives the record so many before.
  template <class Earlier>
  KOKKOS_FORCEINLINE_FUNCTION explicit History(const Earlier& earlier) : before(earlier(1)), n_split(0) {
    DRIFTLINE_UNROLL
    for (int back = 1; back <= length; ++back) {
      const Fields<Whole> one = back == 1 ? before : earlier(back);
      sums.digest = convert<int32_t>(convert<uint32_t>(sums.digest) + convert<uint32_t>(one.digest));
      n_split += pick(one.is_split(), Whole(1), 0);
    }
  }
};

namespace context {

/// One of `Count` classes. A product has one for each pair.
template <int Count, class Whole>
struct Class {
  static constexpr int count = Count;
  Whole index;

  template <int Other>
  KOKKOS_FORCEINLINE_FUNCTION Class<Count * Other, Whole> operator*(Class<Other, Whole> other) const {
    return {index * Other + other.index};
  }
};

/// The classes of the one, and then those of the other.
template <int First, int Second, class Whole>
KOKKOS_FORCEINLINE_FUNCTION Class<First + Second, Whole> either(MaskOf<Whole> is_first,
                                                                Class<First, Whole> first,
                                                                Class<Second, Whole> second) {
  return {pick(is_first, first.index, second.index + First)};
}

/// `Count` classes of `Width` values each, from `From` on. The first and the last also take whatever lies
/// beyond.
template <int From, int Width, int Count, class Whole>
KOKKOS_FORCEINLINE_FUNCTION Class<Count, Whole> classes(Whole value) {
  const Whole above = math::clamp(value - From, Whole(0), Whole(Width * Count - 1));
  if constexpr (Width == 1) return {above};
  return {above * ((0xFFFF + Width) / Width) >> 16};  // A division, which lanes lack.
}

/// What is known when a field is decoded. Each `of_` function gives a field's context, from earlier fields
/// only. Widths are in 1/32 pad or bin, and an octave of charge has 8 classes.
template <class Whole>
struct Known {
  const Fields<Whole>& r;
  const History<Whole>& history;

  KOKKOS_FORCEINLINE_FUNCTION static Class<2, Whole> whether(MaskOf<Whole> holds) {
    return {pick(holds, Whole(1), 0)};
  }
  KOKKOS_FORCEINLINE_FUNCTION static Class<1, Whole> just_one() { return {0}; }

  /// Whether its prediction and its forerunners can be trusted.
  KOKKOS_FORCEINLINE_FUNCTION MaskOf<Whole> is_followed() const { return r.kind() == int{kind::track}; }
  KOKKOS_FORCEINLINE_FUNCTION MaskOf<Whole> is_streak() const { return r.kind() >= int{kind::streak}; }
  KOKKOS_FORCEINLINE_FUNCTION Whole charge() const { return class_of(r.q_max(), charge_bits); }
  KOKKOS_FORCEINLINE_FUNCTION Whole row_class() const {
    return r.kind() - pick(is_streak(), Whole(int{kind::streak}), int{kind::loose});
  }

  KOKKOS_FORCEINLINE_FUNCTION auto of_kind() const {
    return classes<0, 1, kind::count>(history.before.kind()) * whether(history.sums.small_pad_step() >= 6) *
           whether(history.sums.small_time_step() >= 2);
  }

  /// A track that has just skipped a row, or runs inwards, or is crowded, is likely to skip one.
  KOKKOS_FORCEINLINE_FUNCTION auto of_row_step() const {
    return either(is_followed() || r.kind() == int{kind::track_early},
                  whether(is_followed()) * classes<0, 2, 4>(history.before.row_step()) *
                      whether(history.before.is_split()) * whether(history.sums.small_pad_step() > 0),
                  classes<kind::track, 1, 3>(r.kind()));
  }

  /// Successive clusters of a track or a streak have like charges.
  KOKKOS_FORCEINLINE_FUNCTION auto of_q_max() const {
    return either(is_followed(),
                  classes<48, 6, 35>(history.sums.charge_class()) * whether(history.sums.sigma_pad() >= 60),
                  classes<-5, 3, 4>(row_class()) * whether(is_streak()) *
                      classes<12, 10, 6>(history.before.charge_class()) *
                      whether(history.sums.charge_class() >= 100));
  }

  /// They have like widths too, and a higher cluster has more digits above threshold.
  KOKKOS_FORCEINLINE_FUNCTION auto of_sigma_pad() const {
    const Whole widths = history.sums.sigma_pad();
    return either(
        is_followed(),
        classes<4, 6, 6>(charge()) * classes<32, 8, 12>(widths) * whether(history.sums.charge_class() >= 95),
        classes<4, 5, 11>(charge()) *
            either(is_streak(), classes<4, 8, 3>(history.before.sigma_pad()), classes<50, 20, 5>(widths)));
  }

  KOKKOS_FORCEINLINE_FUNCTION auto of_sigma_time() const {
    const Whole widths = history.sums.sigma_time();
    return classes<-8, 12, 4>(r.sigma_pad()) *
           either(is_followed(), classes<6, 5, 7>(charge()) * classes<56, 8, 9>(widths),
                  classes<2, 4, 10>(charge()) * either(is_streak(),
                                                       classes<14, 8, 3>(history.before.sigma_time()),
                                                       whether(widths >= 90)));
  }

  /// A width of 0 has a class of its own, since it sets the flag `single`. Crowds and edges last for a while.
  KOKKOS_FORCEINLINE_FUNCTION auto of_flags() const {
    const MaskOf<Whole> was_at_edge =
        (history.before.flags() & cluster_flag::edge) != 0 && (is_followed() || is_streak());
    return either(r.sigma_pad() == 0, just_one(), classes<14, 3, 3>(r.sigma_pad())) *
           either(r.sigma_time() == 0, just_one(), classes<12, 5, 5>(r.sigma_time())) *
           whether(charge() > 40) *
           either(was_at_edge, just_one(),
                  either(is_followed(),
                         classes<0, 1, 3>(history.n_split + whether(history.before.is_split()).index),
                         whether(is_streak()) * whether(history.n_split >= 2)));
  }

  /// The ratio of q_tot to q_max grows in proportion to each width, but for the narrowest clusters. The class
  /// of that guess, with two more bits, is what q_tot counts from.
  KOKKOS_FORCEINLINE_FUNCTION Whole fine_class_of_guess() const {
    const auto extent = [](Whole sigma) { return math::max(sigma, Whole(8)) + 10; };
    return class_of(r.q_max() * (extent(r.sigma_pad()) * extent(r.sigma_time()) >> 2) >> 6, charge_bits + 2);
  }
  KOKKOS_FORCEINLINE_FUNCTION Whole class_of_guess() const {
    const Whole fine = fine_class_of_guess();
    return pick(fine < 64, class_of(fine, charge_bits), (fine >> 2) + 16);
  }

  /// The last two say where the guess lies within its class, and how wide the classes are there.
  KOKKOS_FORCEINLINE_FUNCTION auto of_q_tot() const {
    return classes<8, 4, 4>(r.sigma_pad()) * classes<8, 4, 6>(r.sigma_time()) * classes<-2, 10, 5>(charge()) *
           whether(r.is_split()) * whether((fine_class_of_guess() & 2) != 0) *
           whether((fine_class_of_guess() & 31) >= 12);
  }

  /// `sigma` and `steps` are in the same direction. The width nearly fixes the place of a narrow cluster. The
  /// charge and the sharing set the error of a wide one.
  KOKKOS_FORCEINLINE_FUNCTION auto of_fine(Whole sigma, Whole steps) const {
    const MaskOf<Whole> is_broad = class_of(r.q_tot(), charge_bits) >= class_of_guess() - 1;
    return whether(r.is_split()) *
           either(is_followed() && sigma >= wide_sigma,
                  classes<wide_sigma, 5, 3>(sigma) * whether(charge() >= 24) * whether(steps > 0),
                  either(is_followed(), classes<0, 1, wide_sigma>(sigma), classes<3, 1, 19>(sigma)) *
                      classes<8, 10, 3>(charge()) * whether(is_broad));
  }

  /// On a track, the fine part says how likely the nearest pad or bin is to be the wrong one, and the steps
  /// before how well the track is predicted.
  KOKKOS_FORCEINLINE_FUNCTION auto of_track_step(Whole sigma, Whole fine, Whole steps) const {
    return either(sigma >= wide_sigma, classes<0, 8, 8>(fine) * classes<wide_sigma, 6, 4>(sigma),
                  either(sigma == 0, just_one(), classes<-8, 16, 5>(fine))) *
           classes<-1, 2, 4>(steps) * whether(r.is_split());
  }

  KOKKOS_FORCEINLINE_FUNCTION auto of_pad_step() const {
    const Whole steps = history.sums.small_pad_step();
    return either(
        is_followed(), of_track_step(r.sigma_pad(), r.pad_fine(), steps),
        either(is_streak(),
               classes<0, 16, 4>(r.pad_fine()) * classes<0, 16, 4>(history.before.pad_fine()) *
                   whether(steps >= 4),
               classes<0, 1, kind::streak>(r.kind()) * classes<0, 20, 5>(history.before.pad_step())));
  }

  /// The steps before a loose cluster say how crowded its row is.
  KOKKOS_FORCEINLINE_FUNCTION auto of_time_step() const {
    const Whole steps = history.sums.small_time_step();
    return either(is_followed(), of_track_step(r.sigma_time(), r.time_fine(), steps),
                  either(r.kind() < int{kind::loose}, classes<0, 1, kind::loose>(r.kind()),
                         whether(row_class() >= 4) * whether(is_streak()) * classes<0, 1, 7>(steps) *
                             classes<-2, 5, 4>(r.pad_step())));
  }
};

/// The contexts of each field.
KOKKOS_INLINE_FUNCTION constexpr int count_of(int field) {
  constexpr const Known<int32_t>* any = nullptr;
  switch (field) {
    case f_kind: return decltype(any->of_kind())::count;
    case f_row_step: return decltype(any->of_row_step())::count;
    case f_q_max: return decltype(any->of_q_max())::count;
    case f_sigma_pad: return decltype(any->of_sigma_pad())::count;
    case f_sigma_time: return decltype(any->of_sigma_time())::count;
    case f_q_tot: return decltype(any->of_q_tot())::count;
    case f_flags: return decltype(any->of_flags())::count;
    case f_pad_step: return decltype(any->of_pad_step())::count;
    case f_time_step: return decltype(any->of_time_step())::count;
    default: return decltype(any->of_fine(0, 0))::count;
  }
}

/// Whether nearly all of a field's symbols are among its first few.
KOKKOS_INLINE_FUNCTION constexpr bool is_peaked(int field) {
  return field == f_kind || field == f_row_step || field == f_flags || field == f_pad_step ||
         field == f_time_step;
}

/// Where a field's contexts start. Those of the peaked fields come first.
KOKKOS_INLINE_FUNCTION constexpr int first_of(int field) {
  int first = 0;
  for (int other = 0; other < n_fields; ++other) {
    if (is_peaked(other) == is_peaked(field) ? other < field : is_peaked(other)) first += count_of(other);
  }
  return first;
}
template <int Field>
inline constexpr int first = first_of(Field);

/// One more context for each field has the symbols of all those that are too rare for a table of their own.
inline constexpr int first_pooled = first<f_time_fine> + count_of(f_time_fine);
static_assert(first_pooled + n_fields == coding::n_contexts, "the contexts are part of the format");

}  // namespace context

template <class Whole>
KOKKOS_FORCEINLINE_FUNCTION ModelOf<Whole> model(int field, const Fields<Whole>& r,
                                                 const History<Whole>& history) {
  using context::first;
  // The significant bits of a step's symbol. Fewer let the alphabet reach larger steps without an escape.
  constexpr int row_step_bits = 3;
  constexpr int pad_step_bits = 4;
  constexpr int time_step_bits = 3;
  constexpr int exact = Model::exact_bits;
  constexpr int least_q_max = 2;  // The first symbol, so that the last is a saturated cluster's, rounded up.
  constexpr int total_headroom = 24;  // Classes: q_tot may lie three octaves below the guess.
  const context::Known<Whole> known{r, history};
  switch (field) {
    case f_kind: return {known.of_kind().index + first<f_kind>, exact, 0, false, 8};
    case f_row_step: return {known.of_row_step().index + first<f_row_step>, row_step_bits, 0, false, 16};
    case f_q_max: return {known.of_q_max().index + first<f_q_max>, charge_bits, least_q_max, true, 16};
    case f_sigma_pad: return {known.of_sigma_pad().index + first<f_sigma_pad>, exact, 0, false, 8};
    case f_sigma_time: return {known.of_sigma_time().index + first<f_sigma_time>, exact, 0, false, 8};
    case f_flags: return {known.of_flags().index + first<f_flags>, exact, 0, false, 8};
    case f_q_tot:
      return {known.of_q_tot().index + first<f_q_tot>, charge_bits, known.class_of_guess() - total_headroom,
              true, 16};
    case f_pad_fine:
      return {known.of_fine(r.sigma_pad(), history.sums.small_pad_step()).index + first<f_pad_fine>, exact, 0,
              false, 0};
    case f_pad_step: return {known.of_pad_step().index + first<f_pad_step>, pad_step_bits, 0, false, 16};
    case f_time_fine:
      return {known.of_fine(r.sigma_time(), history.sums.small_time_step()).index + first<f_time_fine>, exact,
              0, false, 0};
    default: return {known.of_time_step().index + first<f_time_step>, time_step_bits, 0, false, 32};
  }
}

}  // namespace driftline::compression
