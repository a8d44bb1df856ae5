#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <numeric>
#include <tuple>

#include "io/alice/o2_dump.hpp"
#include "io/alice/pages.hpp"

namespace driftline::io {
namespace dump {
namespace {

constexpr int n_rows = 152;

/// What O2 takes a triggered frame to be.
constexpr int triggered_bins = 600;

class EventParser {
 public:
  EventParser(const Bytes& bytes, const Settings& settings)
      : in_(bytes.data(), bytes.size()), drop_from_(settings.drop_from > 0 ? settings.drop_from : INT64_MAX) {
    frame_.info = {settings.bz, settings.time_bins != 0,
                   settings.time_bins == 0 ? triggered_bins : std::max(settings.time_bins, 0)};
  }

  Frame parse(const Parts& parts, std::optional<uint32_t> first_orbit) {
    if (std::memcmp(in_.take(magic.size(), 1, "its first bytes"), magic.data(), magic.size()) != 0)
      throw Error("it does not start with {}", magic);
    if (const auto geometry = in_.get<uint32_t>("its first bytes"); geometry != run3_geometry) {
      throw Error("it has geometry {}; only {}, the TPC of Run 3, can be read", geometry, run3_geometry);
    }
    while (!in_.at_end() && read_record(in_.get<uint32_t>("a record's tag"), parts)) {
    }
    if (parts.prefer == Prefer::clusters && frame_.clusters) {
      frame_.digits.reset();
    } else if (parts.digits && pages_ != nullptr) {
      index_pages(Bytes(pages_, pages_ + pages_size_), pages_offset_, Spacing::slots,
                  first_orbit ? first_orbit : first_orbit_, frame_);
      frame_.pages->drop_from = drop_from_;
      frame_.digits.reset();
    }
    if (parts.prefer == Prefer::digits && (frame_.pages || frame_.digits)) frame_.clusters.reset();
    return std::move(frame_);
  }

  bool saw_data() const { return saw_data_; }

  /// What it holds that cannot be read, if anything.
  const char* unreadable() const { return unreadable_; }

 private:
  /// False at a record that is of no use here: all those come last.
  bool read_record(uint32_t tag, const Parts& parts) {
    saw_data_ = saw_data_ || tag == clusters || tag == digits || tag == pages;
    switch (tag) {
      case old_positions:
      case old_clusters:
        for (int sector = 0; sector < readout::n_sectors; ++sector)
          in_.take(in_.get<uint32_t>("the older clusters"), 24, "the older clusters");
        unreadable_ = "older clusters";
        return true;
      case clusters: read_clusters(parts.clusters); return true;
      case digits: read_digits(parts.digits); return true;
      case pages: note_pages(); return true;
      case cluster_labels:
      case compressed:
      case digit_labels:
        for (int i = 0; i < (tag == digit_labels ? readout::n_sectors : 1); ++i)
          in_.take(in_.get<uint64_t>("a record"), 1, "a record's bytes");
        if (tag == compressed) unreadable_ = "O2's compressed clusters";
        return true;
      case orbits: {
        const uint8_t* fields = in_.take(9, 4, "the orbits");
        if (load<int32_t>(fields + 4) != 0) first_orbit_ = load<uint32_t>(fields + 8);
        return true;
      }
      default:
        if (tag > orbits && !saw_data_)
          throw Error("it has a record of unknown kind {} at byte {}", tag, in_.position() - 4);
        return false;
    }
  }

  void lengthen(int64_t time_bin) {
    frame_.info.n_time_bins = std::max(frame_.info.n_time_bins, time_bin + 1);
  }

  void read_clusters(bool wanted) {
    const auto n = in_.get<uint32_t>("the clusters");
    const uint8_t* next = in_.take(n, sizeof(Cluster), "the clusters");
    std::vector<uint32_t> counts;
    in_.get(counts, size_t{readout::n_sectors} * n_rows, "the rows' counts");
    const uint64_t total = std::accumulate(counts.begin(), counts.end(), uint64_t{0});
    if (total != n) throw Error("it has {} clusters, but its rows' counts add up to {}", n, total);
    if (!wanted) return;
    HostClusters& table = frame_.clusters.emplace();
    table.row_offsets.push_back(0);
    for (const uint32_t count : counts) {
      for (uint32_t i = 0; i < count; ++i, next += sizeof(Cluster)) {
        const auto cluster = load<Cluster>(next);
        const uint32_t time = cluster.time_and_flags % (1U << time_bits);
        if (time / position_scale >= drop_from_) continue;
        lengthen(time / position_scale);
        table.time.push_back(time);
        table.flags.push_back(static_cast<uint8_t>(cluster.time_and_flags >> time_bits));
        table.pad.push_back(cluster.pad);
        table.sigma_time.push_back(cluster.sigma_time);
        table.sigma_pad.push_back(cluster.sigma_pad);
        table.q_max.push_back(cluster.q_max);
        table.q_tot.push_back(cluster.q_tot);
      }
      table.row_offsets.push_back(table.time.size());
    }
  }

