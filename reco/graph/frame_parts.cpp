#include "reco/graph/frame_parts.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftline {
namespace {

bool is_offsets(std::string_view column) { return column.find("offsets") != std::string_view::npos; }

/// Adds some rows of a table to another. It leaves the offsets, and what they point into, to the caller.
template <class Table>
void append_rows(const Table& from, const std::vector<uint32_t>& rows, Table& to) {
  Table::columns(
      [&](std::string_view name, const auto& source, auto& target) {
        if (source.empty() || is_offsets(name) || name == "cluster_index") return;
        const size_t width = is_covariance(name) ? covariance_terms : 1;
        size_t at = target.size();
        target.resize(at + rows.size() * width);
        for (const uint32_t row : rows) {
          for (size_t k = 0; k < width; ++k) target[at++] = source[row * width + k];
        }
      },
      from, to);
}

/// For a table whose offsets group it by sector first, and a part that has only later sectors.
template <class Table>
void append_sectors(const std::optional<Table>& part, std::optional<Table>& whole) {
  if (!part) return;
  Table::columns(
      [](std::string_view name, const auto& source, auto& target) {
        if (is_offsets(name) && !target.empty()) {
          for (size_t i = 0; i < target.size(); ++i) target[i] += source[i];
        } else {
          target.insert(target.end(), source.begin(), source.end());
        }
      },
      *part, whole ? *whole : whole.emplace());
}

}  // namespace

SectorPart::SectorPart(const Frame& whole, int first_sector, int end_sector) {
  frame_.info = whole.info;
  if (whole.pages) {
    copy_pages(*whole.pages, first_sector, end_sector);
    return;
  }
  const uint64_t begin = whole.digits->sector_offsets[first_sector];
  const uint64_t end = whole.digits->sector_offsets[end_sector];
  HostDigits& digits = frame_.digits.emplace();
  HostDigits::columns(
      [&](std::string_view name, const auto& source, auto& target) {
        if (!source.empty() && !is_offsets(name)) target.assign(source.data() + begin, source.data() + end);
      },
      *whole.digits, digits);
  digits.sector_offsets = whole.digits->sector_offsets;
  for (uint64_t& offset : digits.sector_offsets) offset = std::clamp(offset, begin, end) - begin;
}

void SectorPart::copy_pages(const RawPages& whole, int first_sector, int end_sector) {
  const uint32_t begin = whole.stream_entries[first_sector * readout::streams_per_sector];
  const uint32_t end = whole.stream_entries[end_sector * readout::streams_per_sector];
  RawPages& pages = frame_.pages.emplace();
  pages.format = whole.format;
  pages.drop_from = whole.drop_from;
  pages.pad_map = whole.pad_map;
  pages.stream_entries = whole.stream_entries;
  for (uint32_t& entry : pages.stream_entries) entry = std::clamp(entry, begin, end) - begin;
  pages.entries.assign(whole.entries.data() + begin, whole.entries.data() + end);

  constexpr size_t spare = 16;  // The decoder may look a little past a page's blocks.
  size_t size = 0;
  for (const PageEntry& page : pages.entries) size += page.end + spare;
  pages.bytes.assign(size, 0);
  places_.reserve(pages.entries.size());
  size = 0;
  for (PageEntry& page : pages.entries) {
    std::copy_n(&whole.bytes[page.offset],
                std::min<size_t>(page.end + spare, whole.bytes.size() - page.offset), &pages.bytes[size]);
    places_.push_back(page.offset);
    page.offset = size;
    page.first_block -= whole.entries[begin].first_block;
    size += page.end + spare;
  }
}

void SectorPart::append(const Frame& result, Frame& whole) const {
  append_sectors(result.digits, whole.digits);
  append_sectors(result.clusters, whole.clusters);
  for (PageFault fault : result.faults) {
    const HostColumn<PageEntry>& entries = frame_.pages->entries;
    const auto page = std::partition_point(
        entries.begin(), entries.end(), [&](const PageEntry& entry) { return entry.offset < fault.offset; });
    fault.offset = places_[page - entries.begin()];
    whole.faults.push_back(fault);
  }
}

