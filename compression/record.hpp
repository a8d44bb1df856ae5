// A cluster as it is coded, and the contexts that choose a frequency table for each of its fields.
// This file is part of the format: any change to it needs a new version.
#pragma once

#include "core/tables/compressed.hpp"
#include "policies/math.hpp"

namespace driftline::compression {

/// Records form chains, along which positions are predicted: one for each track, and one for each row's
/// loose clusters.
namespace kind {
inline constexpr uint8_t track_start = 0, track_early = 1, track = 2, loose_start = 3;
/// From here on: a loose cluster, plus the class of its row.
inline constexpr uint8_t loose = 4, row_classes = 10, count = loose + row_classes;
}  // namespace kind

/// A position is a whole number of pads or bins from the prediction, and a fine part in 1/64.
struct alignas(4) Record {
  uint32_t time_step;  ///< A step that has a sign is zigzag coded: 0, -1, 1, -2 and so on.
  uint16_t pad_step, row_step;
  uint16_t q_max, q_tot;
  uint8_t kind, sigma_pad, sigma_time, flags, pad_fine, time_fine;

  KOKKOS_FUNCTION bool starts_chain() const { return kind == kind::track_start || kind == kind::loose_start; }
  KOKKOS_FUNCTION bool on_track() const { return kind < kind::loose_start; }
};

/// Numbers in floating point: a class, and `raw_bits` low bits that are too even to be worth coding.
struct Magnitude {
  uint32_t index;
  int raw_bits;
};

KOKKOS_FORCEINLINE_FUNCTION Magnitude magnitude(uint32_t value, int significant) {
  const int raw_bits = math::max(math::bit_width(value) - significant, 0);
  return {(raw_bits << (significant - 1)) + (value >> raw_bits), raw_bits};
}

/// The reverse: for a class, its number of raw bits and the value's leading ones.
KOKKOS_FORCEINLINE_FUNCTION Magnitude leading_part(uint32_t index, int significant) {
  const int raw_bits = math::max(static_cast<int>(index >> (significant - 1)) - 1, 0);
  return {index - (raw_bits << (significant - 1)), raw_bits};
}

inline constexpr int charge_bits = 4, width_bits = 3;

/// To the nearest value with so many significant bits, not above `most`.
KOKKOS_FORCEINLINE_FUNCTION uint32_t round_to_bits(uint32_t value, int significant, uint32_t most) {
  const int drop = magnitude(value, significant).raw_bits;
  return math::min(value + ((1U << drop) >> 1), most) >> drop << drop;
}

enum Field {
  f_kind,
  f_row_step,
  f_q_max,
  f_sigma_pad,
  f_sigma_time,
  f_q_tot,
  f_flags,
  f_pad_fine,
  f_pad_step,
  f_time_fine,
  f_time_step,
  n_fields
};

KOKKOS_FORCEINLINE_FUNCTION uint32_t get(const Record& r, int field) {
  switch (field) {
    case f_kind: return r.kind;
    case f_row_step: return r.row_step;
    case f_q_max: return r.q_max;
    case f_sigma_pad: return r.sigma_pad;
    case f_sigma_time: return r.sigma_time;
    case f_q_tot: return r.q_tot;
    case f_flags: return r.flags;
    case f_pad_fine: return r.pad_fine;
    case f_pad_step: return r.pad_step;
    case f_time_fine: return r.time_fine;
    default: return r.time_step;
  }
}

/// Damaged data can give any value. Those that choose a context are kept in range.
KOKKOS_FORCEINLINE_FUNCTION void set(Record& r, int field, uint32_t value) {
  switch (field) {
    case f_kind: r.kind = static_cast<uint8_t>(math::min(value, kind::count - 1U)); break;
    case f_row_step: r.row_step = static_cast<uint16_t>(value); break;
    case f_q_max: r.q_max = static_cast<uint16_t>(value); break;
    case f_sigma_pad: r.sigma_pad = static_cast<uint8_t>(value); break;
    case f_sigma_time: r.sigma_time = static_cast<uint8_t>(value); break;
    case f_q_tot: r.q_tot = static_cast<uint16_t>(value); break;
    case f_flags: r.flags = static_cast<uint8_t>(value); break;
    case f_pad_fine: r.pad_fine = value % 64; break;
    case f_pad_step: r.pad_step = static_cast<uint16_t>(value); break;
    case f_time_fine: r.time_fine = value % 64; break;
    default: r.time_step = value;
  }
}

/// A narrow cluster's width nearly fixes its place within the pad or bin, so that place is its fine part.
/// A wide one on a track is better known from the prediction, and its fine part counts from there.
KOKKOS_FORCEINLINE_FUNCTION bool counts_from_prediction(const Record& r, uint32_t sigma) {
  return r.kind == kind::track && sigma >= 18;
}

/// How a field is coded: its class less `bias` is a symbol of the context.
struct Model {
  int context;
  int significant = 6;
  int bias = 0;
  bool is_charge = false;  ///< Rounding leaves its raw bits 0.
};

/// The last symbol is followed by the whole value in 32 bits, unless the field always fits the alphabet.
inline constexpr uint32_t escape = coding::alphabet - 1;
KOKKOS_FORCEINLINE_FUNCTION constexpr bool can_escape(int field) {
  return field != f_pad_fine && field != f_time_fine;
}

namespace context {

/// Half octaves of charge from 4 on, up to n - 1.
KOKKOS_FORCEINLINE_FUNCTION int charge(uint32_t q, int n) {
  return math::clamp(static_cast<int>(magnitude(q, 2).index) - 4, 0, n - 1);
}

/// Widths in steps of 1 << shift from `from` on, up to n - 1.
KOKKOS_FORCEINLINE_FUNCTION int width(int sigma, int from, int shift, int n) {
  return math::min(math::max(sigma - from, 0) >> shift, n - 1);
}

KOKKOS_FORCEINLINE_FUNCTION int fine(const Record& r, int sigma) {
  return counts_from_prediction(r, sigma) ? 32 + width(sigma, 18, 2, 4) * 4 + charge(r.q_max / 4, 8) / 2
         : r.kind == kind::track          ? 48 + sigma
                                          : math::min(sigma, 31);
}

KOKKOS_FORCEINLINE_FUNCTION int step(const Record& r, int sigma, int fine, uint32_t step_before) {
  if (r.kind != kind::track) return r.kind;
  const int doubt = counts_from_prediction(r, sigma) ? 4 + fine / 8
                    : sigma == 0                     ? 0
                    : fine < 24                      ? 1
                    : fine < 40                      ? 2
                                                     : 3;
  return kind::count + (doubt * 2 + (step_before != 0 ? 1 : 0)) * 2 + (r.flags % 4 != 0 ? 1 : 0);
}

// Where each field's contexts start.
inline constexpr int of_row_step = kind::count, of_q_max = of_row_step + 8, of_sigma_pad = of_q_max + 32,
                     of_sigma_time = of_sigma_pad + 12 * 9, of_q_tot = of_sigma_time + 12 * 9 * 3,
                     of_flags = of_q_tot + 12 * 12 * 5, of_pad_fine = of_flags + 6 * 6 * 3,
                     of_pad_step = of_pad_fine + 66, of_time_fine = of_pad_step + 64,
                     of_time_step = of_time_fine + 66, end = of_time_step + 64 + kind::row_classes * 5;
static_assert(end <= coding::n_contexts);

}  // namespace context

/// The model of a field, from the record's earlier fields and from the two records before it in its chunk.
KOKKOS_FORCEINLINE_FUNCTION Model model(int field, const Record& r, const Record& before,
                                        const Record& second) {
  using namespace context;  // NOLINT(google-build-using-namespace)
  const bool follows = r.kind == kind::track;
  switch (field) {
    case f_kind: return {before.kind};
    case f_row_step:
      return {of_row_step + (follows && before.row_step != 2 ? 5 : math::min<int>(r.kind, 4)), 3};
    case f_q_max:
      return {of_q_max + (follows ? 14 + charge((before.q_max + second.q_max) / 2, 16) : r.kind), charge_bits,
              0, true};
    case f_sigma_pad:
      return {of_sigma_pad + charge(r.q_max, 12) * 9 +
              (follows                    ? 2 + width(before.sigma_pad + second.sigma_pad, 14, 3, 7)
               : r.kind < kind::loose + 4 ? 0
                                          : 1)};
    case f_sigma_time:
      return {of_sigma_time +
              (charge(r.q_max, 12) * 9 +
               (follows ? 1 + width(before.sigma_time + second.sigma_time, 26, 2, 8) : 0)) *
                  3 +
              (r.sigma_pad == 0   ? 0
               : r.sigma_pad < 20 ? 1
                                  : 2)};
    case f_q_tot:
      return {of_q_tot + (width(r.sigma_pad, 8, 1, 12) * 12 + width(r.sigma_time, 10, 1, 12)) * 5 +
                  charge(r.q_max, 10) / 2,
              charge_bits, static_cast<int>(magnitude(r.q_max, charge_bits).index) - 8, true};
    case f_flags:
      return {of_flags +
              ((r.sigma_pad == 0 ? 0 : 1 + width(r.sigma_pad, 12, 2, 5)) * 6 +
               (r.sigma_time == 0 ? 0 : 1 + width(r.sigma_time, 12, 2, 5))) *
                  3 +
              (!follows || before.flags % 8 == 0 ? 0
               : (before.flags & 4) == 0         ? 1
                                                 : 2)};
    case f_pad_fine: return {of_pad_fine + fine(r, r.sigma_pad)};
    case f_pad_step: return {of_pad_step + step(r, r.sigma_pad, r.pad_fine, before.pad_step), 4};
    case f_time_fine: return {of_time_fine + fine(r, r.sigma_time)};
    default:
      if (r.kind < kind::loose)
        return {of_time_step + step(r, r.sigma_time, r.time_fine, before.time_step), 3};
      return {
          of_time_step + 64 + (r.kind - kind::loose) * 5 +
              (r.pad_step <= 4 ? 4 : math::min(math::bit_width(before.time_step + second.time_step) / 2, 3)),
          3};
  }
}

}  // namespace driftline::compression
