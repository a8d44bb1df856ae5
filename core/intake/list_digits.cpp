// A list of digits to a table. Most lists come in the table's order, so each entry is checked and written
// straight to the table's columns. Only if the order then proves wrong are the digits packed into words,
// sorted, and written back. Where each sector starts is found by bisection.
#include "core/intake/numbers.hpp"
#include "core/parallel/merge_sort.hpp"

namespace driftline::intake {
namespace {

/// The table's columns, with a sector for each digit in place of the offsets.
struct ListedDigits : DigitTable<Span> {
  Span<uint8_t> sector;

  /// The sector of an entry that is no signal. It sorts after every digit, and so is left off the table's
  /// end.
  static constexpr int no_signal = UINT8_MAX;

  /// A digit as one word, which rises in the table's order. From the top down: sector, time, row, pad and
  /// adc.
  static constexpr int pad_at = 12, row_at = 22, time_at = 30, sector_at = 56;
  static_assert(max_adc < 1 << pad_at && max_row_pads < 1 << (row_at - pad_at) &&
                max_time_bins < 1 << (sector_at - time_at));

  KOKKOS_FUNCTION uint64_t word(int64_t i) const {
    return uint64_t{sector[i]} << sector_at | uint64_t{time[i]} << time_at |
           static_cast<uint64_t>(row[i] << row_at | pad[i] << pad_at | adc[i]);
  }

  KOKKOS_FUNCTION void set(int64_t i, uint64_t word) const {
    const auto field = [&](int from, int to) { return word >> from & ((uint64_t{1} << (to - from)) - 1); };
    sector[i] = static_cast<uint8_t>(word >> sector_at);
    time[i] = static_cast<uint32_t>(field(time_at, sector_at));
    row[i] = static_cast<uint8_t>(field(row_at, time_at));
    pad[i] = static_cast<uint16_t>(field(pad_at, row_at));
    adc[i] = static_cast<uint16_t>(field(0, pad_at));
  }
};

struct ReadDigits {
  AnyValues sectors, rows, pads, times, adcs;
  Numbers numbers;
  Geometry geometry;
  Response response;
  int first_pad;
  bool reversed[2];
  ListedDigits digits;
  Findings findings;

  /// Reads whole numbers from `least` to `least + count - 1`, and counts them from 0. Like the next two, it
  /// returns how many were at fault.
  KOKKOS_FUNCTION static int read_whole(const AnyValues& column, Run run, int least, int count, int* to) {
    int faults = 0;
    column.each(run.begin, run.size, [&](int k, auto value) {
      const bool fits = is_whole(value, least, least + count - 1);
      faults += fits ? 0 : 1;
      to[k] = fits ? static_cast<int>(value) - least : 0;
    });
    return faults;
  }

  /// Nearly every run lies in one sector, whose number is then looked up once.
  KOKKOS_FUNCTION int read_sectors(Run run, int* to) const {
    const double number = sectors[run.begin];
    const int first = numbers.sector(number);
    int others = 0;
    sectors.each(run.begin, run.size, [&](int k, auto value) {
      others += static_cast<double>(value) != number ? 1 : 0;
      to[k] = first;
    });
    int faults = first < 0 ? 1 : 0;
    for (int k = 0; others > 0 && k < run.size; ++k) {
      to[k] = numbers.sector(sectors[run.begin + k]);
      faults += to[k] < 0 ? 1 : 0;
    }
    return faults;
  }

  KOKKOS_FUNCTION int read_signals(Run run, int* to) const {
    double given[values_per_thread] = {};
    adcs.each(run.begin, run.size, [&](int k, auto value) { given[k] = static_cast<double>(value); });
    const Response scale = response;
    int faults = 0;
    for (int k = 0; k < run.size; ++k) {
      const bool fits = given[k] < scale.full_scale + 1;
      faults += fits ? 0 : 1;
      to[k] = table_adc(scale, fits ? given[k] : 0);
    }
    return faults;
  }

  template <class T>
  KOKKOS_FUNCTION static void store(const int* from, Run run, Span<T> column) {
    T* to = &column[run.begin];
    for (int k = 0; k < run.size; ++k) to[k] = static_cast<T>(from[k]);
  }

