// The stages of the three kinds of detector, and the tables that they start from.
#pragma once

#include "clusterer/clusterer.hpp"
#include "reco/graph/graph.hpp"
#include "reco/graph/stage.hpp"

namespace driftline {

/// Each puts what a validated frame brings into the store, and returns the stages that make what is wanted of
/// it, in order. The store must have the `Wanted`, and the network, the layout of the straws or the chamber.
std::vector<const Stage*> plan_tpc(const Frame& input, const Context& context, Store& store);
std::vector<const Stage*> plan_straws(const Frame& input, const Context& context, Store& store);
std::vector<const Stage*> plan_chamber(const Frame& input, Store& store);

using OptionalNetwork = std::optional<clusterer::DeviceNetwork>;

/// The stage that brings a table of the input to the device.
template <template <template <class> class> class Table>
Table<ConstSpan> upload_table(const Context& context, const Table<HostColumn>& host, Arena& arena) {
  return upload(context.exec, host, arena);
}

/// The stage that hands a table to the caller.
template <class Table>
Delivered<Table> deliver_table(const Table& table, Delivery& delivery) {
  return delivery.deliver(table);
}

}  // namespace driftline
