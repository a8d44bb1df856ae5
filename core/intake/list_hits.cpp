// A list of hits to a table. A thread turns one entry into a record that holds its place in the table's
// order. The records are sorted, unless they came in that order, and then spread over the table's columns.
// Where each row starts is found by bisection.
#include "core/intake/numbers.hpp"
#include "core/parallel/merge_sort.hpp"

namespace driftline::intake {
namespace {

struct HitRecord {
  int sector_row;
  float z, x, y;
  uint32_t line;
};

struct HitOrder {
  KOKKOS_FUNCTION bool operator()(const HitRecord& a, const HitRecord& b) const {
    if (a.sector_row != b.sector_row) return a.sector_row < b.sector_row;
    if (a.z != b.z) return a.z < b.z;
    if (a.x != b.x) return a.x < b.x;
    return a.y != b.y ? a.y < b.y : a.line < b.line;
  }
};

struct RecordHits {
  AnyValues x, y, z, sectors, rows, charges;
  Numbers numbers;
  Barrel barrel;
  Span<HitRecord> records;
  Findings findings;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    records[i] = {0, 0, 0, 0, static_cast<uint32_t>(i)};
    const bool finite = math::fabs(x[i]) + math::fabs(y[i]) + math::fabs(z[i]) < farthest_hit;
    findings.require(finite && (charges.size == 0 || (charges[i] >= 0 && charges[i] < greatest_charge)));
    if (!finite) return;
    HitRecord& hit = records[i];
    hit = {0, static_cast<float>(z[i]), static_cast<float>(x[i]), static_cast<float>(y[i]), hit.line};
    const int sector =
        sectors.size > 0 ? numbers.sector(sectors[i]) : barrel.sector_at(hit.x, hit.y, hit.z < 0 ? -1 : 1);
    findings.require(sector >= 0);
    if (sector < 0) return;
    const int row =
        rows.size > 0 ? numbers.row(rows[i]) : barrel.nearest_row(barrel.local(sector, hit.x, hit.y));
    findings.require(row >= 0);
    hit.sector_row = sector * barrel.n_rows + row;
  }
};

struct CheckHitOrder {
  ConstSpan<HitRecord> records;
  Findings in_order;
  KOKKOS_FUNCTION void operator()(int64_t i) const {
    in_order.require(!HitOrder()(records[i + 1], records[i]));
  }
};

ConstSpan<HitRecord> sorted(const Exec& exec, Span<HitRecord> records, Arena& arena) {
  if (records.empty()) return records;
  const Findings in_order(exec, arena);
  launch(exec, "intake::check_hit_order", records.size() - 1, CheckHitOrder{records, in_order});
  return in_order.all_hold(exec) ? records : merge_sort(exec, records, HitOrder(), arena);
}

struct FindRows {
  ConstSpan<HitRecord> records;
  Span<uint64_t> offsets;

  KOKKOS_FUNCTION void operator()(int64_t sector_row) const {
    offsets[sector_row] = partition_point(int64_t{0}, records.size(),
                                          [&](int64_t k) { return records[k].sector_row < sector_row; });
  }
};

struct SpreadHits {
  ConstSpan<HitRecord> records;
  AnyValues charges;
  ClusterTable<Span> clusters;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const HitRecord hit = records[i];
    clusters.x[i] = hit.x;
    clusters.y[i] = hit.y;
    clusters.z[i] = hit.z;
    clusters.line[i] = hit.line;
    if (charges.size > 0) clusters.charge[i] = static_cast<float>(charges[hit.line]);
  }
};

}  // namespace

Clusters list_hits(const Context& context, const NamedColumns& list, const Findings& findings, Arena& arena) {
  const Exec& exec = context.exec;
  Arena work(context.pool);
  const auto values = [&](const char* name) { return readable(exec, column_of(list, name), work); };
  const int64_t n = column_of(list, "x").values.size;
  const AnyValues charges = values("charge");
  const Span<HitRecord> records = work.take<HitRecord>(n);
  launch(exec, "intake::record_hits", n,
         RecordHits{values("x"), values("y"), values("z"), values("sector"), values("row"), charges,
                    upload_numbers(context, work), device_barrel(context, work), records, findings});
  const ConstSpan<HitRecord> in_order = sorted(exec, records, work);

  ClusterTable<Span> clusters;
  clusters.row_offsets = arena.take<uint64_t>(context.geometry.n_sector_rows() + 1);
  for (Span<float>* column : {&clusters.x, &clusters.y, &clusters.z}) *column = arena.take<float>(n);
  clusters.charge = arena.take<float>(charges.size);
  clusters.line = arena.take<uint32_t>(n);
  launch(exec, "intake::find_rows", clusters.row_offsets.size(), FindRows{in_order, clusters.row_offsets});
  launch(exec, "intake::spread_hits", n, SpreadHits{in_order, charges, clusters});
  return read_only(clusters);
}

}  // namespace driftline::intake
