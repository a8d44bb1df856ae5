#include "reco/library/tables.hpp"

#include "core/intake/intake.hpp"
#include "core/tables/transfer.hpp"
#include "policies/turn.hpp"

namespace driftline::api {
namespace {

template <class Stored>
Table to_table(const Stored& stored, Memory memory, bool straws, const std::shared_ptr<const void>& owner) {
  Table table;
  const size_t n_rows = count_rows(stored);
  Stored::columns(
      [&](const ColumnInfo& column, const auto& values) {
        const auto size = static_cast<size_t>(values.size());
        if (!is_shown(column, size, n_rows, straws)) return;
        table.emplace(column.name,
                      Array(values.data(), type_of<ValueOf<decltype(values)>>(), size, memory, 1, owner));
      },
      stored);
  return table;
}

}  // namespace

AnyColumn to_column(const Array& array) {
  static_assert(static_cast<int>(Type::float64) == static_cast<int>(ValueType::float64));
  return {{array.data(), static_cast<ValueType>(array.type()), static_cast<int64_t>(array.size()),
           array.stride()},
          array.memory() == Memory::device,
          array.owner()};
}

NamedTables to_named_tables(const std::map<std::string, Table>& tables) {
  NamedTables named;
  for (const auto& [name, table] : tables) {
    NamedColumns& columns = named[name];
    for (const auto& [column, array] : table) columns[column] = to_column(array);
  }
  return named;
}

bool has_clusters(const driftline::Frame& frame) {
  return frame.clusters || (frame.on_device && frame.on_device->clusters);
}

std::shared_ptr<const driftline::Frame> share(driftline::Frame frame, std::shared_ptr<const void> also_kept) {
  struct Shared {
    std::shared_ptr<const void> also_kept;
    driftline::Frame frame;

    ~Shared() {
      if (!frame.on_device) return;
      const policies::Turn turn;
      Kokkos::fence();  // The program's kernels may still be reading them.
      frame.on_device.reset();
    }
  };
  const auto shared = std::make_shared<Shared>();
  shared->also_kept = std::move(also_kept);
  shared->frame = std::move(frame);
  return {shared, &shared->frame};
}

void add_tables(const std::shared_ptr<const driftline::Frame>& frame, bool straws,
                const std::function<bool(const TableInfo&)>& wanted, std::map<std::string, Table>& tables) {
  const auto adder = [&](Memory memory) {
    return [&, memory](const TableInfo& info, const auto& table) {
      if (table && wanted(info)) tables.emplace(info.name, to_table(*table, memory, straws, frame));
    };
  };
  driftline::Frame::tables(adder(Memory::host), *frame);
  if (frame->on_device) DeviceTables::tables(adder(Memory::device), *frame->on_device);
}

std::vector<double> Array::to_doubles() const {
  AnyColumn column = to_column(*this);
  if (column.on_device) {
    const policies::Turn turn;
    column = on_host(column);
  }
  std::vector<double> numbers(size_);
  for (int64_t i = 0; i < column.values.size; ++i) numbers[i] = column.values[i];
  return numbers;
}

}  // namespace driftline::api
