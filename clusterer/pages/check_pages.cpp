// The first pass over the pages: one thread walks a page, checks every length and address, and lists its
// blocks in slots of its own. One thread for each stream then compares its pages with each other. The blocks
// of a damaged page are emptied, so that decoding needs no tests.
//
// No digit may come twice. Data that rise strictly in time and address, as nearly all do, cannot. The
// link-based formats may give their blocks in any order, and a block that is out of order is compared with
// the others. page_blocks.hpp describes the blocks of each format.
#include "clusterer/pages/page_blocks.hpp"

namespace driftline::clusterer {
namespace {

/// The largest block of the dense format: ten full links. One that runs on is copied into a slot this long.
constexpr int most_block_bytes =
    dense_head_bytes + 10 * (DenseMask::most_bytes + readout::link_channels * 3 / 2);
constexpr int slot_bytes = most_block_bytes + DenseMask::reach;

/// What the walk through a page has found.
struct Verdict {
  /// The time and address of the page's earliest and latest data; first above last if it has none.
  uint64_t first_key, last_key;
  Damage damage;

  KOKKOS_FUNCTION bool dropped() const {
    return damage != Damage::none && damage != Damage::lost_continuation;
  }
};

/// The time and the link of a block that has samples, in the two link-based formats. In the dense one, a
/// block has all the links of its time bin.
KOKKOS_FUNCTION uint64_t key_of(const Block& block, PageFormat format) {
  return uint64_t{block.time} << 16 | (format == PageFormat::link ? read_link_header(block.data).link : 0);
}

KOKKOS_FUNCTION bool has_key(ConstSpan<Block> blocks, uint64_t key, PageFormat format) {
  for (int64_t i = 0; i < blocks.size(); ++i) {
    if (blocks[i].n_samples > 0 && key_of(blocks[i], format) == key) return true;
  }
  return false;
}

/// The walk through one page. Each `check` takes the block at `bytes`, of which `room` bytes may belong to
/// it, and returns its length. A dense mask may be read past that: the payload header follows, or a slot's
/// spare.
struct Walk {
  const PageEntry& page;
  readout::Endpoint endpoint;
  int64_t n_time_bins;
  Verdict verdict{1, 0, Damage::none};
  bool rising = true;  ///< Whether the last data were later than all before them.

  KOKKOS_FUNCTION int fail(Damage damage) {
    if (verdict.damage == Damage::none) verdict.damage = damage;
    return 0;
  }

  KOKKOS_FUNCTION void set_time(Block& block, uint32_t crossing) const {
    block.time = (page.orbit_crossing + crossing) / readout::crossings_per_bin;
  }

  /// Notes data at a time, from one address to another.
  KOKKOS_FUNCTION void advance(uint32_t time, uint32_t first, uint32_t last) {
    if (time >= n_time_bins) fail(Damage::bad_time);
    const uint64_t key = uint64_t{time} << 16;
    if (verdict.first_key > verdict.last_key) {
      verdict.first_key = key | first;
    } else {
      rising = (key | first) > verdict.last_key;
      verdict.first_key = math::min(verdict.first_key, key | first);
    }
    verdict.last_key = math::max(verdict.last_key, key | last);
  }

  KOKKOS_FUNCTION bool has_link(int link) const {
    return link >= endpoint.first_link && link < endpoint.first_link + endpoint.n_links;
  }

  KOKKOS_FUNCTION int check_dense(const uint8_t* bytes, int room, Block& block) {
    if (room < dense_head_bytes) return fail(Damage::overrun);
    const uint32_t head = load16(bytes);
    int at = dense_head_bytes;
    int n_samples = 0;
    int previous = -1;
    for (uint32_t i = 0; i < (head & 15); ++i) {
      const DenseMask mask(bytes + at);
      at += mask.length();
      if (at > room) return fail(Damage::overrun);
      if (!has_link(mask.link())) return fail(Damage::bad_address);
      if (mask.link() <= previous) return fail(Damage::disorder);
      previous = mask.link();
      n_samples += mask.count();
    }
    block.samples_at = static_cast<uint16_t>(at);
    block.n_samples = static_cast<uint16_t>(n_samples);
    const int length = block.samples_at + (3 * n_samples + 1) / 2;
    if (length > room) return fail(Damage::overrun);
    set_time(block, head >> 4);
    if (n_samples > 0) advance(block.time, 0, 0);
    return length;
  }

