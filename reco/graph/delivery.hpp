// How results leave the graph.
#pragma once

#include "core/tables/transfer.hpp"

namespace driftline {

/// What a stage writes when it has handed that table to the caller.
template <class Table>
struct Delivered {};

/// A frame's table, with the memory that it had for the frame before.
template <class Table>
Table& reuse(std::optional<Table>& table) {
  return table ? *table : table.emplace();
}

struct Delivery {
  Frame& output;
  const Exec& copies;
  DeviceTables* kept;                ///< Null unless results stay on the device.
  const void* sent_early = nullptr;  ///< A column that is on its way already.

  /// It only starts the copies, which run beside the stages after it.
  template <template <template <class> class> class Table>
  Delivered<Table<ConstSpan>> deliver(const Table<ConstSpan>& table) {
    if (kept != nullptr) {
      kept->member<Table<ConstSpan>>() = table;
    } else {
      download(copies, table, reuse(output.member<Table<HostColumn>>()), sent_early);
    }
    return {};
  }

  /// Without the table, the output keeps none of an earlier frame.
  template <template <template <class> class> class Table>
  void deliver(const std::optional<Table<ConstSpan>>& table) {
    if (table) {
      deliver(*table);
    } else {
      output.member<Table<HostColumn>>().reset();
    }
  }
};

}  // namespace driftline
