#include <algorithm>

#include "io/alice/o2_dump.hpp"
#include "io/alice/pages.hpp"

namespace driftline::io {
namespace {

void write_digits(const HostDigits& digits, std::ostream& out) {
  put(out, dump::digits);
  std::vector<dump::Digit> list;
  for (int sector = 0; sector < readout::n_sectors; ++sector) {
    list.clear();
    for (uint64_t i = digits.sector_offsets[sector]; i < digits.sector_offsets[sector + 1]; ++i) {
      const auto region =
          std::count_if(std::begin(readout::regions), std::end(readout::regions),
                        [&](const readout::Region& r) { return r.first_row <= digits.row[i]; }) -
          1;
      list.push_back({static_cast<int32_t>(digits.time[i]), static_cast<float>(digits.adc[i]) / adc_scale,
                      static_cast<uint16_t>(sector * readout::n_regions + region), digits.row[i],
                      static_cast<uint8_t>(digits.pad[i])});
    }
    put(out, uint64_t{list.size()});
    put(out, list.data(), list.size());
  }
}

void write_clusters(const HostClusters& table, std::ostream& out) {
  const size_t n = table.row_offsets.back();
  for (const size_t length :
       {table.time.size(), table.pad.size(), table.sigma_time.size(), table.sigma_pad.size(),
        table.q_max.size(), table.q_tot.size(), table.flags.size()}) {
    if (length != n) throw Error("a dump needs clusters with time, pad, widths, charges and flags");
  }
  put(out, dump::clusters);
  put(out, static_cast<uint32_t>(n));
  for (size_t i = 0; i < n; ++i) {
    if (table.time[i] >> dump::time_bits != 0) {
      throw Error("cluster {} is at time bin {}, past the {} that a dump can hold", i,
                  table.time[i] / position_scale, (1 << dump::time_bits) / position_scale);
    }
    put(out, dump::Cluster{uint32_t{table.flags[i]} << dump::time_bits | table.time[i], table.pad[i],
                           table.sigma_time[i], table.sigma_pad[i], table.q_max[i], table.q_tot[i]});
  }
  for (size_t row = 0; row + 1 < table.row_offsets.size(); ++row)
    put(out, static_cast<uint32_t>(table.row_offsets[row + 1] - table.row_offsets[row]));
}

}  // namespace

DumpWriter::DumpWriter(const std::string& folder, PadMap pad_map, uint32_t first_orbit)
    : output_(folder, OutputFile::Kind::folder), pad_map_(std::move(pad_map)), first_orbit_(first_orbit) {}

void DumpWriter::write_pages(const HostDigits& digits, std::ostream& out) const {
  put(out, dump::pages);
  const std::streampos size_at = out.tellp();
  put(out, uint64_t{0});
  const std::vector<uint32_t> counts = encode_pages(digits, PageFormat::dense, pad_map_, first_orbit_, out);
  const auto size = static_cast<uint64_t>(out.tellp() - size_at) - sizeof(uint64_t);
  put(out.seekp(size_at), size);
  put(out.seekp(0, std::ios::end), counts.data(), counts.size());
  // One record of four pairs, of which only the frame's first orbit is known.
  for (const uint32_t word : {uint32_t{dump::orbits}, 1U, 1U, first_orbit_, 0U, 0U, 0U, 0U, 0U, 0U})
    put(out, word);
}

void DumpWriter::write(const Frame& frame) {
  const int32_t time_bins =
      frame.info.continuous ? std::max(static_cast<int32_t>(frame.info.n_time_bins), 1) : 0;
  const dump::Settings settings{frame.info.bz,        1, 0, std::max(time_bins, settings_.time_bins),
                                frame.digits ? 1 : 0, 0, 0};
  if (n_frames_ > 0 && (settings.bz != settings_.bz || (time_bins > 0) != (settings_.time_bins > 0) ||
                        settings.has_digits != settings_.has_digits)) {
    throw Error("the frames of a dump must agree in field, readout and tables");
  }
  settings_ = settings;

  std::ofstream out = output_.open(fmt::format("event.{}.dump", n_frames_++));
  put(out, dump::magic.data(), dump::magic.size());
  put(out, dump::run3_geometry);
  if (!frame.digits) {
    write_clusters(frame.clusters.value(), out);
  } else if (pad_map_.empty()) {
    write_digits(*frame.digits, out);
  } else {
    write_pages(*frame.digits, out);
  }
  output_.close(out);
}

void DumpWriter::commit(Sync how) {
  std::ofstream out = output_.open("settings.dump");
  put(out, uint64_t{sizeof settings_});
  put(out, settings_);
  output_.close(out);
  output_.commit(how);
}

}  // namespace driftline::io