  KOKKOS_FUNCTION void operator()(int64_t thread) const {
    const Run run(thread, sectors.size);
    int sector[values_per_thread] = {};
    int row[values_per_thread] = {};
    int pad[values_per_thread] = {};
    int time[values_per_thread] = {};
    int adc[values_per_thread] = {};
    int faults = read_sectors(run, sector) + read_signals(run, adc) +
                 read_whole(rows, run, numbers.first_row, numbers.n_rows, row) +
                 read_whole(pads, run, first_pad, max_row_pads, pad) +
                 read_whole(times, run, 0, max_time_bins, time);
    const int* n_pads = geometry.n_pads.data();
    for (int k = 0; k < run.size; ++k) faults += pad[k] >= n_pads[row[k]] ? 1 : 0;
    for (int k = 0; (reversed[0] || reversed[1]) && k < run.size; ++k) {
      if (reversed[geometry.side(sector[k]) > 0 ? 0 : 1]) pad[k] = n_pads[row[k]] - 1 - pad[k];
    }
    for (int k = 0; k < run.size; ++k) sector[k] = adc[k] > 0 ? sector[k] : ListedDigits::no_signal;
    findings.require(faults == 0);
    store(sector, run, digits.sector);
    store(row, run, digits.row);
    store(pad, run, digits.pad);
    store(time, run, digits.time);
    store(adc, run, digits.adc);
  }
};

struct CheckDigitOrder {
  ListedDigits digits;
  Findings in_order;

  KOKKOS_FUNCTION void operator()(int64_t thread) const {
    const Run run(thread, digits.sector.size() - 1);
    int falls = 0;
    for (int64_t i = run.begin; i < run.begin + run.size; ++i)
      falls += digits.word(i + 1) < digits.word(i) ? 1 : 0;
    in_order.require(falls == 0);
  }
};

struct PackDigits {
  ListedDigits digits;
  Span<uint64_t> words;
  KOKKOS_FUNCTION void operator()(int64_t i) const { words[i] = digits.word(i); }
};

struct UnpackDigits {
  ConstSpan<uint64_t> words;
  ListedDigits digits;
  KOKKOS_FUNCTION void operator()(int64_t i) const { digits.set(i, words[i]); }
};

struct FindSectors {
  ListedDigits digits;

  KOKKOS_FUNCTION void operator()(int64_t sector) const {
    digits.sector_offsets[sector] = partition_point(int64_t{0}, digits.sector.size(),
                                                    [&](int64_t k) { return digits.sector[k] < sector; });
  }
};

}  // namespace

Digits list_digits(const Context& context, const NamedColumns& list, const Findings& findings, Arena& arena) {
  const Exec& exec = context.exec;
  const Detector& detector = context.detector;
  Arena work(context.pool);
  const int64_t n = column_of(list, "sector").values.size;
  const int64_t n_threads = Run::threads_for(n);
  ListedDigits digits;
  digits.sector_offsets = arena.take<uint64_t>(detector.n_sectors() + 1);
  digits.sector = work.take<uint8_t>(n);
  digits.time = arena.take<uint32_t>(n);
  digits.row = arena.take<uint8_t>(n);
  digits.pad = arena.take<uint16_t>(n);
  digits.adc = arena.take<uint16_t>(n);

  const auto values = [&](const char* name) { return readable(exec, column_of(list, name), work); };
  const std::array<bool, 2>& reversed = detector.numbering.pads_reversed;
  launch(exec, "intake::read_digits", n_threads,
         ReadDigits{values("sector"),
                    values("row"),
                    values("pad"),
                    values("time"),
                    values("adc"),
                    upload_numbers(context, work),
                    context.geometry,
                    detector.response,
                    detector.numbering.first_pad,
                    {reversed[0], reversed[1]},
                    digits,
                    findings});

  const Findings in_order(exec, work);
  launch(exec, "intake::check_digit_order", n_threads, CheckDigitOrder{digits, in_order});
  if (!in_order.all_hold(exec)) {
    const Span<uint64_t> words = work.take<uint64_t>(n);
    launch(exec, "intake::pack_digits", n, PackDigits{digits, words});
    launch(exec, "intake::unpack_digits", n, UnpackDigits{merge_sort(exec, words, Rising(), work), digits});
  }

  launch(exec, "intake::find_sectors", digits.sector_offsets.size(), FindSectors{digits});
  const auto n_signals = static_cast<int64_t>(fetch_last(exec, digits.sector_offsets));
  digits.time = digits.time.part(0, n_signals);
  digits.row = digits.row.part(0, n_signals);
  digits.pad = digits.pad.part(0, n_signals);
  digits.adc = digits.adc.part(0, n_signals);
  return read_only<DigitTable>(digits);
}

}  // namespace driftline::intake
