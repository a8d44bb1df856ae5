// A page tells its orbit, but not its time frame. Three things tell where a frame begins: the trigger
// system's mark, which pages from O2's encoder lack; a file that starts its round of the streams again, at a
// later time; and an orbit too far on for the frame before to hold it.
#include "io/alice/time_frames.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "io/alice/page_headers.hpp"

namespace driftline::io {
namespace {

/// Enough to hold a whole page and the next header, wherever it begins.
constexpr uint64_t look_ahead = 2 * readout::page_bytes + readout::header_bytes;

/// Orbit numbers wrap, so they are compared by their distance from one of them.
int64_t distance(uint32_t orbit, uint32_t origin) { return static_cast<int32_t>(orbit - origin); }

std::vector<PageHeader> sample_headers(const std::string& path) {
  constexpr uint64_t n_places = 16;
  const uint64_t size = std::filesystem::file_size(path);
  const uint64_t last_place = size - std::min(size, look_ahead);
  const uint64_t step = std::max(size / n_places, look_ahead);
  std::vector<PageHeader> headers;
  for (uint64_t place = 0; place < last_place + step; place += step) {
    const uint64_t start = std::min(place, last_place);
    const Bytes window = read_file(path, start, look_ahead);
    const std::string_view bytes = as_text(window);
    for (size_t offset = find_first_header(bytes);
         std::optional<PageHeader> header = header_at(bytes, offset);) {
      const size_t next = next_page(bytes, offset, header, Spacing::any);
      header->offset += start;
      if (headers.empty() || header->offset > headers.back().offset) headers.push_back(*header);
      offset = next;
    }
  }
  return headers;
}

PageSample sample_pages(const std::string& path) {
  const std::vector<PageHeader> headers = sample_headers(path);
  PageSample sample;
  if (headers.empty()) return sample;
  sample.first_orbit = headers.front().orbit;
  int64_t reach = 0;
  int previous_stream = 0;
  bool stream_after_stream = true;
  bool marked = false;
  for (const PageHeader& header : headers) {
    if (!header.holds_digits()) continue;
    sample.streams.set(header.stream);
    reach = std::max(reach, std::abs(distance(header.orbit, sample.first_orbit)));
    stream_after_stream =
        stream_after_stream && header.stream >= std::exchange(previous_stream, header.stream);
    marked = marked || header.opens_time_frame;
  }
  sample.may_hold_several_frames =
      reach > most_orbits || (reach >= shortest_time_frame && (marked || !stream_after_stream));
  return sample;
}

/// A page of digits.
struct Page {
  uint64_t offset;
  int64_t orbit;  ///< From the origin.
  int16_t stream;
  bool first_of_orbit, opens_time_frame;
};

std::vector<Page> list_pages(const std::string& path, uint32_t origin) {
  constexpr uint64_t window_bytes = 8 << 20;
  const uint64_t size = std::filesystem::file_size(path);
  std::vector<Page> pages;
  for (uint64_t start = 0; start < size;) {
    const Bytes window = read_file(path, start, window_bytes + look_ahead);
    if (window.empty()) break;
    size_t offset = 0;
    while (offset < std::min<uint64_t>(window.size(), window_bytes)) {
      const std::optional<PageHeader> header = header_at(as_text(window), offset);
      if (header && header->holds_digits()) {
        pages.push_back({start + offset, distance(header->orbit, origin),
                         static_cast<int16_t>(header->stream), header->counter == 0,
                         header->opens_time_frame});
      }
      offset = next_page(as_text(window), offset, header, Spacing::any);
    }
    start += offset;
  }
  return pages;
}

/// Adds the orbits at which a file starts again: all that follows is later than all before, with empty orbits
/// between, and streams come back. One stream is not enough: it may only have been silent for a while.
void find_restarts(const std::vector<Page>& pages, std::set<int64_t>& restarts) {
  std::vector<int64_t> earliest_from(pages.size() + 1, INT64_MAX);
  std::vector<size_t> pages_left(readout::n_streams);
  for (size_t i = pages.size(); i-- > 0;) {
    earliest_from[i] = std::min(earliest_from[i + 1], pages[i].orbit);
    ++pages_left[pages[i].stream];
  }
  StreamSet to_come_back;
  int64_t latest = INT32_MIN;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (earliest_from[i] > latest + 1 && to_come_back.count() > 1) restarts.insert(earliest_from[i]);
    latest = std::max(latest, pages[i].orbit);
    to_come_back[pages[i].stream] = --pages_left[pages[i].stream] > 0;
  }
}

/// The first orbit of each frame. One damaged header must not make a frame, so a second page has to lie in
/// that orbit or the next, and most streams have to agree on a mark.
std::vector<int64_t> find_first_orbits(const std::vector<std::vector<Page>>& files) {
  struct Votes {
    size_t pages = 0, streams = 0, marks = 0;
  };
  std::map<int64_t, Votes> orbits;
  std::set<int64_t> restarts;
  for (const std::vector<Page>& pages : files) {
    find_restarts(pages, restarts);
    for (const Page& page : pages) {
      Votes& votes = orbits[page.orbit];
      ++votes.pages;
      votes.streams += page.first_of_orbit ? 1 : 0;
      votes.marks += page.first_of_orbit && page.opens_time_frame ? 1 : 0;
    }
  }
  std::vector<int64_t> firsts;
  for (const auto& [orbit, votes] : orbits) {
    if (votes.pages < 2 && orbits.count(orbit + 1) == 0) continue;
    const int64_t length = firsts.empty() ? INT64_MAX : orbit - firsts.back();
    if (2 * votes.marks > votes.streams || length > most_orbits ||
        (length >= shortest_time_frame && restarts.count(orbit) > 0))
      firsts.push_back(orbit);
  }
  return firsts;
}

/// A page that fits no frame, and whatever is no page of digits, stays with the page before it.
void share_out(const std::vector<Page>& pages, FileRange rest, const std::vector<int64_t>& firsts,
               std::vector<TimeFrame>& frames) {
  size_t frame = 0;
  for (const Page& page : pages) {
    const size_t n_begun = std::upper_bound(firsts.begin(), firsts.end(), page.orbit) - firsts.begin();
    if (n_begun == 0 || n_begun - 1 == frame || page.orbit - firsts[n_begun - 1] > most_orbits) continue;
    const uint64_t size = page.offset - rest.offset;
    if (size > 0) frames[frame].ranges.push_back({rest.file, rest.offset, size});
    rest = {rest.file, page.offset, rest.size - size};
    frame = n_begun - 1;
  }
  frames[frame].ranges.push_back(rest);
}

}  // namespace

