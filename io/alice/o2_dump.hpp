// The dump directory of O2's standalone benchmark (docs/alice-files.md).
#pragma once

#include "io/files/bytes.hpp"
#include "io/files/output_file.hpp"
#include "io/source.hpp"

namespace driftline::io {

namespace dump {

inline constexpr std::string_view magic = "CAv1";
inline constexpr uint32_t run3_geometry = 2;

enum Tag : uint32_t {
  old_positions = 0,
  old_clusters = 9,
  clusters = 10,
  compressed = 12,
  digits = 13,
  pages = 14,
  cluster_labels = 15,
  digit_labels = 16,
  orbits = 19,
};

/// What settings.dump holds after its length.
struct Settings {
  float bz;
  int32_t uniform_field, toy_events;
  int32_t time_bins;  ///< 0 triggered; -1 continuous, of unstated length.
  int32_t has_digits, has_compressed;
  int32_t drop_from;  ///< If above 0.
};

struct Cluster {
  uint32_t time_and_flags;
  uint16_t pad;
  uint8_t sigma_time, sigma_pad;
  uint16_t q_max, q_tot;
};
inline constexpr int time_bits = 24;

struct Digit {
  int32_t time;
  float charge;
  uint16_t cru;
  uint8_t row, pad;
};

static_assert(sizeof(Settings) == 28 && sizeof(Cluster) == 12 && sizeof(Digit) == 12);

/// Whether a file's name is one that makes its folder a dump: settings.dump, or event.N.dump, packed or not.
bool is_member(const std::string& name);

Settings parse_settings(const Bytes& bytes);

/// The content of an event.N.dump, not yet validated. `first_orbit` replaces the one that it gives.
Frame parse_event(const Bytes& bytes, const Settings& settings, const Parts& parts,
                  std::optional<uint32_t> first_orbit);

}  // namespace dump

class DumpReader : public Source {
 public:
  DumpReader(const std::string& folder, std::optional<uint32_t> first_orbit);
  bool may_hold_pages() const override { return true; }
  std::vector<std::string> files_of(const std::string& name) const override;

 private:
  Frame read_parts(const std::string& name, const Parts& parts) const override;

  std::string settings_path_;
  dump::Settings settings_{};
  std::optional<uint32_t> first_orbit_;
  std::map<std::string, std::string> files_;  ///< By frame name.
};

class DumpWriter {
 public:
  /// With a pad map, digits are written as dense pages.
  DumpWriter(const std::string& folder, PadMap pad_map, uint32_t first_orbit);

  /// Writes a validated frame's digits or, if it has none, its clusters.
  void write(const Frame& frame);
  void commit(Sync how = Sync::yes);

 private:
  void write_pages(const HostDigits& digits, std::ostream& out) const;

  OutputFile output_;
  PadMap pad_map_;
  uint32_t first_orbit_;
  dump::Settings settings_{};
  int n_frames_ = 0;
};

}  // namespace driftline::io