  KOKKOS_FUNCTION int check_link(const uint8_t* bytes, int room, Block& block) {
    constexpr int word_bytes = 16;  // The header is one such word too.
    constexpr int word_samples = 10;
    constexpr int header_mark = 0xFC;  // Its last byte.
    if (room < word_bytes) return fail(Damage::overrun);
    const LinkMask mask = read_link_header(bytes);
    const uint32_t crossing_and_words = load16(bytes + 10);
    const auto n_words = static_cast<int>(crossing_and_words >> 12);
    if (bytes[word_bytes - 1] != header_mark || mask.count() > word_samples * n_words)
      return fail(Damage::bad_block);
    if (word_bytes + word_bytes * n_words > room) return fail(Damage::overrun);
    if (!has_link(mask.link)) return fail(Damage::bad_address);
    block.n_samples = static_cast<uint16_t>(mask.count());
    set_time(block, page.first_crossing + (crossing_and_words & 0xFFF));
    advance(block.time, mask.link, mask.link);
    return word_bytes + word_bytes * n_words;
  }

  KOKKOS_FUNCTION int check_rows(const uint8_t* bytes, int room, Block& block, int width,
                                 ConstSpan<int> n_pads) {
    if (room < 2) return fail(Damage::overrun);
    uint32_t rows = load16(bytes) & 0x7FFF;
    if (rows == 0) return 2;
    if (rows >> endpoint.n_rows != 0 || load16(bytes) >> 15 != page.stream % 2U)
      return fail(Damage::bad_address);
    int at = 2 * math::popcount(rows);
    for (int k = 0; rows != 0; rows &= rows - 1, ++k) {
      if (at >= room || at + 1 + 2 * bytes[at] > room) return fail(Damage::overrun);
      if (k > 0 && static_cast<int>(load16(bytes + 2 * k)) != page.end - room + at)
        return fail(Damage::bad_block);
      const int row = endpoint.first_row + math::lowest_bit(rows);
      int n = 0;
      for (int run = 0; run < bytes[at]; ++run) {
        const int pad = bytes[at + 1 + 2 * run];
        const int length = bytes[at + 2 + 2 * run] - n;
        if (length <= 0) return fail(Damage::bad_block);
        if (pad + length > n_pads[row]) return fail(Damage::bad_address);
        advance(block.time, row << 8 | pad, row << 8 | (pad + length - 1));
        if (!rising) return fail(Damage::disorder);
        n += length;
      }
      at += 1 + 2 * bytes[at] + (width * n + 7) / 8;
      block.n_samples = static_cast<uint16_t>(block.n_samples + n);
    }
    return at > room ? fail(Damage::overrun) : at + at % 2;
  }
};

/// The pages of the chosen streams, and their blocks, each counted from 0.
struct ChosenPages {
  ConstSpan<uint8_t> bytes;
  ConstSpan<PageEntry> entries;
  ConstSpan<uint32_t> stream_entries;
  uint32_t first_entry, first_block;
  Span<Block> blocks;

  KOKKOS_FUNCTION Range of_stream(int64_t stream) const {
    return {stream_entries[stream] - first_entry, stream_entries[stream + 1] - first_entry};
  }
  KOKKOS_FUNCTION Span<Block> blocks_of(int64_t page) const {
    return blocks.part(entries[page].first_block - first_block, entries[page].n_blocks);
  }
};

ChosenPages choose_pages(const Pages& pages, Arena& arena) {
  const RawPages& host = *pages.host;
  const uint32_t begin = host.stream_entries[pages.streams.begin];
  const uint32_t end = host.stream_entries[pages.streams.end];
  const auto blocks_before = [&](uint32_t entry) {
    return entry < host.entries.size() ? int64_t{host.entries[entry].first_block} : host.n_blocks();
  };
  return {pages.bytes,
          pages.entries.part(begin, end - begin),
          pages.stream_entries.part(pages.streams.begin, pages.streams.end - pages.streams.begin + 1),
          begin,
          static_cast<uint32_t>(blocks_before(begin)),
          arena.take<Block>(blocks_before(end) - blocks_before(begin))};
}

/// Walks each page, and writes its blocks and its verdict.
struct CheckPages {
  ChosenPages pages;
  PageFormat format;
  Endpoints endpoints;
  ConstSpan<int> n_pads;
  int64_t n_time_bins, drop_from;
  Span<uint8_t> slots;
  Span<Verdict> verdicts;

