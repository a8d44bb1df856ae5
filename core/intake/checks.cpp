// The rules of core/input/validate.cpp, as kernels. Each thread compares a row with the detector, and with
// the row before it. Only the offsets, which are few, are checked on the host.
#include "core/input/shapes.hpp"
#include "core/intake/steps.hpp"
#include "core/parallel/merge_sort.hpp"

namespace driftline::intake {
namespace {

void check_device_offsets(const Exec& exec, const char* name, ConstSpan<uint64_t> offsets, size_t groups,
                          size_t n, const std::string& of) {
  HostColumn<uint64_t> host;
  copy_to_host(exec, offsets, host);
  exec.fence();
  check_offsets(name, host, groups, n, of);
}

struct CheckDigits {
  Digits digits;
  Geometry geometry;
  Findings findings;

  /// A host's thread takes a run of digits without a branch, which its compiler can vectorise.
  static constexpr int64_t run = policies::device_is_host ? 1024 : 1;

  KOKKOS_FUNCTION int64_t cell(int64_t i) const {
    return int64_t{digits.time[i]} << 24 | digits.row[i] << 16 | digits.pad[i];
  }

  KOKKOS_FUNCTION bool starts_sector(int64_t i) const {
    const ConstSpan<uint64_t> offsets = digits.sector_offsets;
    const auto at = static_cast<uint64_t>(i);
    return offsets[partition_point(int64_t{0}, offsets.size() - 1,
                                   [&](int64_t k) { return offsets[k] < at; })] == at;
  }

  KOKKOS_FUNCTION void operator()(int64_t item) const {
    const int64_t begin = item * run;
    const int64_t end = math::min(begin + run, digits.time.size());
    int faults = 0;
    int falls = 0;
    uint32_t latest = 0;
    for (int64_t i = begin; i < end; ++i) {
      const int row = digits.row[i];
      faults += (row >= geometry.n_rows ? 1 : 0) + (digits.adc[i] > max_adc ? 1 : 0) +
                (digits.pad[i] >= geometry.n_pads[math::min(row, geometry.n_rows - 1)] ? 1 : 0);
      latest = math::max(latest, digits.time[i]);
    }
    for (int64_t i = math::max(begin, int64_t{1}); i < end; ++i) falls += cell(i) <= cell(i - 1) ? 1 : 0;
    for (int64_t i = math::max(begin, int64_t{1}); falls > 0 && i < end; ++i)
      faults += cell(i) <= cell(i - 1) && !starts_sector(i) ? 1 : 0;
    findings.require(faults == 0 && latest < max_time_bins);
  }
};

/// A sector's last digit is its latest.
struct NoteLatestDigits {
  Digits digits;
  Findings findings;

  KOKKOS_FUNCTION void operator()(int64_t sector) const {
    const ConstSpan<uint32_t> times = digits.time.slice(digits.sector_offsets, sector);
    if (!times.empty()) findings.note_time_bin(times[times.size() - 1]);
  }
};

struct CheckClusters {
  Clusters clusters;
  Barrel barrel;
  Findings findings;

  KOKKOS_FUNCTION void operator()(const Team& team) const {
    const int sector = team.item() / barrel.n_rows;
    const int row = team.item() % barrel.n_rows;
    const auto end = static_cast<int64_t>(clusters.row_offsets[team.item() + 1]);
    uint32_t latest = 0;
    for (auto i = static_cast<int64_t>(clusters.row_offsets[team.item()]) + team.rank(); i < end;
         i += team.size()) {
      if (clusters.x.empty()) {
        findings.require(clusters.pad[i] <= barrel.rows[row].n_pads * position_scale);
        latest = math::max(latest, clusters.time[i]);
      } else {
        findings.require(barrel.holds(sector, row, clusters.x[i], clusters.y[i], clusters.z[i]));
      }
    }
    findings.note_time_bin(latest / position_scale);
  }
};

struct CheckStrawHits {
  StrawHits hits;
  ConstSpan<uint8_t> known;
  Span<uint64_t> by_tube;  ///< Each hit's tube, above its index.
  Findings findings;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const double time = hits.time[i];
    findings.require(known[hits.tube[i]] != 0 && math::fabs(time) <= max_straw_time &&
                     (i == 0 || time >= hits.time[i - 1]) && time - hits.time[0] <= max_straw_span);
    by_tube[i] = uint64_t{hits.tube[i]} << 32 | i;
  }
};

struct CheckBursts {
  ConstSpan<uint64_t> by_tube;
  ConstSpan<double> times;
  Findings findings;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    const uint64_t first = by_tube[i];
    const uint64_t last = by_tube[i + max_burst];
    findings.require(first >> 32 != last >> 32 ||
                     times[static_cast<uint32_t>(last)] - times[static_cast<uint32_t>(first)] >= burst_time);
  }
};

}  // namespace

void check(const Context& context, const Digits& digits, const Findings& findings) {
  const Exec& exec = context.exec;
  const int64_t n = digits.time.size();
  if (n > max_digits) throw Error("a frame has at most {} digits", max_digits);
  check_lengths("digits", digits, n);
  check_device_offsets(exec, "digits/sector_offsets", digits.sector_offsets, context.detector.n_sectors(), n,
                       " for the sectors of " + context.detector.name);
  launch(exec, "intake::check_digits", (n + CheckDigits::run - 1) / CheckDigits::run,
         CheckDigits{digits, context.geometry, findings});
  launch(exec, "intake::latest_digits", context.detector.n_sectors(), NoteLatestDigits{digits, findings});
}

void check(const Context& context, const Clusters& clusters, const Findings& findings) {
  const size_t n = check_cluster_lengths(clusters);
  if (n > max_clusters) throw Error("a frame has at most {} clusters", max_clusters);
  const int n_sector_rows = context.geometry.n_sector_rows();
  check_device_offsets(context.exec, "clusters/row_offsets", clusters.row_offsets, n_sector_rows, n,
                       " for the rows of " + context.detector.name);
  Arena work(context.pool);
  launch_teams<Kernel::whole_row>(context.exec, "intake::check_clusters", n_sector_rows, 0,
                                  CheckClusters{clusters, device_barrel(context, work), findings});
}

void check(const Context& context, const StrawHits& hits, const Findings& findings) {
  const Exec& exec = context.exec;
  const int64_t n = hits.time.size();
  if (n > max_clusters) throw Error("a frame has at most {} hits", max_clusters);
  check_lengths("straw_hits", hits, n, true);
  std::vector<uint8_t> known(UINT16_MAX + 1);
  for (const Tube& tube : context.detector.tubes) known[tube.number] = 1;
  Arena work(context.pool);
  const Span<uint64_t> by_tube = work.take<uint64_t>(n);
  launch(exec, "intake::check_straw_hits", n,
         CheckStrawHits{hits, copy_to_device(exec, known, work), by_tube, findings});
  launch(exec, "intake::check_bursts", std::max<int64_t>(n - max_burst, 0),
         CheckBursts{merge_sort(exec, by_tube, Rising(), work), hits.time, findings});
  exec.fence();
}

}  // namespace driftline::intake
