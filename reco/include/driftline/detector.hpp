// A detector and its settings, for both forms of the library (docs/library.md).
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace driftline::api {

class Detector {
 public:
  /// A built-in one, such as "star-tpc", or a TOML file.
  explicit Detector(const std::string& name_or_path);

  /// From the text of such a file.
  static Detector from_toml(const std::string& description);

  /// As the constructor, but it also reads any `pad_table` that the file names, and so needs the libraries
  /// that an Engine needs.
  static Detector load(const std::string& name_or_path);

  const std::string& name() const;

  /// For pictures: x, y and z along its edges, with three NaN after each line.
  std::vector<float> outline() const;

  /// For each straw tube: its number, the centre and the direction of its wire, and half its length.
  std::vector<float> wires() const;

 private:
  friend struct Inside;
  struct State;
  explicit Detector(std::shared_ptr<const State> state);
  std::shared_ptr<const State> state_;
};

class Settings {
 public:
  /// The defaults that suit a detector.
  explicit Settings(const Detector& detector);

  /// Such as ("merger.min_clusters", 20). `reco settings` lists them.
  void set(const std::string& key, double value);

  /// Such as ("straws.mode", "drift").
  void set_word(const std::string& key, const std::string& word);

  /// Such as ("neural.window", {3, 3, 3}).
  void set_list(const std::string& key, const std::vector<double>& values);

  /// Takes those that a TOML file has.
  void load(const std::string& path);

  std::string to_toml() const;

 private:
  friend struct Inside;
  struct State;
  template <class Change>
  void change(const Change& apply);
  std::shared_ptr<const State> state_;
};

/// In a triggered event every collision is at time 0. With continuous readout, each track's time is found.
enum class Readout { triggered, continuous };

struct Refit {
  /// "electron", "muon", "pion", "kaon", "proton", "deuteron", a number of GeV/c^2, or "dedx" for the
  /// particle that each track's dE/dx suggests. Empty for the setting `merger.mass`.
  std::string mass;
  /// Whether the state at the outermost point is wanted. A `Graph` gives it in place of the innermost.
  bool outward = false;
  bool with_trd = true;  ///< Whether any matched TRD tracklets take part.
};

}  // namespace driftline::api
