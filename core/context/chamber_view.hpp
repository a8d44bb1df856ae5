// A chamber as kernels see it.
#pragma once

#include "core/context/context.hpp"

namespace driftline {

struct ChamberView {
  const Chamber* host;  ///< For the code that launches kernels.
  ConstSpan<Module> modules;
  ConstSpan<PadStrip> strips;
  ConstSpan<uint32_t> pedestal_channels;
  ConstSpan<float> baselines, noises;
};

/// It refers to the chamber. Waits.
ChamberView make_chamber_view(const Exec& exec, const Chamber& chamber, const Calibration& calibration,
                              Arena& arena);

/// The events of a frame: one, unless it is a batch.
struct Events {
  ConstSpan<float> bz;
  ConstSpan<uint32_t> offsets;  ///< Where each starts in the table that they come with, and the end.

  KOKKOS_FUNCTION int64_t size() const { return bz.size(); }
  KOKKOS_FUNCTION uint32_t of_row(int64_t row) const {
    int64_t event = 0;
    for (int64_t end = size(); end - event > 1;) {
      const int64_t middle = (event + end) / 2;
      (offsets[middle] <= row ? event : end) = middle;
    }
    return static_cast<uint32_t>(event);
  }
};

template <class Table>
struct InEvents {
  Table table;
  Events events;
};

}  // namespace driftline
