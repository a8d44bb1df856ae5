// From a program's columns to validated tables, in kernels. Columns that are on the device stay there, and
// those that are already as the table wants them are not even copied. Kernels only tell whether all is well.
// If it is not, the caller takes the host's way (core/input/columns.hpp), which names the fault or drops the
// strays.
#pragma once

#include "core/input/columns.hpp"

namespace driftline {

struct Context;
class Pool;

struct Taken {
  std::shared_ptr<const DeviceTables> tables;
  int64_t n_time_bins = 0;  ///< Enough for every digit or cluster.
};

/// `table` is "digits", "clusters", "hits" or "straw_hits", with checked names. None if it has a fault, or is
/// a list with labels. Waits for the device.
std::optional<Taken> take_on_device(const Context& context, const std::shared_ptr<Pool>& pool,
                                    const std::string& table, const NamedColumns& columns);

/// The column itself if it is in host memory, and otherwise a copy there.
AnyColumn on_host(const AnyColumn& column);

}  // namespace driftline
