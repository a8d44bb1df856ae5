// Lists to tables. A thread turns one entry into a record that holds its place in the table's order. The
// records are sorted, unless they came in that order, and then spread over the table's columns. Where each
// sector or row starts is found by bisection.
#include <algorithm>

#include "core/input/listed.hpp"
#include "core/intake/steps.hpp"
#include "core/parallel/merge_sort.hpp"

namespace driftline::intake {
namespace {

/// The experiment's numbering. What the detector does not have is -1.
struct Numbers {
  ConstSpan<int> sectors, in_order;  ///< Their numbers, rising, and the sector that has each.
  int first_row, n_rows;

  KOKKOS_FUNCTION int sector(double number) const {
    const int64_t at =
        partition_point(int64_t{0}, sectors.size() - 1, [&](int64_t k) { return sectors[k] < number; });
    return sectors[at] == number ? in_order[at] : -1;
  }
  KOKKOS_FUNCTION int row(double number) const {
    return is_whole(number - first_row, 0, n_rows - 1) ? static_cast<int>(number - first_row) : -1;
  }
};

Numbers upload_numbers(const Context& context, Arena& arena) {
  const Detector& detector = context.detector;
  std::vector<int> rising = detector.numbering.sectors;
  std::sort(rising.begin(), rising.end());
  std::vector<int> in_order(rising.size());
  for (size_t k = 0; k < rising.size(); ++k) in_order[k] = sector_index(detector, rising[k]);
  const Numbers numbers{copy_to_device(context.exec, rising, arena),
                        copy_to_device(context.exec, in_order, arena), detector.numbering.first_row,
                        detector.n_rows()};
  context.exec.fence();
  return numbers;
}

template <class Record, class Less>
struct CheckOrder {
  ConstSpan<Record> records;
  Findings in_order;
  KOKKOS_FUNCTION void operator()(int64_t i) const { in_order.require(!Less()(records[i + 1], records[i])); }
};

template <class Less, class Record>
ConstSpan<Record> sorted(const Exec& exec, Span<Record> records, Arena& arena) {
  if (records.empty()) return records;
  const Findings in_order(exec, arena);
  launch(exec, "intake::check_order", records.size() - 1, CheckOrder<Record, Less>{records, in_order});
  return in_order.all_hold(exec) ? records : merge_sort(exec, records, Less(), arena);
}

// Digits

/// From the top of a word down: sector, time, row, pad and adc.
struct DigitRecord {
  static constexpr int pad_at = 12, row_at = 22, time_at = 30, sector_at = 56;
  /// It sorts after every digit, and so is left off the table's end.
  static constexpr uint64_t no_signal = UINT64_MAX;
  static_assert(max_adc < 1 << pad_at && max_row_pads < 1 << (row_at - pad_at) &&
                max_time_bins < 1 << (sector_at - time_at));
};

struct RecordDigits : DigitRecord {
  AnyValues sectors, rows, pads, times, adcs;
  Numbers numbers;
  Geometry geometry;
  Response response;
  int first_pad;
  bool reversed[2];
  Span<uint64_t> records;
  Findings findings;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const int sector = numbers.sector(sectors[i]);
    const int row = numbers.row(rows[i]);
    const bool valid = sector >= 0 && row >= 0 &&
                       is_whole(pads[i] - first_pad, 0, geometry.n_pads[row] - 1) &&
                       is_whole(times[i], 0, max_time_bins - 1) && adcs[i] < response.full_scale + 1;
    findings.require(valid);
    const int adc = valid ? table_adc(response, adcs[i]) : 0;
    records[i] = no_signal;
    if (adc == 0) return;
    const int given_pad = static_cast<int>(pads[i]) - first_pad;
    const int pad =
        reversed[geometry.side(sector) > 0 ? 0 : 1] ? geometry.n_pads[row] - 1 - given_pad : given_pad;
    records[i] = static_cast<uint64_t>(sector) << sector_at | static_cast<uint64_t>(times[i]) << time_at |
                 static_cast<uint64_t>(row << row_at | pad << pad_at | adc);
  }
};

struct FindSectors : DigitRecord {
  ConstSpan<uint64_t> records;
  Span<uint64_t> offsets;

  KOKKOS_FUNCTION void operator()(int64_t sector) const {
    offsets[sector] = partition_point(int64_t{0}, records.size(), [&](int64_t k) {
      return static_cast<int64_t>(records[k] >> sector_at) < sector;
    });
  }
};

struct SpreadDigits : DigitRecord {
  ConstSpan<uint64_t> records;
  DigitTable<Span> digits;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const auto field = [&](int from, int to) {
      return records[i] >> from & ((uint64_t{1} << (to - from)) - 1);
    };
    digits.time[i] = static_cast<uint32_t>(field(time_at, sector_at));
    digits.row[i] = static_cast<uint8_t>(field(row_at, time_at));
    digits.pad[i] = static_cast<uint16_t>(field(pad_at, row_at));
    digits.adc[i] = static_cast<uint16_t>(field(0, pad_at));
  }
};

// Hits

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

Digits list_digits(const Context& context, const NamedColumns& list, const Findings& findings, Arena& arena) {
  const Exec& exec = context.exec;
  const Detector& detector = context.detector;
  Arena work(context.pool);
  const auto values = [&](const char* name) { return readable(exec, column_of(list, name), work); };
  const Span<uint64_t> records = work.take<uint64_t>(column_of(list, "sector").values.size);
  const std::array<bool, 2>& reversed = detector.numbering.pads_reversed;
  launch(exec, "intake::record_digits", records.size(),
         RecordDigits{{},
                      values("sector"),
                      values("row"),
                      values("pad"),
                      values("time"),
                      values("adc"),
                      upload_numbers(context, work),
                      context.geometry,
                      detector.response,
                      detector.numbering.first_pad,
                      {reversed[0], reversed[1]},
                      records,
                      findings});
  const ConstSpan<uint64_t> in_order = sorted<Rising>(exec, records, work);

  DigitTable<Span> digits;
  digits.sector_offsets = arena.take<uint64_t>(detector.n_sectors() + 1);
  launch(exec, "intake::find_sectors", digits.sector_offsets.size(),
         FindSectors{{}, in_order, digits.sector_offsets});
  const auto n = static_cast<int64_t>(fetch_last(exec, digits.sector_offsets));
  digits.time = arena.take<uint32_t>(n);
  digits.row = arena.take<uint8_t>(n);
  digits.pad = arena.take<uint16_t>(n);
  digits.adc = arena.take<uint16_t>(n);
  launch(exec, "intake::spread_digits", n, SpreadDigits{{}, in_order, digits});
  return read_only(digits);
}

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
  const ConstSpan<HitRecord> in_order = sorted<HitOrder>(exec, records, work);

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