std::optional<PageSample> sample_if_pages(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || is_stream(path)) return std::nullopt;
  if (!header_at(as_text(peek(path, readout::header_bytes)), 0)) return std::nullopt;
  try {
    return sample_pages(InputFile(path).plain_path());
  } catch (const Error&) {
    return std::nullopt;  // Opening it will say why.
  }
}

std::vector<TimeFrame> find_time_frames(const std::vector<InputFile>& files) {
  TimeFrame whole;
  uint32_t origin = 0;
  bool several = false;
  for (size_t i = 0; i < files.size(); ++i) {
    const PageSample sample = within(files[i].name(), [&] { return sample_pages(files[i].plain_path()); });
    if (i == 0) origin = sample.first_orbit;
    several = several || sample.may_hold_several_frames;
    whole.ranges.push_back({i, 0, std::filesystem::file_size(files[i].plain_path())});
  }
  if (!several) return {whole};

  std::vector<std::vector<Page>> pages;
  pages.reserve(files.size());
  for (const InputFile& file : files)
    pages.push_back(within(file.name(), [&] { return list_pages(file.plain_path(), origin); }));
  const std::vector<int64_t> firsts = find_first_orbits(pages);
  if (firsts.size() < 2) return {whole};
  std::vector<TimeFrame> frames(firsts.size());
  for (size_t i = 0; i < firsts.size(); ++i)
    frames[i].earliest_orbit = origin + static_cast<uint32_t>(firsts[i]);
  for (size_t i = 0; i < files.size(); ++i) share_out(pages[i], whole.ranges[i], firsts, frames);
  return frames;
}

}  // namespace driftline::io