TimePart::TimePart(const FrameInfo& info, const HostClusters& clusters, const HostTracks* tracks,
                   Stretch stretch) {
  frame_.info = info;
  HostClusters& own = frame_.clusters.emplace();
  own.row_offsets.assign(clusters.row_offsets.size(), 0);
  for (size_t row = 0; row + 1 < clusters.row_offsets.size(); ++row) {
    for (uint64_t i = clusters.row_offsets[row]; i < clusters.row_offsets[row + 1]; ++i) {
      if (stretch.has(clusters.time[i])) indices_.push_back(static_cast<uint32_t>(i));
    }
    own.row_offsets[row + 1] = indices_.size();
  }
  append_rows(clusters, indices_, own);
  if (tracks == nullptr) return;

  HostTracks& pieces = frame_.tracks.emplace();
  pieces.cluster_offsets.push_back(0);
  std::vector<uint32_t> kept;
  for (uint32_t track = 0; track < tracks->x.size(); ++track) {
    for (uint64_t k = tracks->cluster_offsets[track]; k < tracks->cluster_offsets[track + 1]; ++k) {
      const uint32_t index = tracks->cluster_index[k];
      if (!stretch.has(clusters.time[index])) continue;
      pieces.cluster_index.push_back(static_cast<uint32_t>(
          std::lower_bound(indices_.begin(), indices_.end(), index) - indices_.begin()));
    }
    if (pieces.cluster_index.size() == pieces.cluster_offsets.back()) continue;
    pieces.cluster_offsets.push_back(pieces.cluster_index.size());
    kept.push_back(track);
  }
  append_rows(*tracks, kept, pieces);
}

void TimePart::add_tracklets(const HostTrdTracklets& tracklets, Stretch stretch) {
  for (uint32_t i = 0; i < tracklets.time.size(); ++i) {
    if (stretch.has(std::llround(tracklets.time[i] * position_scale))) tracklets_.push_back(i);
  }
  append_rows(tracklets, tracklets_, frame_.trd_tracklets.emplace());
}

void TimePart::append(const Frame& result, Stretch owned, Frame& whole) const {
  const HostTracks& found = *result.tracks;
  HostTracks& tracks = whole.tracks ? *whole.tracks : whole.tracks.emplace();
  if (tracks.cluster_offsets.empty()) tracks.cluster_offsets.push_back(0);
  std::vector<uint32_t> kept;
  for (uint32_t track = 0; track < found.x.size(); ++track) {
    const uint32_t* begin = found.cluster_index.data() + found.cluster_offsets[track];
    const uint32_t* end = found.cluster_index.data() + found.cluster_offsets[track + 1];
    const HostColumn<uint32_t>& time = frame_.clusters->time;
    if (!owned.has(
            time[*std::min_element(begin, end, [&](uint32_t a, uint32_t b) { return time[a] < time[b]; })]))
      continue;
    kept.push_back(track);
    std::transform(begin, end, std::back_inserter(tracks.cluster_index),
                   [&](uint32_t i) { return indices_[i]; });
    tracks.cluster_offsets.push_back(tracks.cluster_index.size());
  }
  const size_t first_new = tracks.x.size();
  append_rows(found, kept, tracks);
  if (result.trd_matches) {
    HostTrdMatches& matches = whole.trd_matches ? *whole.trd_matches : whole.trd_matches.emplace();
    for (uint32_t k = 0; k < result.trd_matches->track.size(); ++k) {
      const auto [place, after] = std::equal_range(kept.begin(), kept.end(), result.trd_matches->track[k]);
      if (place == after) continue;
      append_rows(*result.trd_matches, {k}, matches);
      matches.track.back() = static_cast<uint32_t>(first_new + (place - kept.begin()));
      matches.tracklet.back() = tracklets_[matches.tracklet.back()];
    }
  }
  if (!result.collisions) return;

  HostCollisions& collisions = whole.collisions ? *whole.collisions : whole.collisions.emplace();
  std::vector<int32_t> renumbered(result.collisions->time.size(), no_collision);
  for (size_t track = first_new; track < tracks.x.size(); ++track) {
    int32_t& collision = tracks.collision[track];
    if (collision == no_collision) continue;
    if (renumbered[collision] == no_collision) {
      renumbered[collision] = static_cast<int32_t>(collisions.time.size());
      append_rows(*result.collisions, {static_cast<uint32_t>(collision)}, collisions);
    }
    collision = renumbered[collision];
  }
}

void unite_collisions(Frame& whole) {
  constexpr double same_time = 1;  // Time bins.
  constexpr float same_z = 1;      // cm
  if (!whole.collisions) return;
  const HostCollisions all = std::move(*whole.collisions);
  std::vector<uint32_t> order(all.time.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](uint32_t a, uint32_t b) { return all.time[a] < all.time[b]; });
  std::vector<uint32_t> kept;
  std::vector<int32_t> renumbered(order.size());
  for (const uint32_t i : order) {
    if (kept.empty() || all.time[i] - all.time[kept.back()] > same_time ||
        std::fabs(all.z[i] - all.z[kept.back()]) > same_z)
      kept.push_back(i);
    renumbered[i] = static_cast<int32_t>(kept.size() - 1);
  }
  append_rows(all, kept, whole.collisions.emplace());
  for (int32_t& collision : whole.tracks->collision) {
    if (collision != no_collision) collision = renumbered[collision];
  }
}

}  // namespace driftline
