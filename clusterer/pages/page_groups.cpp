// Pages on their way to the device, whole or in groups of sectors. Sectors share no digits, so the clusters
// of one group can be found while the next is being copied.
#include "clusterer/clusterer.hpp"
#include "core/parallel/cluster_rows.hpp"

namespace driftline::clusterer {
namespace {

Pages upload_index(const Exec& exec, const RawPages& pages, ConstSpan<uint8_t> bytes, Arena& arena) {
  return {&pages,
          bytes,
          upload(exec, pages.entries, arena),
          upload(exec, pages.stream_entries, arena),
          upload(exec, pages.pad_map, arena),
          {0, readout::n_streams}};
}

/// Copies a group's clusters to their place in the whole. Its offsets are 0 before its sectors and its size
/// after them, so those of all groups add up.
struct AddGroup {
  Clusters group;
  int64_t first;
  ClusterTable<Span> whole;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (i < whole.row_offsets.size()) whole.row_offsets[i] += group.row_offsets[i];
    if (i >= count_packs(group.time.size())) return;
    const LaneRun run = LaneRun::of(i, group.time.size());
    store(whole, LaneRun{first + run.first, run.size}, load(group, run));
  }
};

}  // namespace

Pages upload_pages(const Exec& exec, const RawPages& pages, Arena& arena) {
  return upload_index(exec, pages, upload(exec, pages.bytes, arena), arena);
}

bool has_page_groups(const Exec& exec, const RawPages& pages) {
  return exec.tuning.group_bytes > 0 && pages.bytes.size() > 2 * exec.tuning.group_bytes;
}

std::vector<PageGroup> upload_page_groups(const Exec& copies, size_t group_bytes, const RawPages& pages,
                                          Arena& arena) {
  const size_t n_bytes = pages.bytes.size();
  const Span<uint8_t> bytes = arena.take<uint8_t>(static_cast<int64_t>(n_bytes));
  Pages group = upload_index(copies, pages, bytes, arena);
  std::vector<PageGroup> groups;
  size_t sent = 0;
  size_t needed = 0;
  for (uint32_t end = readout::streams_per_sector; end <= readout::n_streams;
       end += readout::streams_per_sector) {
    for (uint32_t k = pages.stream_entries[end - readout::streams_per_sector]; k < pages.stream_entries[end];
         ++k)
      needed = std::max(needed, std::min(pages.entries[k].offset + readout::page_bytes, n_bytes));
    // A small rest is not worth a group of its own.
    if (end < readout::n_streams && (needed - sent < group_bytes || n_bytes - needed < group_bytes / 2))
      continue;
    copy_bytes<policies::DeviceSpace, Kokkos::HostSpace>(copies, bytes.data() + sent,
                                                         pages.bytes.data() + sent, needed - sent);
    group.streams.end = end;
    groups.push_back({group, copies.mark()});
    group.streams.begin = end;
    sent = needed;
  }
  return groups;
}

Clusters join_sectors(const Context& context, const std::vector<Clusters>& groups, Arena& arena) {
  const Exec& exec = context.exec;
  int64_t n = 0;
  for (const Clusters& group : groups) n += group.time.size();
  const ClusterTable<Span> whole = take_clusters(arena, context.geometry, n);
  const int64_t n_offsets = whole.row_offsets.size();
  launch(exec, "clusterer::clear_offsets", n_offsets, detail::Fill<uint64_t>{whole.row_offsets, 0});
  n = 0;
  for (const Clusters& group : groups) {
    launch(exec, "clusterer::add_group", std::max(count_packs(group.time.size()), n_offsets),
           AddGroup{group, n, whole});
    n += group.time.size();
  }
  return read_only(whole);
}

}  // namespace driftline::clusterer
