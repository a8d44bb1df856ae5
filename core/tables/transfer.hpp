// Copies between the host and the device. Unless it says so, a function here does not wait.
#pragma once

#include "core/memory/arena.hpp"
#include "core/tables/frame.hpp"
#include "policies/launch.hpp"

namespace driftline {

using Digits = DigitTable<ConstSpan>;
using Clusters = ClusterTable<ConstSpan>;
using ClusterPositions = ClusterPositionTable<ConstSpan>;
using TrackColumns = TrackTable<ConstSpan>;
using Residuals = ResidualTable<ConstSpan>;
using TrdTracklets = TrdTrackletTable<ConstSpan>;
using TrdMatches = TrdMatchTable<ConstSpan>;
using StrawHits = StrawHitTable<ConstSpan>;
using StrawTracks = StrawTrackTable<ConstSpan>;
using ChannelDigits = ChannelDigitTable<ConstSpan>;
using PointColumns = PointTable<ConstSpan>;
using FreeTracks = FreeTrackTable<ConstSpan>;
using FreePaths = FreePathTable<ConstSpan>;
using Collisions = CollisionTable<ConstSpan>;
using V0s = V0Table<ConstSpan>;
using Kinks = KinkTable<ConstSpan>;

/// A frame's tables in device memory, which outlive the run that made or took them.
struct DeviceTables : StoredTables<ConstSpan> {
  explicit DeviceTables(std::shared_ptr<Pool> lender) : pool(std::move(lender)), arena(*pool) {}

  std::shared_ptr<Pool> pool;
  Arena arena;
  std::vector<std::shared_ptr<const void>> owners;  ///< Of those columns that are not in the arena.
};

template <class ToSpace, class FromSpace>
void copy_bytes(const Exec& exec, void* to, const void* from, size_t bytes) {
  if (bytes == 0) return;
  using Unmanaged = Kokkos::MemoryTraits<Kokkos::Unmanaged>;
  Kokkos::deep_copy(exec.space(), Kokkos::View<char*, ToSpace, Unmanaged>(static_cast<char*>(to), bytes),
                    Kokkos::View<const char*, FromSpace, Unmanaged>(static_cast<const char*>(from), bytes));
}

template <class T, class Allocator>
Span<T> copy_to_device(const Exec& exec, const std::vector<T, Allocator>& from, Arena& arena) {
  const Span<T> to = arena.take<T>(from.size());
  copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(exec, to.data(), from.data(), from.size() * sizeof(T));
  return to;
}

template <class T, class Vector>
void append_to_host(const Exec& exec, Span<T> from, Vector& to) {
  const size_t before = to.size();
  to.resize(before + from.size());
  copy_bytes<Kokkos::HostSpace, policies::DeviceSpace>(exec, to.data() + before, from.data(),
                                                       from.size() * sizeof(T));
}

template <class T, class Vector>
void copy_to_host(const Exec& exec, Span<T> from, Vector& to) {
  to.clear();  // So that growing copies nothing.
  append_to_host(exec, from, to);
}

namespace detail {

template <class T>
struct Post {
  Span<T> from;
  uint64_t* mailbox;
  KOKKOS_FUNCTION void operator()(int64_t i) const { mailbox[i] = from[i]; }
};

}  // namespace detail

/// The values of a span of whole numbers, which must fit in the mailbox. Waits.
template <class T>
const uint64_t* fetch_few(const Exec& exec, Span<T> from) {
  launch(exec, "core::post", from.size(), detail::Post<T>{from, exec.mailbox()});
  exec.fence();
  return exec.mailbox();
}

/// The last of a span of whole numbers. Waits.
template <class T>
std::remove_const_t<T> fetch_last(const Exec& exec, Span<T> from) {
  return static_cast<std::remove_const_t<T>>(*fetch_few(exec, from.part(from.size() - 1, 1)));
}

/// A host column as kernels can read it: itself if they run on the host, otherwise a copy.
template <class T>
ConstSpan<T> upload(const Exec& exec, const HostColumn<T>& from, Arena& arena) {
  if (policies::device_is_host) return {from.data(), static_cast<int64_t>(from.size())};
  return copy_to_device(exec, from, arena);
}

template <template <template <class> class> class Table>
Table<ConstSpan> upload(const Exec& exec, const Table<HostColumn>& host, Arena& arena) {
  Table<ConstSpan> device;
  Table<ConstSpan>::columns(
      [&](const ColumnInfo&, auto& to, const auto& from) { to = upload(exec, from, arena); }, device, host);
  return device;
}

/// It passes over a column that starts at `sent`.
template <template <template <class> class> class Table>
void download(const Exec& exec, const Table<ConstSpan>& device, Table<HostColumn>& host,
              const void* sent = nullptr) {
  const auto copy = [&](const ColumnInfo&, auto& to, const auto& from) {
    if (from.empty() || from.data() != sent) copy_to_host(exec, from, to);
  };
  Table<ConstSpan>::columns(copy, host, device);
}

/// Room for n rows of every column that has rows.
template <template <template <class> class> class Table>
Table<Span> take_table(Arena& arena, int64_t n) {
  Table<Span> table;
  Table<Span>::columns(
      [&](const ColumnInfo& column, auto& values) {
        if (column.has_rows()) values = arena.take<ValueOf<decltype(values)>>(n * column.width);
      },
      table);
  return table;
}

template <template <template <class> class> class Table>
Table<ConstSpan> read_only(const Table<Span>& table) {
  Table<ConstSpan> result;
  Table<Span>::columns([](const ColumnInfo&, auto& to, const auto& from) { to = from; }, result, table);
  return result;
}

}  // namespace driftline