  /// Puts the two parts of a block that runs on into the page's slot, and returns their length.
  KOKKOS_FUNCTION int join(int64_t index, const uint8_t* bytes, int room) const {
    const PageEntry& next = pages.entries[index + 1];
    const uint8_t* rest = &pages.bytes[static_cast<int64_t>(next.offset)] + readout::header_bytes;
    const int length = math::min(room + next.begin - readout::header_bytes, int{most_block_bytes});
    const Span<uint8_t> slot = slots.part(index * slot_bytes, slot_bytes);
    constexpr int run = 16;  // Bytes that are loaded before any is stored, so that the loads wait together.
    for (int first = 0; first < length; first += run) {
      uint8_t held[run];
      DRIFTLINE_UNROLL
      for (int k = 0; k < run; ++k) {
        const int i = math::min(first + k, length - 1);
        held[k] = *(i < room ? bytes + i : rest + (i - room));
      }
      DRIFTLINE_UNROLL
      for (int k = 0; k < run; ++k) slot[math::min(first + k, length - 1)] = held[k];
    }
    for (int i = length; i < length + slot_bytes - most_block_bytes; ++i) slot[i] = 0;
    return length;
  }

  KOKKOS_FUNCTION void operator()(int64_t index) const {
    const PageEntry page = pages.entries[index];
    const uint8_t* start = &pages.bytes[static_cast<int64_t>(page.offset)];
    const Span<Block> blocks = pages.blocks_of(index);
    Walk walk{page, endpoints[page.stream], n_time_bins};
    int at = page.begin;
    int n_samples = 0;
    const auto check = [&](int i, const uint8_t* bytes, int room) {
      Block block{bytes, 0, page.stream, 0, 0};
      constexpr int ahead = 256;  // Bytes. The walk waits for every mask in turn.
      if (room > ahead) prefetch(bytes + ahead);
      if (walk.verdict.damage != Damage::none) {
        block.data = nullptr;
      } else if (format == PageFormat::dense) {
        at += walk.check_dense(block.data, room, block);
      } else if (format == PageFormat::link) {
        at += walk.check_link(block.data, room, block);
      } else {
        walk.set_time(block, page.first_crossing + i * readout::crossings_per_bin);
        at += walk.check_rows(block.data, room, block, format == PageFormat::row10 ? 10 : 12, n_pads);
      }
      if (!walk.rising && block.n_samples > 0 && walk.verdict.damage == Damage::none &&
          has_key(blocks.part(0, i), key_of(block, format), format))
        walk.fail(Damage::disorder);
      n_samples += block.n_samples;
      if (block.time >= drop_from) block.n_samples = 0;
      blocks[i] = block;
    };
    // A block that runs on is kept out of the loop, so that the threads of a warp copy theirs together.
    const int n_whole = page.n_blocks - (page.runs_on && page.n_blocks > 0 ? 1 : 0);
    for (int i = 0; i < n_whole; ++i) check(i, start + at, page.end - at);
    if (n_whole < page.n_blocks) {
      if (!page.continued) walk.fail(Damage::lost_continuation);
      const int room = walk.verdict.damage == Damage::none ? join(index, start + at, page.end - at) : 0;
      check(n_whole, slots.data() + index * slot_bytes, room);
    }
    if (n_samples != page.n_samples) walk.fail(Damage::bad_count);
    verdicts[index] = walk.verdict;
  }
};

/// Drops each page of a stream that has data of an earlier one.
struct CheckStreams {
  /// A page's span of time may reach back into that of so many others. It bounds the work.
  static constexpr int most_interleaved = 8;

  ChosenPages pages;
  PageFormat format;
  Span<uint32_t> order;
  Span<Verdict> verdicts;

