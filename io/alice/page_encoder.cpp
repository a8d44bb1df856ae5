// Digits to pages, one sector at a time.
#include <algorithm>
#include <array>

#include "io/alice/pages.hpp"

namespace driftline::io {
namespace {

using readout::header_bytes;
using readout::link_channels;
using readout::most_links;
using readout::page_bytes;

using Buffer = std::vector<uint8_t>;

void append16(Buffer& bytes, uint32_t value) {
  bytes.push_back(static_cast<uint8_t>(value));
  bytes.push_back(static_cast<uint8_t>(value >> 8));
}

void append_packed(Buffer& bytes, const uint16_t* samples, size_t n, int width) {
  uint32_t pending = 0;
  int n_bits = 0;
  for (size_t i = 0; i < n; ++i) {
    pending |= uint32_t{samples[i]} << n_bits;
    for (n_bits += width; n_bits >= 8; n_bits -= 8, pending >>= 8)
      bytes.push_back(static_cast<uint8_t>(pending));
  }
  if (n_bits > 0) bytes.push_back(static_cast<uint8_t>(pending));
}

uint32_t orbit_of(int64_t time) {
  return static_cast<uint32_t>(time * readout::crossings_per_bin / readout::crossings_per_orbit);
}
uint32_t crossing_of(int64_t time) {
  return static_cast<uint32_t>(time * readout::crossings_per_bin % readout::crossings_per_orbit);
}

/// Fills the pages of one stream with blocks.
class Stream {
 public:
  Stream(int number, PageFormat format, uint32_t first_orbit)
      : number_(number), format_(format), first_orbit_(first_orbit) {}

  /// Makes sure that the open page can take a block of this time and length or, if dense, its start.
  /// Returns where in the page it will lie.
  int prepare(int64_t time, size_t length) {
    const int64_t gap = by_rows() ? 2 * (time - last_time_ - 1) : 0;
    const bool fits =
        dense() ? at_ < end_of_payload
                : at_ + gap + static_cast<int64_t>(length) <= page_bytes && time - first_time_ < 255;
    if (open_ && orbit_of(time) == orbit_ && fits) {
      n_blocks_ += static_cast<int>(gap / 2);  // An empty time bin is a mask of 0.
      return at_ += static_cast<int>(gap);
    }
    if (open_) close(0, orbit_of(time) != orbit_);
    // A stream starts in the frame's first orbit, so that a reader can tell which that is.
    if (pages_.empty() && orbit_of(time) > 0) new_slot(0);
    open(time);
    return at_;
  }

  int64_t first_time() const { return first_time_; }

  void add(int64_t time, const Buffer& block, size_t n_samples) {
    if (n_blocks_++ == 0) first_time_ = time;
    last_time_ = time;
    n_samples_ += static_cast<int>(n_samples);
    const auto length = static_cast<int>(block.size());
    const int here = dense() ? std::min(length, end_of_payload - at_) : length;
    std::copy_n(block.begin(), here, page() + at_);
    at_ += here;
    if (here == length) return;
    close(payload::runs_on, false);
    open(time);
    std::copy(block.begin() + here, block.end(), page() + at_);
    data_offset_ = at_ += length - here;
  }

  const Buffer& finish() {
    if (open_) close(0, true);
    if (pages_.empty()) new_slot(0);
    return pages_;
  }

 private:
  static constexpr int end_of_payload = page_bytes - payload::long_bytes;  ///< In the dense format.

  bool dense() const { return format_ == PageFormat::dense; }
  bool by_rows() const { return !needs_pad_map(format_); }
  uint8_t* page() { return &pages_[pages_.size() - page_bytes]; }

  /// A page with no payload.
  void new_slot(uint32_t orbit) {
    counter_ = pages_.empty() || orbit != orbit_ ? 0 : counter_ + 1;
    orbit_ = orbit;
    pages_.resize(pages_.size() + page_bytes);
    page()[rdh::version] = 7;
    page()[rdh::size] = header_bytes;
    store(page() + rdh::source, static_cast<uint16_t>(number_ << 6 | rdh::kind_of(format_)));
    store(page() + rdh::used, uint16_t{header_bytes});
    page()[rdh::kind] = static_cast<uint8_t>(rdh::kind_of(format_));
    page()[rdh::packet] = static_cast<uint8_t>(pages_.size() / page_bytes - 1);
    store(page() + rdh::orbit, first_orbit_ + orbit);
    store(page() + rdh::counter, static_cast<uint16_t>(counter_));
    store(page() + rdh::detector, uint32_t{2});
  }

  void open(int64_t time) {
    new_slot(orbit_of(time));
    open_ = true;
    first_time_ = last_time_ = time;
    n_blocks_ = n_samples_ = 0;
    at_ = header_bytes + (dense() ? 0 : by_rows() ? payload::short_bytes : payload::long_bytes);
    data_offset_ = dense() ? at_ : 0;
  }

