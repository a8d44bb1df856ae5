// What a pass inwards notes of each row, in an array for each track. A store costs a GPU the same for one
// value as for four, so its thread holds them back until it has four that are aligned.
#pragma once

#include "core/track/pack.hpp"

namespace driftline {

template <class T>
class InwardNotes {
 public:
  /// `all` has `n_rows` values for each track.
  KOKKOS_FORCEINLINE_FUNCTION InwardNotes(Span<T> all, int n_rows, const Pack& pack)
      : all_(all), n_rows_(n_rows), pack_(pack) {}

  /// No row may be passed over. Where a value is not `wanted`, it may be stored or not.
  KOKKOS_FORCEINLINE_FUNCTION void add(Mask wanted, int row, Words values) {
    if constexpr (lane_count > 1) {
      each_lane(wanted, [&](int l) { all_[place(l, row)] = static_cast<T>(lane(values, l)); });
    } else {
      DRIFTLINE_UNROLL
      for (int k = Few::size - 1; k > 0; --k) held_.values[k] = held_.values[k - 1];
      held_.values[0] = static_cast<T>(lane(values, 0));
      ++n_held_;
      row_ = row;
      if (place(0, row) % Few::size == 0) close();
    }
  }

  /// Stores what is held back.
  KOKKOS_FORCEINLINE_FUNCTION void close() {
    if (n_held_ == Few::size) {
      store_as(*reinterpret_cast<Few*>(&all_[place(0, row_)]), held_);
    } else {
      DRIFTLINE_UNROLL
      for (int k = 0; k + 1 < Few::size; ++k) {
        if (k < n_held_) all_[place(0, row_ + k)] = held_.values[k];
      }
    }
    n_held_ = 0;
  }

 private:
  struct alignas(4 * sizeof(T)) Few {
    static constexpr int size = 4;
    T values[size];
  };

  KOKKOS_FORCEINLINE_FUNCTION int64_t place(int l, int row) const {
    return int64_t{pack_.item[l]} * n_rows_ + row;
  }

  Span<T> all_;
  int n_rows_;
  const Pack& pack_;
  Few held_{};
  int n_held_ = 0, row_ = 0;
};

}  // namespace driftline
