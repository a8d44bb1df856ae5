// Between the library's arrays and the engine's tables.
#pragma once

#include <driftline/engine.hpp>

#include "core/input/columns.hpp"

namespace driftline::api {

AnyColumn to_column(const Array& array);
NamedTables to_named_tables(const std::map<std::string, Table>& tables);

/// On the host or on the device.
bool has_clusters(const driftline::Frame& frame);

/// A frame that arrays may point into. It keeps Kokkos running, and frees any tables on the device in its
/// turn.
std::shared_ptr<const driftline::Frame> share(driftline::Frame frame, std::shared_ptr<const void> also_kept);

/// Adds those of a shared frame's tables that are `wanted` and not there yet, from the host and the device.
void add_tables(const std::shared_ptr<const driftline::Frame>& frame, bool straws,
                const std::function<bool(const TableInfo&)>& wanted, std::map<std::string, Table>& tables);

}  // namespace driftline::api