  void read_digits(bool wanted) {
    HostDigits table;
    table.sector_offsets.push_back(0);
    std::vector<Digit> list;
    for (int sector = 0; sector < readout::n_sectors; ++sector) {
      in_.get(list, in_.get<uint64_t>("the digits"), "the digits");
      if (!wanted) continue;
      const auto before = [](const Digit& a, const Digit& b) {
        return std::tie(a.time, a.row, a.pad) < std::tie(b.time, b.row, b.pad);
      };
      if (!std::is_sorted(list.begin(), list.end(), before)) std::sort(list.begin(), list.end(), before);
      for (const Digit& digit : list) {
        if (digit.time >= drop_from_) break;
        if (digit.time < 0 || !(digit.charge >= 0 && digit.charge <= 1024)) {
          throw Error("the digit at sector {}, row {}, pad {} has time bin {} and charge {}", sector,
                      digit.row, digit.pad, digit.time, digit.charge);
        }
        lengthen(digit.time);
        table.time.push_back(digit.time);
        table.row.push_back(digit.row);
        table.pad.push_back(digit.pad);
        table.adc.push_back(
            static_cast<uint16_t>(std::min<int64_t>(std::lround(digit.charge * adc_scale), max_adc)));
      }
      table.sector_offsets.push_back(table.time.size());
    }
    if (wanted) frame_.digits = std::move(table);
  }

  /// They can be indexed only once the orbits are known.
  void note_pages() {
    pages_size_ = in_.get<uint64_t>("the pages");
    pages_offset_ = in_.position();
    pages_ = in_.take(pages_size_, 1, "the pages");
    in_.take(readout::n_streams, 4, "the streams' counts");
  }

  ByteReader in_;
  int64_t drop_from_;
  Frame frame_;
  bool saw_data_ = false;
  const char* unreadable_ = nullptr;
  const uint8_t* pages_ = nullptr;
  uint64_t pages_size_ = 0, pages_offset_ = 0;
  std::optional<uint32_t> first_orbit_;
};

struct EventName {
  uint32_t number;
  std::string packing;  ///< Such as ".gz", or empty.
};

std::optional<EventName> parse_event_name(const std::string& name) {
  uint32_t number = 0;
  std::from_chars(name.data() + name.find('.') + 1, name.data() + name.size(), number);
  for (const char* packing : {"", ".gz", ".zst", ".xz", ".bz2"}) {
    if (name == fmt::format("event.{}.dump{}", number, packing)) return EventName{number, packing};
  }
  return std::nullopt;
}

}  // namespace

bool is_member(const std::string& name) { return name == "settings.dump" || parse_event_name(name); }

Settings parse_settings(const Bytes& bytes) {
  ByteReader in(bytes.data(), bytes.size());
  const auto size = in.get<uint64_t>("the settings");
  const uint8_t* fields = in.take(size, 1, "the settings");
  if (size < offsetof(Settings, has_digits)) throw Error("it has only {} bytes of settings", size);
  Settings settings{};
  std::memcpy(&settings, fields, std::min<uint64_t>(size, sizeof settings));
  return settings;
}

Frame parse_event(const Bytes& bytes, const Settings& settings, const Parts& parts,
                  std::optional<uint32_t> first_orbit) {
  EventParser parser(bytes, settings);
  Frame frame = parser.parse(parts, first_orbit);
  if (parser.saw_data()) return frame;
  if (parser.unreadable() != nullptr)
    throw Error("it holds only {}, which cannot be read", parser.unreadable());
  // O2 leaves out a record with nothing in it.
  if (parts.digits && settings.has_digits != 0) {
    frame.digits.emplace().sector_offsets.assign(readout::n_sectors + 1, 0);
  } else if (parts.clusters) {
    frame.clusters.emplace().row_offsets.assign(readout::n_sectors * n_rows + 1, 0);
  }
  return frame;
}

}  // namespace dump

DumpReader::DumpReader(const std::string& folder, std::optional<uint32_t> first_orbit)
    : Source(folder), first_orbit_(first_orbit) {
  attributes_ = {{"format", "O2 standalone dump"}, {"detector", page_detector}};
  std::map<uint32_t, std::string> packings;
  std::error_code error;
  for (const std::filesystem::path& file : std::filesystem::directory_iterator(folder, error)) {
    const std::optional<dump::EventName> event = dump::parse_event_name(file.filename());
    if (!event) continue;
    // Of several copies, the plain one is read, or else that in gzip.
    std::string& packing = packings.try_emplace(event->number, event->packing).first->second;
    if (event->packing.empty() || (event->packing == ".gz" && !packing.empty())) packing = event->packing;
  }
  if (error) throw Error("{}: cannot read it: {}", folder, error.message());
  if (packings.empty())
    throw Error("{}: it is a folder, but has no event.0.dump as an O2 dump would", folder);
  for (const auto& [number, packing] : packings) {
    const std::string name = fmt::format("event.{}.dump{}", number, packing);
    if (!packing.empty() && packing != ".gz") {
      throw Error("{0}: {1} is compressed with {2}; unpack it with '{2} -d'", folder, name,
                  packing == ".zst"  ? "zstd"
                  : packing == ".xz" ? "xz"
                                     : "bzip2");
    }
    frame_names_.push_back(frame_name(number));
    files_[frame_names_.back()] = std::filesystem::path(folder) / name;
  }
  settings_path_ = std::filesystem::path(folder) / "settings.dump";
  settings_ = within(settings_path_, [&] { return dump::parse_settings(read_file(settings_path_)); });
}

std::vector<std::string> DumpReader::files_of(const std::string& name) const {
  return {files_.at(name), settings_path_};
}

Frame DumpReader::read_parts(const std::string& name, const Parts& parts) const {
  return dump::parse_event(read_file(InputFile(files_.at(name)).plain_path()), settings_, parts,
                           first_orbit_);
}

}  // namespace driftline::io
