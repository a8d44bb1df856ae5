// From the digits of a TPC of modules to points in space (docs/any-tpc.md).
#pragma once

#include "core/context/chamber_view.hpp"
#include "core/tables/transfer.hpp"

namespace driftline::clusterer {

/// A point for each pulse of validated digits, in their order. Waits.
InEvents<PointColumns> find_pulses(const Context& context, const ChamberView& chamber,
                                   const InEvents<ChannelDigits>& digits, Arena& arena);

}  // namespace driftline::clusterer