  void close(int flags, bool ends_orbit) {
    int used = (at_ + 15) / 16 * 16;
    if (dense()) {
      if (ends_orbit && at_ + payload::trigger_bytes > end_of_payload) {
        write_header(page_bytes, 0);
        open(last_time_);
      }
      flags |= ends_orbit ? payload::has_trigger : 0;
      used = (at_ + payload::long_bytes + (ends_orbit ? payload::trigger_bytes : 0) + 31) / 32 * 32;
    }
    write_header(used, flags);
    open_ = false;
  }

  void write_header(int used, int flags) {
    store(page() + rdh::used, static_cast<uint16_t>(used));
    uint8_t* fields = page() + (dense() ? used - payload::long_bytes : header_bytes);
    const int64_t span = by_rows() ? n_blocks_ : last_time_ - first_time_;
    fields[payload::format] = static_cast<uint8_t>(format_);
    fields[payload::span] = static_cast<uint8_t>(span);
    store(fields + payload::cru, static_cast<uint16_t>(number_ / 2));
    store(fields + payload::first_crossing, static_cast<uint16_t>(crossing_of(first_time_)));
    store(fields + payload::n_samples, static_cast<uint16_t>(n_samples_));
    if (by_rows()) return;
    store(fields + payload::data_offset, static_cast<uint16_t>(data_offset_));
    store(fields + payload::n_blocks, static_cast<uint16_t>(n_blocks_));
    fields[payload::flags] = static_cast<uint8_t>(flags | (span > 255 ? payload::long_span : 0));
    fields[payload::mark] = payload::mark_value;
  }

  int number_;
  PageFormat format_;
  uint32_t first_orbit_, orbit_ = 0;
  Buffer pages_;
  bool open_ = false;
  int counter_ = 0, at_ = 0, data_offset_ = 0, n_blocks_ = 0, n_samples_ = 0;
  int64_t first_time_ = 0, last_time_ = 0;
};

/// Turns the digits of one time bin of a sector into blocks.
class BlockWriter {
 public:
  BlockWriter(const HostDigits& digits, PageFormat format, const PadMap& pad_map)
      : digits_(digits), format_(format), channel_of_(1 << 16), links_(readout::n_regions * most_links) {
    for (size_t i = 0; i < pad_map.size(); ++i) {
      if (static_cast<int>(i / link_channels % most_links) >=
          readout::regions[i / link_channels / most_links].n_links)
        continue;
      channel_of_[pad_map[i].row << 8 | pad_map[i].pad] = static_cast<uint16_t>(i);
    }
  }

  void write(size_t begin, size_t end, std::vector<Stream>& streams) {
    const int64_t time = digits_.time[begin];
    if (needs_pad_map(format_)) {
      for (size_t i = begin; i < end; ++i) {
        const int channel = channel_of_[digits_.row[i] << 8 | digits_.pad[i]];
        links_[channel / link_channels].set(channel % link_channels, digits_.adc[i]);
      }
    }
    for (int stream = 0; stream < readout::streams_per_sector; ++stream) {
      const readout::Endpoint endpoint = readout::endpoint(stream);
      Link* links = &links_[stream / 2 * most_links];
      if (format_ == PageFormat::dense) {
        write_dense(time, endpoint, links, streams[stream]);
      } else if (format_ == PageFormat::link) {
        write_links(time, endpoint, links, streams[stream]);
      } else {
        begin = write_rows(begin, end, endpoint, stream % 2, streams[stream]);
      }
    }
  }

 private:
  struct Link {
    std::array<uint8_t, link_channels / 8> mask{};
    std::array<uint16_t, link_channels> adc{};
    bool used = false;

    void set(int channel, uint16_t value) {
      mask[channel / 8] |= 1 << channel % 8;
      adc[channel] = value;
      used = true;
    }

    /// Appends its samples, and is empty again.
    void drain(std::vector<uint16_t>& samples) {
      for (size_t group = 0; group < mask.size(); ++group) {
        for (; mask[group] != 0; mask[group] &= mask[group] - 1)
          samples.push_back(adc[8 * group + __builtin_ctz(mask[group])]);
      }
      used = false;
    }
  };

  void write_dense(int64_t time, const readout::Endpoint& endpoint, Link* links, Stream& stream) {
    block_.assign(2, 0);
    samples_.clear();
    uint32_t n_links = 0;
    for (int number = endpoint.first_link; number < endpoint.first_link + endpoint.n_links; ++number) {
      Link& link = links[number];
      if (!link.used) continue;
      uint32_t stored = 0;
      for (size_t group = 0; group < link.mask.size(); ++group)
        stored |= link.mask[group] != 0 ? 1U << group : 0;
      block_.push_back(static_cast<uint8_t>(number | (stored == 0x3FF ? 0x20 : stored >> 8 << 6)));
      if (stored != 0x3FF) block_.push_back(static_cast<uint8_t>(stored));
      std::copy_if(link.mask.begin(), link.mask.end(), std::back_inserter(block_),
                   [](uint8_t bits) { return bits != 0; });
      link.drain(samples_);
      ++n_links;
    }
    if (n_links == 0) return;
    store(block_.data(), static_cast<uint16_t>(crossing_of(time) << 4 | n_links));
    append_packed(block_, samples_.data(), samples_.size(), 12);
    stream.prepare(time, block_.size());
    stream.add(time, block_, samples_.size());
  }