  /// Whether a page repeats any of those kept, which are in the order of their ends.
  KOKKOS_FUNCTION bool repeats(uint32_t page, ConstSpan<uint32_t> kept) const {
    const ConstSpan<Block> own = pages.blocks_of(page);
    for (int64_t back = 1; back <= kept.size(); ++back) {
      const uint32_t other = kept[kept.size() - back];
      if (verdicts[other].last_key < verdicts[page].first_key) break;
      if (back > most_interleaved || format == PageFormat::row10 || format == PageFormat::row12) return true;
      for (int64_t i = 0; i < own.size(); ++i) {
        if (own[i].n_samples == 0) continue;
        const uint64_t key = key_of(own[i], format);
        if (key <= verdicts[other].last_key && has_key(pages.blocks_of(other), key, format)) return true;
      }
    }
    return false;
  }

  KOKKOS_FUNCTION void operator()(int64_t stream) const {
    const auto [begin, end] = pages.of_stream(stream);
    int64_t n = 0;
    bool rising = true;
    uint64_t reached = 0;
    for (uint32_t i = begin; i < end; ++i) {
      const Verdict verdict = verdicts[i];
      if (verdict.dropped() || verdict.first_key > verdict.last_key) continue;
      rising = rising && (n == 0 || verdict.first_key > reached);
      reached = verdict.last_key;
      order[begin + n++] = i;
    }
    if (rising) return;

    // Taking the pages by their ends keeps as many as can be kept.
    const Span<uint32_t> sorted = order.part(begin, n);
    serial_sort(sorted, [&](uint32_t a, uint32_t b) {
      return verdicts[a].last_key != verdicts[b].last_key ? verdicts[a].last_key < verdicts[b].last_key
                                                          : a < b;
    });
    int64_t n_kept = 0;
    for (int64_t k = 0; k < n; ++k) {
      if (repeats(sorted[k], sorted.part(0, n_kept))) {
        verdicts[sorted[k]].damage = Damage::overlap;
      } else {
        sorted[n_kept++] = sorted[k];
      }
    }
  }
};

struct IsDamaged {
  ConstSpan<Verdict> verdicts;
  KOKKOS_FUNCTION bool operator()(uint32_t i) const { return verdicts[i].damage != Damage::none; }
};

/// Empties the blocks of each page that is dropped.
struct DropBlocks {
  ChosenPages pages;
  ConstSpan<uint32_t> damaged;
  ConstSpan<Verdict> verdicts;

  KOKKOS_FUNCTION void operator()(int64_t i) const {
    if (!verdicts[damaged[i]].dropped()) return;
    const Span<Block> blocks = pages.blocks_of(damaged[i]);
    for (int k = 0; k < blocks.size(); ++k) blocks[k].n_samples = 0;
  }
};

}  // namespace

ConstSpan<Block> check_pages(const Context& context, const Pages& pages, std::vector<PageFault>& faults,
                             Arena& arena) {
  const Exec& exec = context.exec;
  const RawPages& host = *pages.host;
  const ChosenPages chosen = choose_pages(pages, arena);
  const int64_t n = chosen.entries.size();
  Arena scratch(context.pool);
  const Span<Verdict> verdicts = scratch.take<Verdict>(n);
  launch<Kernel::check_pages>(
      exec, "clusterer::check_pages", n,
      CheckPages{chosen,
                 host.format,
                 {},
                 context.geometry.n_pads,
                 context.frame.n_time_bins,
                 host.drop_from,
                 arena.take<uint8_t>(host.format == PageFormat::dense ? n * slot_bytes : 0),
                 verdicts});
  launch<Kernel::check_pages>(exec, "clusterer::check_streams", chosen.stream_entries.size() - 1,
                              CheckStreams{chosen, host.format, scratch.take<uint32_t>(n), verdicts});

  const ConstSpan<uint32_t> damaged =
      select(exec, "clusterer::select_damaged", n, IsDamaged{verdicts}, scratch);
  if (damaged.empty()) return chosen.blocks;
  launch(exec, "clusterer::drop_blocks", damaged.size(), DropBlocks{chosen, damaged, verdicts});
  std::vector<uint32_t> indices;
  std::vector<Verdict> found;
  copy_to_host(exec, damaged, indices);
  copy_to_host(exec, gather<Verdict>(exec, verdicts, damaged, scratch), found);
  exec.fence();
  for (size_t i = 0; i < indices.size(); ++i) {
    const PageEntry& page = host.entries[chosen.first_entry + indices[i]];
    faults.push_back({page.offset, page.stream, found[i].damage});
  }
  return chosen.blocks;
}

}  // namespace driftline::clusterer
