// Any input that holds frames: an event file, raw pages, an O2 dump, compressed clusters or a CSV list.
#pragma once

#include <functional>
#include <map>
#include <memory>

#include "core/base/error.hpp"
#include "core/detector/detector.hpp"
#include "core/tables/frame.hpp"
#include "io/csv/list_columns.hpp"
#include "io/inputs.hpp"

namespace driftline::io {

/// What to read of a frame that has both digits and clusters.
enum class Prefer { both, digits, clusters };

/// Which parts of a frame to read.
struct Parts {
  bool digits = false;    ///< Or pages. Straw hits and TRD tracklets come with any of these three.
  bool clusters = false;  ///< Or compressed ones.
  bool tracks = false;
  bool labels = false;  ///< The truth columns of digits and clusters.
  bool truth = false;   ///< Particles and collisions.
  Prefer prefer = Prefer::both;
  bool drop_strays = false;  ///< Otherwise one is an error.
};

struct FrameSummary {
  FrameInfo info;
  std::map<std::string, size_t> tables;  ///< The length of each table that the frame has.
};

/// Every Error names the file.
class Source {
 public:
  virtual ~Source() = default;

  const std::string& path() const { return path_; }
  const std::vector<std::string>& frame_names() const { return frame_names_; }

  /// "format", "detector", its "description", "made_by", "settings", "calibration", "bad_frames" or "run".
  /// Empty if the input does not say.
  std::string attribute(const std::string& name) const {
    const auto found = attributes_.find(name);
    return found == attributes_.end() ? "" : found->second;
  }

  /// The layout that its straw hits are of. Empty if the input does not say.
  const Tubes& tubes() const { return tubes_; }

  /// The tables of pads that its description refers to, by module.
  const std::vector<std::vector<ListedPad>>& pad_tables() const { return pad_tables_; }

  /// Those of the parts that the frame has, validated.
  Frame read(const std::string& name, const Parts& parts, const Detector& detector) const;

  /// Cheap for an event file; any other input has to read the frame.
  virtual FrameSummary summary(const std::string& name) const;

  /// Where a run of several inputs found that frame. Empty if the input does not say.
  virtual std::string source_of(const std::string& /*name*/) const { return ""; }

  /// The files that a frame is read from.
  virtual std::vector<std::string> files_of(const std::string& /*name*/) const { return {path_}; }

  /// What was assumed in opening it, for the user to know.
  const std::vector<std::string>& warnings() const { return warnings_; }

  virtual bool may_hold_pages() const { return false; }

  /// Whether the input gives the field.
  virtual bool has_field() const { return true; }

  /// Whether it says if its frames are triggered or continuous.
  virtual bool has_readout() const { return true; }

 protected:
  explicit Source(std::string path) : path_(std::move(path)) {}

  /// For a list, which names no detector: the one that is given or, for hits, none.
  Detector detector_of_list(const std::optional<Detector>& given, bool of_hits);

  virtual Frame read_parts(const std::string& name, const Parts& parts) const = 0;

  /// What was found wrong with a frame in opening the input, as a whole message. Empty if nothing was.
  virtual std::string fault_of(const std::string& /*name*/) const { return ""; }

  std::string path_;
  std::vector<std::string> frame_names_;
  std::map<std::string, std::string> attributes_;
  Tubes tubes_;
  std::vector<std::vector<ListedPad>> pad_tables_;
  std::vector<std::string> warnings_;

 private:
  Frame read_unchecked(const std::string& name, const Parts& parts) const;
};

/// What an input may not say for itself.
struct SourceOptions {
  std::optional<uint32_t> first_orbit;
  std::optional<Detector> detector;
  ListOptions list;
  bool from_digits = false;  ///< For a list whose columns would also make hits.
  bool drop_strays = false;
  /// Lays a ROOT or Parquet file out in a folder (io/tables/spool.hpp). Without it, those are refused.
  std::function<void(const std::string& file, const std::string& folder)> write_spool{};
};

/// Tells the kind of input by its content.
std::unique_ptr<Source> open_source(const Input& input, const SourceOptions& options);

/// The same for a path that stands for one input.
std::unique_ptr<Source> open_source(const std::string& path, const SourceOptions& options = {});

/// The one that is given or, without that, the one that the input describes or names. A
/// straw tracker has the tubes of the map, or else the input's.
Detector detector_of(const Source& source, const std::optional<Detector>& given = {},
                     const std::string& tube_map = "");

FrameSummary summarise(const Frame& frame);

/// Between an input's name and a frame's, in messages and in an output's `source`.
inline constexpr std::string_view frame_joint = ", frame ";
inline std::string place_of(const std::string& input, const std::string& frame) {
  return fmt::format("{}{}{}", input, frame_joint, frame);
}

/// Such as "000012".
inline std::string frame_name(uint64_t number) { return fmt::format("{:06}", number); }

}  // namespace driftline::io