  void write_links(int64_t time, const readout::Endpoint& endpoint, Link* links, Stream& stream) {
    for (int number = endpoint.first_link; number < endpoint.first_link + endpoint.n_links; ++number) {
      Link& link = links[number];
      if (!link.used) continue;
      block_.assign(link.mask.begin(), link.mask.end());
      samples_.clear();
      link.drain(samples_);
      const size_t n_words = (samples_.size() + 9) / 10;
      stream.prepare(time, 16 + 16 * n_words);
      append16(block_, static_cast<uint32_t>(n_words << 12 |
                                             (time - stream.first_time()) * readout::crossings_per_bin));
      block_.insert(block_.end(), {0, static_cast<uint8_t>(number), 0, 0xFC});
      for (size_t i = 0; i < samples_.size(); i += 5)
        append_packed(block_, &samples_[i], std::min<size_t>(5, samples_.size() - i), 12);
      block_.resize(16 + 16 * n_words);
      stream.add(time, block_, samples_.size());
    }
  }

  /// Returns the first digit past the endpoint's rows.
  size_t write_rows(size_t begin, size_t end, const readout::Endpoint& endpoint, uint32_t side,
                    Stream& stream) {
    uint32_t mask = 0;
    std::vector<size_t> starts;
    records_.clear();
    size_t i = begin;
    while (i < end && digits_.row[i] < endpoint.first_row + endpoint.n_rows) {
      const int row = digits_.row[i];
      mask |= 1U << (row - endpoint.first_row);
      starts.push_back(records_.size());
      records_.push_back(0);
      for (samples_.clear(); i < end && digits_.row[i] == row; ++i) {
        if (samples_.empty() || digits_.pad[i] != digits_.pad[i - 1] + 1) {
          ++records_[starts.back()];
          append16(records_, digits_.pad[i]);
        }
        samples_.push_back(format_ == PageFormat::row10
                               ? static_cast<uint16_t>(std::min((digits_.adc[i] + 2) / 4, 1023))
                               : digits_.adc[i]);
        records_.back() = static_cast<uint8_t>(samples_.size());
      }
      append_packed(records_, samples_.data(), samples_.size(), format_ == PageFormat::row10 ? 10 : 12);
    }
    if (mask == 0) return i;
    records_.resize(records_.size() + records_.size() % 2);
    const int at = stream.prepare(digits_.time[begin], 2 * starts.size() + records_.size());
    block_.clear();
    append16(block_, side << 15 | mask);
    for (size_t k = 1; k < starts.size(); ++k)
      append16(block_, static_cast<uint32_t>(at + 2 * starts.size() + starts[k]));
    block_.insert(block_.end(), records_.begin(), records_.end());
    stream.add(digits_.time[begin], block_, i - begin);
    return i;
  }

  const HostDigits& digits_;
  PageFormat format_;
  std::vector<uint16_t> channel_of_;  ///< For (row << 8 | pad), its place in the pad map.
  std::vector<Link> links_;
  Buffer block_, records_;
  std::vector<uint16_t> samples_;
};

}  // namespace

std::vector<uint32_t> encode_pages(const HostDigits& digits, PageFormat format, const PadMap& pad_map,
                                   uint32_t first_orbit, std::ostream& out) {
  BlockWriter writer(digits, format, pad_map);
  std::vector<uint32_t> counts;
  for (int sector = 0; sector < readout::n_sectors; ++sector) {
    std::vector<Stream> streams;
    streams.reserve(readout::streams_per_sector);
    for (int i = 0; i < readout::streams_per_sector; ++i)
      streams.emplace_back(sector * readout::streams_per_sector + i, format, first_orbit);
    const uint32_t* times = digits.time.data();
    for (size_t begin = digits.sector_offsets[sector]; begin < digits.sector_offsets[sector + 1];) {
      const size_t end =
          std::upper_bound(times + begin, times + digits.sector_offsets[sector + 1], times[begin]) - times;
      writer.write(begin, end, streams);
      begin = end;
    }
    for (Stream& stream : streams) {
      const Buffer& pages = stream.finish();
      put(out, pages.data(), pages.size());
      counts.push_back(static_cast<uint32_t>(pages.size() / page_bytes));
    }
  }
  return counts;
}

}  // namespace driftline::io
