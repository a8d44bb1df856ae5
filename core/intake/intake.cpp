// A column that is not of its table's type, or not contiguous, is converted: a thread takes a run of values,
// and checks that the type can hold them.
#include <cstring>
#include <limits>

#include "core/intake/steps.hpp"
#include "policies/shares.hpp"

namespace driftline {
namespace intake {
namespace {

template <class T>
struct Convert {
  AnyValues from;
  Span<T> to;
  Findings findings;

  using Whole = std::conditional_t<std::is_integral_v<T>, T, int>;
  static constexpr int64_t least = std::numeric_limits<Whole>::lowest();
  static constexpr int64_t most = sizeof(Whole) == 8 ? int64_t{1} << 53 : std::numeric_limits<Whole>::max();

  KOKKOS_FUNCTION void operator()(int64_t thread) const {
    const Run run(thread, to.size());
    T* converted = &to[run.begin];
    int faults = 0;
    from.each(run.begin, run.size, [&](int k, auto value) {
      const bool fits = std::is_floating_point_v<T> || is_whole(value, least, most);
      faults += fits ? 0 : 1;
      converted[k] = static_cast<T>(fits ? value : 0);
    });
    findings.require(faults == 0);
  }
};

/// The bytes from a column's lowest value to the end of its highest, and where its first lies among them.
struct Extent {
  int64_t bytes, first;

  explicit Extent(const AnyValues& values)
      : bytes(((values.size - 1) * std::abs(values.stride) + 1) * bytes_of(values.type)),
        first(values.stride < 0 ? bytes - bytes_of(values.type) : 0) {}
};

/// A GPU's runtime copies ordinary memory with one thread, at a sixth of the link's speed. Here several
/// threads move one piece into pinned memory while the piece before it is on its way.
void send_through_pinned(const Exec& exec, char* to, const char* from, size_t bytes) {
  constexpr size_t piece_bytes = 24 << 20;
  constexpr size_t least_share = 1 << 20;
  if (bytes < 2 * least_share)
    return copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(exec, to, from, bytes);
  HostColumn<char> pinned(2 * piece_bytes);  // Always of one size, so that the same block serves again.
  for (size_t at = 0; at < bytes; at += piece_bytes) {
    const size_t size = std::min(piece_bytes, bytes - at);
    char* half = &pinned[at % pinned.size()];
    policies::each_share(size, least_share, [&](size_t begin, size_t end) {
      std::memcpy(half + begin, from + at + begin, end - begin);
    });
    exec.fence();  // The other half is then free.
    copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(exec, to + at, half, size);
  }
  exec.fence();
}

template <class T>
ConstSpan<T> take_column(const Context& context, const AnyColumn& column, const Findings& findings,
                         DeviceTables& tables) {
  const AnyValues& given = column.values;
  if (given.size == 0) return {};
  if (given.type == value_type_of<T>() && given.stride == 1) {
    constexpr uintptr_t widest_load = 16;
    const void* data = readable(context.exec, column, tables.arena).data;
    if (data == given.data) tables.owners.push_back(column.owner);
    if (reinterpret_cast<uintptr_t>(data) % widest_load == 0)
      return {static_cast<const T*>(data), given.size};
  }
  Arena work(context.pool);
  const Span<T> to = tables.arena.take<T>(given.size);
  launch(context.exec, "intake::convert", Run::threads_for(given.size),
         Convert<T>{readable(context.exec, column, work), to, findings});
  return to;
}

template <class Table>
Table take_table(const Context& context, const NamedColumns& columns, const Findings& findings,
                 DeviceTables& tables) {
  Table table;
  Table::columns(
      [&](const ColumnInfo& info, auto& values) {
        values = take_column<ValueOf<decltype(values)>>(context, column_of(columns, std::string(info.name)),
                                                        findings, tables);
      },
      table);
  return table;
}

}  // namespace

AnyValues readable(const Exec& exec, const AnyColumn& column, Arena& arena) {
  AnyValues values = column.values;
  if (policies::device_is_host || column.on_device || values.size == 0) return values;
  const Extent extent(values);
  char* copy = arena.take<char>(extent.bytes).data();
  send_through_pinned(exec, copy, static_cast<const char*>(values.data) - extent.first, extent.bytes);
  values.data = copy + extent.first;
  return values;
}

Barrel device_barrel(const Context& context, Arena& arena) {
  Barrel barrel = context.detector.barrel();
  barrel.rows = copy_to_device(context.exec, context.detector.rows, arena).data();
  return barrel;
}

}  // namespace intake

std::optional<Taken> take_on_device(const Context& context, const std::shared_ptr<Pool>& pool,
                                    const std::string& table, const NamedColumns& columns) {
  using namespace intake;
  const bool listed = is_list(table, columns);
  if (listed && column_of(columns, "particle").values.size > 0) return std::nullopt;
  Kokkos::fence();  // The program's own kernels may still be filling the columns.
  const Exec& exec = context.exec;
  Arena work(*pool);
  const Findings findings(exec, work);
  const auto tables = std::make_shared<DeviceTables>(pool);
  if (table == "digits") {
    tables->digits = listed ? list_digits(context, columns, findings, tables->arena)
                            : take_table<Digits>(context, columns, findings, *tables);
  } else if (table == "straw_hits") {
    tables->straw_hits = take_table<StrawHits>(context, columns, findings, *tables);
  } else {
    tables->clusters = listed ? list_hits(context, columns, findings, tables->arena)
                              : take_table<Clusters>(context, columns, findings, *tables);
  }
  if (!findings.all_hold(exec)) return std::nullopt;
  if (tables->digits) check(context, *tables->digits, findings);
  if (tables->clusters) check(context, *tables->clusters, findings);
  if (tables->straw_hits) check(context, *tables->straw_hits, findings);
  if (!findings.all_hold(exec)) return std::nullopt;
  return Taken{tables, findings.n_time_bins(exec)};
}

AnyColumn on_host(const AnyColumn& column) {
  if (policies::device_is_host || !column.on_device || column.values.size == 0) return column;
  const intake::Extent extent(column.values);
  const auto copy = std::make_shared<HostColumn<char>>(extent.bytes);
  const Exec exec;
  Kokkos::fence();
  copy_bytes<Kokkos::HostSpace, policies::DeviceSpace>(
      exec, copy->data(), static_cast<const char*>(column.values.data) - extent.first, extent.bytes);
  exec.fence();
  AnyColumn copied{column.values, false, copy};
  copied.values.data = copy->data() + extent.first;
  return copied;
}

}  // namespace driftline
